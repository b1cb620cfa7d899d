"""A Kalman filter for straw tubes.

An estimate is an array of shape (6, 5). Its last row holds x, y (cm), dx/dz, dy/dz and q/p (c/GeV) at one
of the detector's planes, and the rows above it hold their covariance. The functions change it in place.
"""

import math
from typing import Any

import numpy as np

from trackfpga.core.compiling import compiled
from trackfpga.detectors.panda.geometry import PITCH
from trackfpga.detectors.panda.planes import AIR_PER_CM, IONISATION_LOSS, SCATTERING, bending

X, Y, TX, TY, QOP, STATE = range(6)
PIPE_REACH, PIPE_PER_CM = 1.0, 0.008
"""A track within so many cm of the beam pipe's wall may graze it, and is allowed these radiation lengths."""
PION_MASS = 0.13957
"""The fit does not know the species, and takes the commonest."""
MAX_SINE = 0.9
"""Of the angle to the beam. A steeper particle is about to curl, and is given up."""


@compiled
def _shear(estimate: np.ndarray, changed: int, source: int, factor: float) -> None:
    """Carry the covariance through `changed += factor * source`."""
    for other in range(5):
        estimate[changed, other] += factor * estimate[source, other]
    for other in range(5):
        estimate[other, changed] += factor * estimate[other, source]


@compiled
def scale(estimate: np.ndarray, changed: int, factor: float) -> None:
    """Carry the covariance through `changed *= factor`."""
    for other in range(5):
        estimate[changed, other] *= factor
        estimate[other, changed] *= factor


@compiled
def step(
    estimate: np.ndarray, planes: np.ndarray, plane: int, heading: int, softness: float, roughness: float
) -> bool:
    """Move from `plane` to `plane + heading` along a helix. Return whether the particle gets there.

    `softness` is the mean of 1/p^2, which sets the scattering. `roughness` allows for detail that the field
    model misses: it is the random share of each cm's bending.
    """
    here, there = planes[plane], planes[plane + heading]
    gap, dz = planes[min(plane, plane + heading)], there.z - here.z
    x, y, tx, ty, qop = (
        estimate[STATE, X],
        estimate[STATE, Y],
        estimate[STATE, TX],
        estimate[STATE, TY],
        estimate[STATE, QOP],
    )
    secant = math.sqrt(1 + tx * tx + ty * ty)
    push_x, push_y = bending(gap, x + tx * dz / 2, y + ty * dz / 2, tx, ty)
    sine_x, sine_y = tx / secant + push_x * dz * qop, ty / secant + push_y * dz * qop
    if not sine_x * sine_x + sine_y * sine_y < MAX_SINE**2:
        return False
    cosine = math.sqrt(1 - sine_x * sine_x - sine_y * sine_y)
    path = 2 * dz / (1 / secant + cosine)
    estimate[STATE, X] = x + path * (tx / secant + sine_x) / 2
    estimate[STATE, Y] = y + path * (ty / secant + sine_y) / 2
    estimate[STATE, TX], estimate[STATE, TY] = sine_x / cosine, sine_y / cosine

    # For the covariance, all of the step's bending and scattering happens at its middle.
    steepening = 1 / (secant * cosine)
    new_tx, new_ty = estimate[STATE, TX], estimate[STATE, TY]
    turn = push_x * dz / cosine * (1 + new_tx * new_tx)
    thickness = (here.thickness + there.thickness) / 2 + AIR_PER_CM * abs(dz)
    estimate[STATE, QOP] *= 1 + heading * IONISATION_LOSS * thickness * abs(qop)
    off_axis = math.sqrt((x - here.pipe_x) ** 2 + y * y)
    if abs(off_axis - planes[max(plane, plane + heading)].pipe_radius) < PIPE_REACH:
        thickness += PIPE_PER_CM * abs(dz)
    scatter = SCATTERING**2 * thickness * softness * (1 + PION_MASS**2 * qop * qop) * secant**5
    _shear(estimate, X, TX, dz / 2)
    _shear(estimate, Y, TY, dz / 2)
    scale(estimate, TY, steepening)
    _shear(estimate, TY, TX, new_ty * (new_tx * steepening - tx) / secant**2)
    scale(estimate, TX, steepening**3)
    _shear(estimate, TX, QOP, turn)
    _shear(estimate, TY, QOP, (push_y + push_x * new_tx * new_ty) * dz / cosine)
    roughness *= 1 + 2 * min(abs(y) / 40, 1.1) ** 6  # near the steps of the poles
    bend_error = (roughness * turn) ** 2 / abs(dz) * softness
    estimate[TX, TX] += scatter + bend_error
    estimate[TY, TY] += scatter + bend_error * (tx * tx + ty * ty)
    estimate[X, X] += (scatter + bend_error) * dz * dz / 12
    estimate[Y, Y] += scatter * dz * dz / 12
    _shear(estimate, X, TX, dz / 2)
    _shear(estimate, Y, TY, dz / 2)
    return True


