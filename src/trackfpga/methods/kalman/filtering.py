"""One pass of the Kalman filter over hits that are already chosen."""

import math
from typing import NamedTuple

import numpy as np

from trackfpga.core.compiling import compiled
from trackfpga.methods.kalman.kalman import (
    QOP,
    STATE,
    TX,
    TY,
    across_wires,
    copy_estimate,
    scale,
    softness_of,
    step,
    update,
)

IGNORANCE = np.array([1.0, 5.0, 0.02, 0.02, 0.5])
"""The spread of each parameter at the start of a pass."""
QOP_DOUBT = 5.0
"""A q/p that is free to wander before the dipole would spoil the linearisation across it. So a pass starts
with no more than this many times the error that is known already."""
ROUGHNESS = 0.15
"""Of PandaRoot's field, beside the dipole's smooth shape. See `step`."""
CORE_SCATTERING = 0.92
"""The core of scattering in thin layers is this much narrower than Highland's width. Kinks are its tails."""

AT, KEPT, KEPT_SPREAD, KICK = range(4)
NO_KINK = np.array([-1.0, 1.0, 0.0, 0.0])
"""A kink lies just after the plane `AT`. The share `KEPT` of the momentum goes on, give or take the share
`KEPT_SPREAD` of that, and it is kicked at random by `KICK` GeV/c in x and in y."""


class Pass(NamedTuple):
    estimate: np.ndarray
    """At the last hit that the pass reached."""
    chi2: float
    log_likelihood: float


@compiled
def filter_hits(
    hits: np.ndarray,
    side: np.ndarray,
    start: np.ndarray,
    known: np.ndarray,
    kink: np.ndarray,
    heading: int,
    planes: np.ndarray,
    roughness: float,
    predictions: np.ndarray,
) -> Pass:
    """Filter one track's hits from the state of `start`. The estimate `known` sets the scattering.

    `side` is 1 where the track passes on the +x side of the wire, and else -1. `predictions` is given the
    estimate at each hit, from the hits before it in the pass.
    """
    estimate = np.zeros((6, 5))
    for parameter in range(5):
        estimate[STATE, parameter] = start[STATE, parameter]
        estimate[parameter, parameter] = IGNORANCE[parameter] ** 2
    estimate[QOP, QOP] = min(estimate[QOP, QOP], QOP_DOUBT**2 * known[QOP, QOP])
    softness = CORE_SCATTERING**2 * softness_of(known)
    chi2 = log_likelihood = 0.0
    first, end = (0, len(hits)) if heading > 0 else (len(hits) - 1, -1)
    plane = hits[first].plane
    for index in range(first, end, heading):
        hit = hits[index]
        while plane != hit.plane:
            if heading > 0 and plane == kink[AT]:
                _bend(estimate, kink, 1 / kink[KEPT], softness)
            step(estimate, planes, plane, heading, softness, roughness)
            plane += heading
            if heading < 0 and plane == kink[AT]:
                _bend(estimate, kink, kink[KEPT], softness)
        copy_estimate(estimate, predictions[index])
        position, spread, shortening = across_wires(estimate, planes[plane].dxdy)
        residual = hit.wire + side[index] * hit.iso / shortening - position
        variance = spread + (hit.error / shortening) ** 2
        update(estimate, planes[plane].dxdy, residual, variance)
        chi2 += residual**2 / variance
        log_likelihood -= (residual**2 / variance + math.log(variance)) / 2
    return Pass(estimate, chi2, log_likelihood)


@compiled
def _bend(estimate: np.ndarray, kink: np.ndarray, factor: float, softness: float) -> None:
    estimate[STATE, QOP] *= factor
    scale(estimate, QOP, factor)
    estimate[QOP, QOP] += (kink[KEPT_SPREAD] * estimate[STATE, QOP]) ** 2
    for slope in (TX, TY):
        estimate[slope, slope] += (kink[KICK] / kink[KEPT]) ** 2 * softness
