"""A Kalman filter for straw tubes.

An estimate is a flat array, at one of the detector's planes. It holds x, y (cm), dx/dz, dy/dz, q/p (c/GeV)
and the time at which the particle is there (ns), and then their covariance. The functions change it in place.
"""

import math
from typing import Any

import numpy as np
from numba.extending import register_jitable

from trackfpga.core.compiling import inlined, lean
from trackfpga.detectors.panda.planes import AIR_PER_CM, IONISATION_LOSS, SCATTERING, bending
from trackfpga.detectors.panda.readout import LIGHT_SPEED
from trackfpga.detectors.panda.species import MASS, PION, PROTON

X, Y, TX, TY, QOP, TIME, PARAMETERS = range(7)
ESTIMATE = PARAMETERS + PARAMETERS * (PARAMETERS + 1) // 2
"""Its length."""
PIPE_REACH, PIPE_PER_CM = 1.0, 0.008
"""A track within so many cm of the beam pipe's wall may graze it, and is allowed these radiation lengths."""
PION_MASS, PROTON_MASS = MASS[PION], MASS[PROTON]
"""A step does not know the species, and takes the commonest."""
LATENESS, SOFTEST = 0.003, 4.0
"""A heavier particle falls behind a pion. That adds this many ns^2 for each cm, times the square of 1/p^2,
which counts as no more than `SOFTEST`."""
SLIGHT_TURN = 0.006
"""Up to this change of slope, a step follows a parabola, which is much quicker than the helix."""
MAX_SINE = 0.9
"""Of the angle to the beam. A steeper particle is about to curl, and is given up."""


@register_jitable(forceinline=True)
def cov(one: int, other: int) -> int:
    """Return where an estimate holds the covariance of two parameters."""
    high = max(one, other)
    return PARAMETERS + high * (high + 1) // 2 + min(one, other)


@inlined
def _shear(estimate: np.ndarray, changed: int, source: int, factor: float) -> None:
    """Carry the covariance through `changed += factor * source`."""
    across = estimate[cov(changed, source)]
    estimate[cov(changed, changed)] += factor * (2 * across + factor * estimate[cov(source, source)])
    for other in range(PARAMETERS):
        if other != changed:
            estimate[cov(changed, other)] += factor * estimate[cov(source, other)]


@inlined
def scale(estimate: np.ndarray, changed: int, factor: float) -> None:
    """Carry the covariance through `changed *= factor`."""
    estimate[cov(changed, changed)] *= factor
    for other in range(PARAMETERS):
        estimate[cov(changed, other)] *= factor


@inlined
def scatter(estimate: np.ndarray, position: int, slope: int, variance: float, dz: float) -> None:
    """Add random deflections that were spread evenly over the last `dz`."""
    estimate[cov(slope, slope)] += variance
    estimate[cov(position, slope)] += variance * dz / 2
    estimate[cov(position, position)] += variance * dz * dz * (1 / 3)


