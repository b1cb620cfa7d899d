"""Where the dipole takes a track: polynomials in its line through stations 1-2, and in its bend.

The bend is about how far it has left that line by the end of station 3. It is proportional to the field
over the momentum, so the polynomials hold at every setting of the magnet.
"""

from functools import cache
from itertools import combinations_with_replacement, pairwise
from typing import NamedTuple

import numpy as np

from trackfpga.detectors.panda.field import KICK_PER_TESLA_CM, Dipole
from trackfpga.detectors.panda.geometry import LAYER
from trackfpga.methods.online.layout import (
    BACK,
    BACK_Z,
    DOUBLE_Z,
    FINE,
    FRONT,
    FRONT_Z,
    MIDDLE,
    X_SLOPE,
    Y_SLOPE,
    Y_UNIT,
    across,
)

REFERENCE_BEAM = 15.0
"""GeV/c. Momenta come out for this setting, and a register scales them."""
BEND_UNIT = FINE / 8
BEND_DOUBLE = 11
Q_OVER_P_UNIT = 2.0**-14
DISTANT_UNIT = 2 * FINE
"""Of the offset of a hit in stations 5-6 from the line."""
HEIGHT_BANDS = 13.5, 20.0, 24.5
"""Borders in |y| at stations 1-2, cm. Off the middle plane, the dipole's field seems to begin later."""
SAMPLES, STEP_CM, MOST_TERMS = 3000, 6.0, 16

Polynomial = dict[tuple[int, ...], float]
"""A factor for each product of variables, which are given by their places."""


class Sample(NamedTuple):
    """Ideal tracks in the chip's units, a row each."""

    variables: np.ndarray
    """x, dx/dz, y and dy/dz at `FRONT_Z`, and the bend."""
    positions: np.ndarray
    """By double layer."""
    back: np.ndarray
    """x, dx/dz, y and dy/dz in the middle of stations 5-6."""
    q_over_p: np.ndarray
    shape: np.ndarray
    """By double layer: how far a fast track has left its line, as a share of its bend."""
    shapes: np.ndarray
    """Likewise in each band of height."""


def _propagated(state: np.ndarray, q_over_p: np.ndarray) -> np.ndarray:
    """Return x, y, dx/dz and dy/dz at each double layer, from those at the first, by the midpoint rule."""
    field = Dipole().at_setting(REFERENCE_BEAM).field

    def rates(state: np.ndarray, z: float) -> np.ndarray:
        x, y, tx, ty = state.clip(-1e3, 1e3)
        bx, by, bz = field(x, y, np.full_like(x, z)).T
        push = KICK_PER_TESLA_CM * q_over_p * np.sqrt(1 + tx**2 + ty**2)
        turn_x = push * (ty * bz - (1 + tx**2) * by + tx * ty * bx)
        return np.array([tx, ty, turn_x, push * ((1 + ty**2) * bx - tx * bz - tx * ty * by)])

    states = [state]
    for start, end in pairwise(DOUBLE_Z):
        planes, step = np.linspace(start, end, int((end - start) / STEP_CM) + 1, endpoint=False, retstep=True)
        for z in planes:
            state = state + step * rates(state + step / 2 * rates(state, z), z + step / 2)
        states.append(state)
    return np.array(states).transpose(1, 2, 0)


def _line(values: np.ndarray, doubles: range, z: float) -> np.ndarray:
    """Return the value at `z` and the slope of the straight line through some double layers."""
    return np.polyfit(DOUBLE_Z[doubles] - z, values[:, doubles].T, 1)[::-1]