@compiled
def softness_of(estimate: np.ndarray) -> float:
    """Return the mean of 1/p^2, which copes with an unknown p."""
    return estimate[STATE, QOP] ** 2 + estimate[QOP, QOP]


@compiled
def across_wires(estimate: np.ndarray, dxdy: float) -> tuple[float, float, float]:
    """Return the `x_at_y0` of the wire that the track would touch, and its variance.

    The third value turns a distance along x in the plane into the shortest one between track and wire.
    """
    position = estimate[STATE, X] - dxdy * estimate[STATE, Y]
    variance = estimate[X, X] - 2 * dxdy * estimate[X, Y] + dxdy * dxdy * estimate[Y, Y]
    slope = estimate[STATE, TX] - dxdy * estimate[STATE, TY]
    return position, variance, 1 / math.sqrt(1 + dxdy * dxdy + slope * slope)


@compiled
def update(estimate: np.ndarray, dxdy: float, residual: float, variance: float) -> None:
    """Take in a measurement that lies `residual` from `across_wires`; `variance` is that of the residual."""
    gain = (
        estimate[X, X] - dxdy * estimate[X, Y],
        estimate[Y, X] - dxdy * estimate[Y, Y],
        estimate[TX, X] - dxdy * estimate[TX, Y],
        estimate[TY, X] - dxdy * estimate[TY, Y],
        estimate[QOP, X] - dxdy * estimate[QOP, Y],
    )
    for row in range(5):
        weight = gain[row] / variance
        estimate[STATE, row] += weight * residual
        for column in range(5):
            estimate[row, column] -= weight * gain[column]


@compiled
def surely_past_tubes(estimate: np.ndarray, plane: Any) -> bool:
    """Whether the track passes above or below the layer, or through the beam hole."""
    x, variance, _ = across_wires(estimate, plane.dxdy)
    height = abs(estimate[STATE, Y] - plane.centre_y)
    dx = 3 * math.sqrt(variance) + PITCH
    dy = 3 * math.sqrt(estimate[Y, Y]) + 0.5
    in_hole = plane.hole_low_x + dx < x < plane.hole_high_x - dx and height + dy < plane.hole_half_height
    return in_hole or height - dy > plane.half_height


@compiled
def surely_in_tubes(estimate: np.ndarray, plane: Any) -> bool:
    """Whether the track crosses live tubes, clear of the layer's rim and of the beam hole."""
    x, variance, _ = across_wires(estimate, plane.dxdy)
    height = abs(estimate[STATE, Y] - plane.centre_y)
    dx = math.sqrt(variance)
    dy = math.sqrt(estimate[Y, Y])
    # Before the skewed layers have measured y, nothing says that the track is outside.
    inside = plane.low_x + dx < x < plane.high_x - dx and height + min(dy, 3.0) < plane.half_height
    by_hole = plane.hole_low_x - dx < x < plane.hole_high_x + dx and height - dy < plane.hole_half_height
    if not inside or by_hole or not plane.dead_tubes:
        return inside and not by_hole
    half = int(estimate[STATE, Y] > plane.centre_y)
    reach = min(dx, PITCH / 2)
    left, right = (plane.high_x - x - reach) / plane.spacing, (plane.high_x - x + reach) / plane.spacing
    return not (plane.dead[half, int(left)] or plane.dead[half, int(right)])


@compiled
def copy_estimate(source: np.ndarray, target: np.ndarray) -> None:
    for row in range(6):
        for column in range(5):
            target[row, column] = source[row, column]
