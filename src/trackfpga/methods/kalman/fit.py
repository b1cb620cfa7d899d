"""The fit of a track whose hits are chosen: passes of the Kalman filter, each way."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numba.extending import register_jitable

from trackfpga.core.compiling import inlined, lean
from trackfpga.detectors.panda.planes import PLANES, bending
from trackfpga.methods.kalman.candidates import NO_HIT, Event
from trackfpga.methods.kalman.isochrones import is_timed, isochrone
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
    proton_lag,
    scale,
    scatter,
    softness_of,
    start_estimate,
    step,
    through_time,
    update,
)

QOP_IGNORANCE = 0.5
QOP_DOUBT = 5.0
"""A q/p that is free to wander before the dipole would spoil the linearisation across it. So a pass starts
with no more than this many times the error that is known already."""
ROUGHNESS = 0.15
"""Of PandaRoot's field, beside the dipole's smooth shape. See `step`."""
ROUGH_ODDS = 0.04
"""That the field's roughness matters to a track, before its hits are seen."""
CORE_SCATTERING = 0.92
"""The core of scattering in thin layers is this much narrower than Highland's width. Kinks are its tails."""
PROTON_ODDS = 0.2
"""That a track is a proton or an antiproton, before its times are seen."""


class Pass(NamedTuple):
    """What one pass knew at each plane."""

    before: np.ndarray
    after: np.ndarray
    """The estimates before and after that plane's hits."""
    chi2: np.ndarray
    variances: np.ndarray
    """The sum of the chi2 and the product of the variances of all residuals so far, with that plane's. The
    variances count in `USUAL_VARIANCE`, so that the product stays in range."""

    @classmethod
    def empty(cls) -> Self:
        return cls(*np.zeros((2, PLANES, ESTIMATE)), *np.zeros((2, PLANES)))


USUAL_VARIANCE = 2e-4


class Passes(NamedTuple):
    down: Pass
    up: Pass
    scratch: np.ndarray
    """Two estimates."""

    @classmethod
    def empty(cls) -> Self:
        return cls(Pass.empty(), Pass.empty(), np.zeros((2, ESTIMATE)))


