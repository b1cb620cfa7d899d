"""A first estimate from a seed: a fit of its wires alone, and in a stream the time that suits its pairs."""

import math

import numpy as np

from trackfpga.core.compiling import lean
from trackfpga.detectors.panda.geometry import PITCH
from trackfpga.detectors.panda.readout import TAIL_SPREAD
from trackfpga.methods.kalman.candidates import Cuts, Event
from trackfpga.methods.kalman.isochrones import drifted, is_timed
from trackfpga.methods.kalman.kalman import (
    ESTIMATE,
    PARAMETERS,
    QOP,
    TIME,
    TX,
    TY,
    X,
    Y,
    across_wires,
    copy_estimate,
    cov,
    softness_of,
    step,
    update,
)
from trackfpga.methods.kalman.pairs import distance_of

SLOPE_SPREAD, QOP_SPREAD = 0.1, 0.5
"""What is assumed of a particle before its first hit."""
STRAY_SPREAD, STRAY_FACTOR = 30.0, 2.0
"""A particle from elsewhere may miss the target by so many cm, and be that much steeper and softer."""
AIM_DOUBT = 4.0
"""Widens a seed's covariance: its fit is linearised about a stiff track, and it may hold a stray hit."""
TIME_STEPS, TIME_SPREAD = 40, 0.06
"""The times that are tried within one drift time, and the share of it to which one pair tells the time."""
PAIR_ERROR, WORST = 0.03, 6.0
"""cm, of the sum of a pair's radii; and the most chi2 that a pair or a hit can add."""


@lean
def aim(seed: np.ndarray, stray: bool, event: Event, cuts: Cuts, estimate: np.ndarray) -> float:
    """Fit the seed's wires from the target on, up to its last hit. Return the log likelihood."""
    planes, first = event.planes, event.hits[seed[0]]
    z = planes[0].z
    for place in range(ESTIMATE):
        estimate[place] = 0
    estimate[TX] = first.wire / planes[first.plane].z
    estimate[X] = z * estimate[TX]
    factor, miss = (STRAY_FACTOR, STRAY_SPREAD) if stray else (1.0, cuts.target_spread)
    estimate[cov(QOP, QOP)] = (factor * QOP_SPREAD) ** 2
    estimate[cov(TIME, TIME)] = 1
    for position, slope in ((X, TX), (Y, TY)):
        estimate[cov(slope, slope)] = (factor * SLOPE_SPREAD) ** 2
        estimate[cov(position, slope)] = z * estimate[cov(slope, slope)]
        estimate[cov(position, position)] = z**2 * estimate[cov(slope, slope)] + miss**2
    plane = np.int64(0)
    chi2, variances = 0.0, 1.0
    for index in seed:
        hit = event.hits[index]
        while plane < hit.plane:
            step(estimate, planes, plane, np.int64(1), softness_of(estimate), cuts.field_roughness)
            plane += 1
        position, spread, _ = across_wires(estimate, planes[plane].dxdy)
        variance = spread + PITCH**2 / 12
        update(estimate, planes[plane].dxdy, 0.0, hit.wire - position, variance)
        chi2 += (hit.wire - position) ** 2 / variance
        variances *= variance
    for place in range(PARAMETERS, ESTIMATE):
        estimate[place] *= AIM_DOUBT
    return -(chi2 + math.log(variances)) / 2


@lean
def aim_in_time(
    seed: np.ndarray, event: Event, estimate: np.ndarray, scratch: np.ndarray, costs: np.ndarray
) -> None:
    """Give the estimate of `aim` the time at which the seed's radii and pulses agree best."""
    hits, planes, drift = event.hits, event.planes, event.drift
    if not is_timed(hits[seed[0]]):
        return
    # The middle hit is the least likely to be another particle's.
    latest = hits[seed[len(seed) // 2]].time + drift.longest / TIME_STEPS
    interval = drift.longest / (TIME_STEPS - 2)
    for place in range(TIME_STEPS):
        costs[place] = 0
    copy_estimate(estimate, scratch)
    scratch[TIME] = 0
    plane, pairs = np.int64(hits[seed[-1]].plane), 0
    for place in range(len(seed) - 1, -1, -1):
        hit, before = hits[seed[place]], hits[seed[max(place - 1, 0)]]
        while plane > hit.plane:
            step(scratch, planes, plane, np.int64(-1), 0.0, 0.0)
            plane -= 1
        paired = hit.layer_id % 2 == 0 and before.layer_id == hit.layer_id - 1
        pairs += paired
        slope = scratch[TX] - planes[plane].dxdy * scratch[TY]
        distance = distance_of(before, hit, planes[plane].z - planes[before.plane].z, slope)
        for trial in range(TIME_STEPS):
            passage = latest - trial * interval + scratch[TIME]
            outside = max(0.0, passage - hit.time, hit.time - passage - drift.longest)
            costs[trial] += min(WORST, (outside / interval) ** 2)
            if not math.isnan(hit.end):
                costs[trial] += min(WORST, ((hit.end - passage - drift.pulse_end) / TAIL_SPREAD) ** 2)
            if paired:
                one, other = drifted(drift, before.time - passage)[0], drifted(drift, hit.time - passage)[0]
                # The track passes between the wires, or beside both.
                miss = min(abs(one + other - distance), abs(abs(one - other) - distance))
                costs[trial] += min(WORST, (miss / PAIR_ERROR) ** 2)
    best = 0
    for trial in range(TIME_STEPS):
        best = trial if costs[trial] < costs[best] else best
    estimate[TIME] = latest - best * interval
    estimate[cov(TIME, TIME)] = (TIME_SPREAD * drift.longest) ** 2 / (pairs + 0.25)
