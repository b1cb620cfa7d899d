"""Touching tubes of a double layer. Their two radii add up to a known distance, which gives a first time."""

import math
from typing import Any

import numpy as np

from trackfpga.core.compiling import compiled, inlined
from trackfpga.detectors.panda.cells import CELLS
from trackfpga.detectors.panda.geometry import LAYERS, PITCH
from trackfpga.methods.kalman.isochrones import DriftTable, drifted, is_timed
from trackfpga.methods.kalman.straws import Straws

NO_PARTNER = -1
RADIUS_SLACK = 0.1
"""cm by which the radii may exceed their distance, since the slope is only guessed."""
NEWTON_STEPS = 4


def pair_up(straws: Straws) -> tuple[np.ndarray, np.ndarray]:
    """Return each timed hit's likeliest partner, and when a particle from the target passed the two."""
    return _pair_up(straws.hits, straws.starts, straws.planes, straws.drift)


@inlined
def distance_of(one: Any, other: Any, dz: float, slope: float) -> float:
    """Return how far apart two wires are, across a track of that slope. `other` lies `dz` after `one`."""
    return abs(other.wire - one.wire - slope * dz) / math.sqrt(1 + slope * slope)


@inlined
def _passage(earlier: float, later: float, distance: float, drift: DriftTable) -> float:
    """Return the time at which a particle passed between two wires that fired then, or NaN."""
    if drifted(drift, later - earlier)[0] > distance + RADIUS_SLACK:
        return np.nan
    passage = earlier
    for _ in range(NEWTON_STEPS):
        near, near_speed, _ = drifted(drift, earlier - passage)
        far, far_speed, _ = drifted(drift, later - passage)
        passage += (near + far - distance) / (near_speed + far_speed)
    return max(later - drift.longest, min(earlier, passage))


@compiled
def _pair_up(
    hits: np.ndarray, starts: np.ndarray, planes: np.ndarray, drift: DriftTable
) -> tuple[np.ndarray, np.ndarray]:
    partner = np.full(len(hits), NO_PARTNER)
    passage = np.full(len(hits), np.nan)
    mismatch = np.full(len(hits), np.inf)
    for event in range(len(starts) // CELLS):
        for cell in range(event * CELLS + 1, event * CELLS + LAYERS, 2):
            low, end = starts[cell + 1], starts[cell + 2]
            for first in range(starts[cell], starts[cell + 1]):
                one = hits[first]
                while low < end and hits[low].wire < one.wire - PITCH:
                    low += 1
                for second in range(low, end if is_timed(one) else low):
                    other = hits[second]
                    if other.wire > one.wire + PITCH:
                        break
                    apart = abs(other.time - one.time)
                    if apart > drift.longest:
                        continue
                    z = planes[one.plane].z
                    distance = distance_of(one, other, planes[other.plane].z - z, one.wire / z)
                    time = _passage(min(one.time, other.time), max(one.time, other.time), distance, drift)
                    # One particle's pulses end together.
                    own = apart if math.isnan(other.end - one.end) else abs(other.end - one.end)
                    for index, with_index in ((first, second), (second, first)):
                        if own < mismatch[index] and not math.isnan(time):
                            partner[index], passage[index], mismatch[index] = with_index, time, own
    return partner, passage