@lean
def fit(track: Any, event: Event, passes: Passes) -> None:
    """Set the track's `start`, `end`, `chi2` and `proton`.

    The parameters allow for a rough field, which costs little in a smooth one. Their covariance is the
    expected square of their error over both kinds of field, each weighted by how well it explains the hits.
    """
    down, up, smooth = passes.down, passes.up, passes.scratch[0]
    softness = softness_of(track.start)
    qop_spread = min(QOP_IGNORANCE, QOP_DOUBT * math.sqrt(track.start[cov(QOP, QOP)]))
    track.proton = 0.0
    filter_hits(track, np.int64(1), qop_spread, softness, ROUGHNESS, event, down)
    if is_timed(event.hits[track.hits[track.first, 0] // 2]):
        track.proton = 1.0
        filter_hits(track, np.int64(1), qop_spread, softness, ROUGHNESS, event, up)
        gain = log_likelihood(up, track.last) - log_likelihood(down, track.last)
        track.proton = 1 / (1 + math.exp(min(-gain, 50)) / PROTON_ODDS)
        if is_proton(track.proton):
            filter_hits(track, np.int64(1), qop_spread, softness, ROUGHNESS, event, down)
    copy_estimate(down.after[track.last], track.end)
    filter_hits(track, np.int64(-1), qop_spread, softness, 0.0, event, up)
    copy_estimate(up.after[track.first], smooth)
    if_smooth = log_likelihood(up, track.first)
    filter_hits(track, np.int64(-1), qop_spread, softness, ROUGHNESS, event, up)
    rough = up.after[track.first]
    weight = 1 / (1 + ROUGH_ODDS * math.exp(min(log_likelihood(up, track.first) - if_smooth, 50)))
    copy_estimate(rough, track.start)
    for row in range(PARAMETERS):
        for column in range(row + 1):
            square = smooth[cov(row, column)] + (rough[row] - smooth[row]) * (rough[column] - smooth[column])
            track.start[cov(row, column)] += weight * (square - rough[cov(row, column)])
    track.chi2 = up.chi2[track.first]


@register_jitable(forceinline=True)
def is_proton(chance: Any) -> Any:
    return chance > 0.5


@inlined
def log_likelihood(done: Pass, plane: int) -> float:
    """Of the hits up to a plane, less a constant for each."""
    return -(done.chi2[plane] + math.log(done.variances[plane])) / 2


@lean
def filter_hits(
    track: Any, heading: int, qop_spread: float, softness: float, roughness: float, event: Event, done: Pass
) -> None:
    """Filter a track's hits, from the parameters of its `start` or its `end`."""
    first, last = (track.first, track.last) if heading > 0 else (track.last, track.first)
    softness *= CORE_SCATTERING**2
    lag = proton_lag(track.start[QOP]) if is_proton(track.proton) else 0.0
    chi2, variances = 0.0, 1.0
    for plane in range(first, last + heading, heading):
        estimate = done.after[plane]
        if plane == first:
            copy_estimate(track.start if heading > 0 else track.end, estimate)
            start_estimate(estimate, (1.0, 5.0, 0.02, 0.02, qop_spread, 4.0))
        else:
            copy_estimate(done.after[plane - heading], estimate)
            if heading > 0 and plane - 1 == track.kink.at:
                bend(estimate, track.kink, 1 / track.kink.kept, softness, event.planes)
            step(estimate, event.planes, plane - heading, heading, softness, roughness)
            estimate[TIME] += lag * (event.planes[plane].z - event.planes[plane - heading].z)
            if heading < 0 and plane == track.kink.at:
                bend(estimate, track.kink, track.kink.kept, softness, event.planes)
        copy_estimate(estimate, done.before[plane])
        for place in range(2):
            if track.hits[plane, place] != NO_HIT:
                lever, residual, variance, _ = compare(estimate, track.hits[plane, place], event)
                update(estimate, event.planes[plane].dxdy, lever, residual, variance)
                chi2 += residual**2 / variance
                variances *= variance * (1 / USUAL_VARIANCE)
        done.chi2[plane], done.variances[plane] = chi2, variances


@inlined
def compare(estimate: np.ndarray, choice: int, event: Event) -> tuple[float, float, float, float]:
    """Return what `update` needs of one of a track's hits, and the stretch of `across_wires`."""
    hit = event.hits[choice // 2]
    dxdy = event.planes[hit.plane].dxdy
    position, spread, stretch = across_wires(estimate, dxdy)
    radius, speed, error = isochrone(hit, event.drift, estimate[Y], estimate[TIME])
    outwards = stretch if choice % 2 else -stretch
    variance = spread + (error * stretch) ** 2 + through_time(estimate, dxdy, outwards * speed)
    return outwards * speed, hit.wire + outwards * radius - position, variance, stretch


@inlined
def bend(estimate: np.ndarray, kink: Any, factor: float, softness: float, planes: np.ndarray) -> None:
    """Take an estimate across a kink, at which q/p changes by `factor`. It lies anywhere in its gap."""
    dz = planes[kink.at + 1].z - planes[kink.at].z
    push, _ = bending(planes[kink.at], estimate[X], estimate[Y], estimate[TX], estimate[TY])
    misplaced_turn = push * dz * estimate[QOP] * (factor - 1)
    estimate[QOP] *= factor
    scale(estimate, QOP, factor)
    estimate[cov(QOP, QOP)] += (kink.kept_spread * estimate[QOP]) ** 2
    deflection = (kink.kick / kink.kept) ** 2 * softness
    scatter(estimate, X, TX, deflection + misplaced_turn**2 / 3, -dz)
    scatter(estimate, Y, TY, deflection, -dz)