@lean
def step(
    estimate: np.ndarray, planes: np.ndarray, plane: int, heading: int, softness: float, roughness: float
) -> bool:
    """Move from `plane` to `plane + heading` along a helix. Return whether the particle gets there.

    `softness` is the mean of 1/p^2, which sets the scattering. `roughness` allows for detail that the field
    model misses: it is the random share of each cm's bending.
    """
    here, there = planes[plane], planes[plane + heading]
    gap, dz = planes[min(plane, plane + heading)], there.z - here.z
    x, y, tx, ty, qop = estimate[X], estimate[Y], estimate[TX], estimate[TY], estimate[QOP]
    secant = math.sqrt(1 + tx * tx + ty * ty)
    push_x, push_y = bending(gap, x + tx * dz / 2, y + ty * dz / 2, tx, ty)
    turn_per_cm = secant * (push_x * (1 + tx * tx) + push_y * tx * ty)
    rise_per_cm = secant * (push_y * (1 + ty * ty) + push_x * tx * ty)
    _shear(estimate, X, TX, dz)
    _shear(estimate, Y, TY, dz)
    if abs(turn_per_cm * dz * qop) < SLIGHT_TURN:
        new_tx, new_ty = tx + turn_per_cm * dz * qop, ty + rise_per_cm * dz * qop
        estimate[X] = x + dz * (tx + new_tx) / 2
        estimate[Y] = y + dz * (ty + new_ty) / 2
        path = dz * secant
    else:
        old_cosine = 1 / secant
        sine_x, sine_y = tx * old_cosine + push_x * dz * qop, ty * old_cosine + push_y * dz * qop
        if not sine_x * sine_x + sine_y * sine_y < MAX_SINE**2:
            return False
        cosine = math.sqrt(1 - sine_x * sine_x - sine_y * sine_y)
        new_tx, new_ty = sine_x / cosine, sine_y / cosine
        path = 2 * dz / (old_cosine + cosine)
        estimate[X] = x + path * (tx * old_cosine + sine_x) / 2
        estimate[Y] = y + path * (ty * old_cosine + sine_y) / 2
        steepening = old_cosine / cosine
        turn_per_cm = push_x * (1 + new_tx * new_tx) / cosine
        scale(estimate, TY, steepening)
        _shear(estimate, TY, TX, new_ty * (new_tx * steepening - tx) * old_cosine**2)
        scale(estimate, TX, steepening**3)
        _shear(estimate, TY, QOP, (push_y + push_x * new_tx * new_ty) * dz / cosine)
    _shear(estimate, X, QOP, turn_per_cm * dz * dz / 2)
    _shear(estimate, TX, QOP, turn_per_cm * dz)
    inverse_speed_squared = 1 + PION_MASS**2 * qop * qop
    thickness = (here.thickness + there.thickness) / 2 + AIR_PER_CM * abs(dz)
    estimate[TX], estimate[TY] = new_tx, new_ty
    estimate[QOP] *= 1 + heading * IONISATION_LOSS * thickness * abs(qop)
    estimate[TIME] += path * math.sqrt(inverse_speed_squared) * (1 / LIGHT_SPEED)

    pipe = planes[max(plane, plane + heading)].pipe_radius
    if (pipe - PIPE_REACH) ** 2 < (x - here.pipe_x) ** 2 + y * y < (pipe + PIPE_REACH) ** 2:
        thickness += PIPE_PER_CM * abs(dz)
    deflection = SCATTERING**2 * thickness * softness * inverse_speed_squared * secant**5
    roughness *= 1 + 2 * min(abs(y) * (1 / 40), 1.1) ** 6  # near the steps of the poles
    bend_error = (roughness * turn_per_cm) ** 2 * abs(dz) * softness
    scatter(estimate, X, TX, deflection + bend_error, dz)
    scatter(estimate, Y, TY, deflection + bend_error * (tx * tx + ty * ty), dz)
    estimate[cov(TIME, TIME)] += LATENESS * min(softness, SOFTEST) ** 2 * abs(dz)
    return True


@register_jitable(forceinline=True)
def proton_lag(q_over_p: Any) -> Any:
    """Return the ns for each cm by which a proton falls behind a pion of the same momentum."""
    proton = np.sqrt(1 + (PROTON_MASS * q_over_p) ** 2)
    pion = np.sqrt(1 + (PION_MASS * q_over_p) ** 2)
    return (proton - pion) * (1 / LIGHT_SPEED)


@inlined
def softness_of(estimate: np.ndarray) -> float:
    """Return the mean of 1/p^2, which copes with an unknown p."""
    return estimate[QOP] ** 2 + estimate[cov(QOP, QOP)]