@cache
def sample() -> Sample:
    """Tracks from near the target that reach station 6, most of them fast."""
    rng = np.random.default_rng(0)
    q_over_p = rng.normal(0, 0.55, SAMPLES).clip(-1.5, 1.5)
    pointing = np.array([rng.normal(0, 0.08, SAMPLES).clip(-0.2, 0.2), rng.uniform(-0.095, 0.095, SAMPLES)])
    slopes = pointing + rng.normal(0, [[0.015], [0.01]], pointing.shape)
    x, y, *_ = _propagated(np.vstack([pointing * DOUBLE_Z[0], slopes]), q_over_p)
    inside = (np.abs(x[:, -1]) < LAYER.first_x[-1]) & (np.abs(y[:, -1]) < LAYER.half_length[-1])
    x, y, q_over_p = -x[inside], y[inside], q_over_p[inside]

    (front_x, front_tx), (front_y, front_ty) = _line(x, FRONT, FRONT_Z), _line(y, FRONT, FRONT_Z)
    off_line = x - front_x[:, None] - front_tx[:, None] * (DOUBLE_Z - FRONT_Z)
    shape = np.median((off_line / off_line[:, [BEND_DOUBLE]])[np.abs(q_over_p) < 0.3], axis=0)
    bend = off_line[:, MIDDLE] @ shape[MIDDLE] / (shape[MIDDLE] @ shape[MIDDLE])
    band = np.digitize(np.abs(front_y), HEIGHT_BANDS)
    shapes = [np.median((off_line / bend[:, None])[band == n], axis=0) for n in range(len(HEIGHT_BANDS) + 1)]

    units = np.array([FINE, X_SLOPE, Y_UNIT, Y_SLOPE])
    variables = np.column_stack(
        [np.column_stack([front_x, front_tx, front_y, front_ty]) / units, bend / BEND_UNIT]
    )
    scale_x, scale_y = np.array([across(double) for double in range(len(DOUBLE_Z))]).T
    back = np.vstack([_line(x, BACK, BACK_Z), _line(y, BACK, BACK_Z)]).T / units
    return Sample(
        variables, x * scale_x + y * scale_y, back, q_over_p / Q_OVER_P_UNIT, shape, np.array(shapes)
    )


def fitted(variables: np.ndarray, target: np.ndarray, tolerance: float, degree: int) -> Polynomial:
    """Add the product that helps most, until the error's root mean square is within `tolerance`.

    A slow track may be further off, since it scatters more.
    """
    weights = 1 / (1 + (sample().q_over_p * Q_OVER_P_UNIT / 0.4) ** 2)
    target = target * weights
    products = [
        product
        for order in range(1, degree + 1)
        for product in combinations_with_replacement(range(variables.shape[1]), order)
    ]
    columns = np.column_stack([variables[:, product].prod(axis=1) * weights for product in products])
    norms = np.linalg.norm(columns, axis=0)
    free, rest = columns / norms, target.copy()
    cost = np.array([1.1 ** len(product) for product in products])
    chosen: list[int] = []
    while np.sqrt(np.mean(rest**2)) > tolerance and len(chosen) < min(MOST_TERMS, len(products)):
        gains = (rest @ free) ** 2 / (np.einsum("ij,ij->j", free, free) + 1e-9) / cost
        chosen.append(int(gains.argmax()))
        unit = free[:, chosen[-1]] / np.linalg.norm(free[:, chosen[-1]])
        free -= np.outer(unit, unit @ free)
        rest -= unit * (unit @ rest)
    factors = np.linalg.lstsq(columns[:, chosen] / norms[chosen], target)[0] / norms[chosen]
    return {products[n]: float(f"{factor:.6g}") for n, factor in zip(chosen, factors, strict=True)}


@cache
def middle_positions() -> list[Polynomial]:
    ideal = sample()
    return [fitted(ideal.variables, ideal.positions[:, double], 2, 3) for double in MIDDLE]


@cache
def back_line() -> list[Polynomial]:
    """Return x, dx/dz, y and dy/dz."""
    ideal = sample()
    return [
        fitted(ideal.variables, own, error, 5) for own, error in zip(ideal.back.T, (15, 6, 6, 4), strict=True)
    ]


@cache
def back_positions() -> list[Polynomial]:
    """They are linear in that line and in the bend, since the field has not quite ended."""
    ideal = sample()
    variables = np.column_stack([ideal.back, ideal.variables[:, -1]])
    return [fitted(variables, ideal.positions[:, double], 1.5, 1) for double in BACK]


@cache
def momentum() -> Polynomial:
    ideal = sample()
    return fitted(ideal.variables, ideal.q_over_p, 8, 4)


@cache
def bend_from(double: int) -> Polynomial:
    """Return the bend, where the last variable is instead the offset from the line in a double layer."""
    ideal = sample()
    x, tx, *_, bend = ideal.variables.T
    offset = (ideal.positions[:, double] - x) * FINE - tx * X_SLOPE * (DOUBLE_Z[double] - FRONT_Z)
    return fitted(np.column_stack([ideal.variables[:, :-1], offset / DISTANT_UNIT]), bend, 25, 5)
