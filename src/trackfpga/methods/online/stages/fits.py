"""A linear fit to the hits of two stations, with a matrix for each set of double layers that have hits."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from trackfpga.hardware.dataflow.arithmetic import (
    count,
    linear,
    magnitude,
    packed,
    rounded,
    saturated,
    select,
    table,
    total,
)
from trackfpga.hardware.dataflow.graph import Wire
from trackfpga.hardware.dataflow.lanes import lane
from trackfpga.methods.online import optics
from trackfpga.methods.online.layout import (
    BACK,
    BACK_Z,
    DOUBLE_Z,
    FINE,
    FRONT,
    FRONT_Z,
    MIDDLE,
    TIME_BITS,
    X_SLOPE,
    Y_SLOPE,
    Y_UNIT,
    across,
)
from trackfpga.methods.online.stages.chip import Chip
from trackfpga.methods.online.stages.maps import Crossing, probe

PARTS = FRONT, MIDDLE, BACK
GAIN_BITS, SHIFT_BITS = 11, 11
KINK_Z = 360.0
"""Where the scattering between stations 1 and 4 is taken to happen."""


class Freedom(NamedTuple):
    """A parameter of a fit: a small change to the track that was expected."""

    x: np.ndarray
    """By double layer, how far a unit of it moves the track towards -x, cm."""
    y: np.ndarray
    spread: float
    """Its expected size, in its units."""
    bits: int


@cache
def freedoms(part: int) -> list[Freedom]:
    """Return those of stations 1-2, 3-4 or 5-6."""
    z, shape = DOUBLE_Z[PARTS[part]], optics.sample().shape[PARTS[part]]
    none, all_alike = np.zeros(len(z)), np.ones(len(z))

    def in_x(moves: np.ndarray, unit: float, spread: float, bits: int) -> Freedom:
        return Freedom(moves * unit, none, spread / unit, bits)

    def in_y(moves: np.ndarray, unit: float, spread: float, bits: int) -> Freedom:
        return Freedom(none, moves * unit, spread / unit, bits)

    return [
        [
            in_x(all_alike, FINE, 0.08, 8),
            in_x(z - FRONT_Z, X_SLOPE, 0.003, 9),
            in_y(z / FRONT_Z, Y_UNIT, 1.0, 8),
            in_y(z - FRONT_Z, Y_SLOPE, 0.008, 8),
        ],
        [
            in_x(shape, optics.BEND_UNIT, 0.2, 12),
            in_x(all_alike, FINE, 0.025, 8),
            in_x(z - KINK_Z, X_SLOPE, 0.0005, 8),
            in_y((z - FRONT_Z) / (DOUBLE_Z[MIDDLE].mean() - FRONT_Z), Y_UNIT, 0.7, 9),
        ],
        [
            in_x(shape / shape.mean(), FINE, 3.0, 11),
            in_x(z - BACK_Z, X_SLOPE, 0.003, 9),
            in_y(all_alike, Y_UNIT, 1.5, 9),
            in_y(z - BACK_Z, Y_SLOPE, 0.006, 8),
        ],
    ][part]


def _design(part: int) -> np.ndarray:
    """Return the change of position by double layer and parameter."""
    scale_x, scale_y = np.array([across(double) for double in PARTS[part]]).T
    return np.column_stack([own.x * scale_x + own.y * scale_y for own in freedoms(part)])


def _gains(part: int) -> np.ndarray:
    """Return the matrices from positions to parameters, by the bit pattern of the double layers with hits."""
    design, error = _design(part), (0.012, 0.016, 0.016)[part] / FINE
    present = np.arange(1 << len(design))[:, None] >> np.arange(len(design)) & 1
    weighted = design.T * present[:, None, :] / error**2
    prior = np.diag([own.spread**-2 for own in freedoms(part)])
    return np.linalg.solve(weighted @ design + prior, weighted)


@lane
def _solve(*wires: Wire, part: int) -> list[Wire]:
    """Takes whether each layer's hit is used, their residuals, and any shift of each double layer so far."""
    used, residuals, shifts = wires[:16], wires[16:32], wires[32:]
    pattern = packed([a | b for a, b in zip(used[::2], used[1::2], strict=True)])
    doubled = []
    for double in range(8):
        own = slice(2 * double, 2 * double + 2)
        both, summed = used[own][0] & used[own][1], total(residuals[own])
        doubled.append(select(both, summed, summed << 1) + (shifts[double] << 1 if shifts else 0))
    parameters = []
    for own_gains, freedom in zip(_gains(part).transpose(1, 2, 0), freedoms(part), strict=True):
        fraction = GAIN_BITS - 1 - int(np.frexp(np.abs(own_gains).max())[1])
        gains = np.rint(np.ldexp(own_gains, fraction))
        products = [
            table(pattern, own) * measured >> fraction - 2
            for own, measured in zip(gains, doubled, strict=True)
        ]
        parameters.append(
            saturated(total([*products, pattern.graph.wire(8)]) >> 3, freedom.bits, signed=True)
        )
    return parameters


@lane
def _judge(start: Wire, gain: Wire, *wires: Wire) -> list[Wire]:
    """Takes the probes of 16 layers. Gives the hits, the silent tubes, the residuals, and a better t0."""
    used, silent, residuals, excesses = (wires[first : first + 16] for first in range(0, len(wires), 16))
    hits = count(used)
    share = table(hits, np.rint(256 / (0.75 * np.arange(17) + 2)))
    correction = saturated(rounded(total(excesses) * (share * gain), 13), 6, signed=True)
    summed = saturated(total(map(magnitude, residuals)), 9)
    return [hits, count(silent), summed, correction, (start + correction)[:TIME_BITS]]


class Fit(NamedTuple):
    parameters: list[Wire]
    hits: Wire
    silent: Wire
    residuals: Wire
    """The sum of their sizes, before this fit."""
    correction: Wire
    """Of t0."""
    start: Wire
    words: list[Wire]
    """By layer."""


def fit(
    chip: Chip,
    part: int,
    expected: Sequence[Crossing],
    guess: Sequence[Wire],
    start: Wire,
    lower: Wire,
    gate: Wire,
) -> Fit:
    """Take the hits within `gate` of the expected track, as changed by the first parameters in `guess`."""
    probes, shifts = [], []
    for double, at, factors in zip(PARTS[part], expected, _design(part), strict=True):
        if guess:
            shifts.append(linear(zip(guess, factors, strict=False), tolerance=1).wrapped(SHIFT_BITS))
        moved = at._replace(position=at.position + shifts[-1]) if guess else at
        probes += [probe(chip, 2 * double + second, moved, start, lower, gate) for second in (0, 1)]
    used, silent, residuals, excesses, words = zip(*probes, strict=True)
    parameters = _solve(*used, *residuals, *shifts, part=part)
    probed = *used, *silent, *residuals, *excesses
    hits, misses, summed, correction, start = _judge(start, chip.setting("drift_gain"), *probed)
    return Fit(parameters, hits, misses, summed, correction, start, list(words))