@inlined
def across_wires(estimate: np.ndarray, dxdy: float) -> tuple[float, float, float]:
    """Return the `x_at_y0` of the wire that the track would touch, and its variance.

    The third value turns the shortest distance between track and wire into one along x in the plane.
    """
    position = estimate[X] - dxdy * estimate[Y]
    variance = estimate[cov(X, X)] - 2 * dxdy * estimate[cov(X, Y)] + dxdy * dxdy * estimate[cov(Y, Y)]
    slope = estimate[TX] - dxdy * estimate[TY]
    return position, variance, math.sqrt(1 + dxdy * dxdy + slope * slope)


@inlined
def through_time(estimate: np.ndarray, dxdy: float, lever: float) -> float:
    """Return what the unknown time adds to a residual's variance, if 1 ns later takes `lever` cm off it."""
    together = estimate[cov(X, TIME)] - dxdy * estimate[cov(Y, TIME)]
    return lever * (2 * together + lever * estimate[cov(TIME, TIME)])


@inlined
def _gain(estimate: np.ndarray, parameter: int, dxdy: float, lever: float) -> float:
    with_x, with_y = estimate[cov(parameter, X)], estimate[cov(parameter, Y)]
    return with_x - dxdy * with_y + lever * estimate[cov(parameter, TIME)]


@inlined
def _update_row(
    estimate: np.ndarray, row: int, gains: tuple[float, ...], residual: float, weight: float
) -> None:
    estimate[row] += gains[row] * weight * residual
    for column in range(row + 1):
        estimate[cov(row, column)] -= gains[row] * weight * gains[column]


@lean
def update(estimate: np.ndarray, dxdy: float, lever: float, residual: float, variance: float) -> None:
    """Take in a measurement that lies `residual` from `across_wires`; `variance` is that of the residual."""
    # Written out, since the compiler leaves loops over the rows as they are, and those take twice as long.
    gains = (
        _gain(estimate, X, dxdy, lever),
        _gain(estimate, Y, dxdy, lever),
        _gain(estimate, TX, dxdy, lever),
        _gain(estimate, TY, dxdy, lever),
        _gain(estimate, QOP, dxdy, lever),
        _gain(estimate, TIME, dxdy, lever),
    )
    _update_row(estimate, X, gains, residual, 1 / variance)
    _update_row(estimate, Y, gains, residual, 1 / variance)
    _update_row(estimate, TX, gains, residual, 1 / variance)
    _update_row(estimate, TY, gains, residual, 1 / variance)
    _update_row(estimate, QOP, gains, residual, 1 / variance)
    _update_row(estimate, TIME, gains, residual, 1 / variance)


@inlined
def copy_estimate(source: np.ndarray, target: np.ndarray) -> None:
    for place in range(ESTIMATE):
        target[place] = source[place]


@inlined
def start_estimate(estimate: np.ndarray, spreads: tuple[float, ...]) -> None:
    """Keep the parameters, and give them these errors, with no correlation."""
    for place in range(PARAMETERS, ESTIMATE):
        estimate[place] = 0
    for parameter in range(PARAMETERS):
        estimate[cov(parameter, parameter)] = spreads[parameter] ** 2


@lean
def disagreement(one: np.ndarray, other: np.ndarray, scratch: np.ndarray) -> tuple[float, float]:
    """Return the chi2 of two independent estimates' difference, and the determinant of its covariance."""
    for place in range(ESTIMATE):
        scratch[place] = one[place] - other[place] if place < PARAMETERS else one[place] + other[place]
    chi2, determinant = 0.0, 1.0
    for pivot in range(PARAMETERS):  # Gauss's elimination
        weight = 1 / scratch[cov(pivot, pivot)]
        chi2 += scratch[pivot] ** 2 * weight
        determinant *= scratch[cov(pivot, pivot)]
        for row in range(pivot + 1, PARAMETERS):
            factor = scratch[cov(row, pivot)] * weight
            scratch[row] -= factor * scratch[pivot]
            for column in range(pivot + 1, row + 1):
                scratch[cov(row, column)] -= factor * scratch[cov(column, pivot)]
    return chi2, determinant
