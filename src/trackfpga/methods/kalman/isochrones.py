"""A hit's drift radius. A framed hit has it already. In a stream it depends on when the particle passed."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from trackfpga.core.compiling import inlined
from trackfpga.detectors.panda.conditions import Setup
from trackfpga.detectors.panda.readout import PULSE_TAIL

RADIUS, SPEED, ERROR = range(3)
BINS = 256


class DriftTable(NamedTuple):
    bins: np.ndarray
    """At even steps of the drift time: the `RADIUS` (cm), its `SPEED` (cm/ns) and its `ERROR` (cm)."""
    step: float
    longest: float
    pulse_end: float
    """The usual time from a particle's passage to the end of its pulse. These three are ns."""

    @classmethod
    def of(cls, setup: Setup) -> Self:
        longest = setup.drift.longest
        times, step = np.linspace(0, longest, BINS + 1, retstep=True)
        radius = setup.drift.radius_at(times)
        bins = np.column_stack([radius[:-1], np.diff(radius) / step, setup.isochrone_error(radius[:-1])])
        return cls(bins, float(step), longest, longest + PULSE_TAIL)


@inlined
def drifted(drift: DriftTable, time: float) -> tuple[float, float, float]:
    """Return the radius, speed and error at a drift time. The curve goes on straight beyond its ends."""
    place = int(max(0.0, min(BINS - 1.0, time * (1 / drift.step))))
    speed = drift.bins[place, SPEED]
    return drift.bins[place, RADIUS] + speed * (time - place * drift.step), speed, drift.bins[place, ERROR]


@inlined
def is_timed(hit: Any) -> bool:
    return math.isnan(hit.iso)


@inlined
def delay(hit: Any, y: float, passage: float) -> float:
    """Return a timed hit's drift time, for a particle that passed at that height and time."""
    return hit.time + hit.earlier_per_cm * y - passage


@inlined
def isochrone(hit: Any, drift: DriftTable, y: float, passage: float) -> tuple[float, float, float]:
    """Like `drifted`, for either kind of hit."""
    if is_timed(hit):
        return drifted(drift, delay(hit, y, passage))
    return hit.iso, 0.0, hit.error
