"""The hit of a module that lies nearest to a line."""

import math
from typing import NamedTuple

import numpy as np

from trackfpga.core.compiling import compiled, inlined
from trackfpga.methods.triplets.planes import AZIMUTH, CELL, LENGTH_FRACTION, TURN_BITS, Planes, X, Y, Z

BINS_PER_HIT = 4
Line = tuple[float, float, float, float]
"""x and y at z = 0, dx/dz and dy/dz."""


class Lookup(NamedTuple):
    """The hits of `Planes` in mm, with a table from a direction across the beam to its place among them."""

    points: np.ndarray
    cells: np.ndarray
    starts: np.ndarray
    bins: np.ndarray
    """The first hit in or after each bin of direction. A cell has `BINS_PER_HIT` for each of its hits."""
    sectors: np.ndarray
    """For a cell, a bit for each 64th of a turn that has a hit or lies beside one."""
    sector: np.ndarray
    """That of each hit."""

    @classmethod
    def of(cls, planes: Planes) -> "Lookup":
        return _tables(planes.hits, planes.starts)


@inlined
def _direction(x: float, y: float) -> float:
    """Rises from 0 to 1 with the azimuth, by at most 1/4 a radian, and is much faster to compute."""
    cosine = x / (abs(x) + abs(y) + 1e-9)
    return 0.5 - math.copysign(0.25 + 0.25 * cosine, y)


@compiled
def _tables(hits: np.ndarray, starts: np.ndarray) -> Lookup:
    points = np.empty((len(hits), 3), np.float32)
    cells = np.empty(len(hits), np.int64)
    bins = np.zeros(BINS_PER_HIT * len(hits) + 1, np.int32)
    sectors = np.zeros(len(starts) - 1, np.int64)
    sector = np.empty(len(hits), np.uint8)
    for hit in range(len(hits)):
        for axis in (X, Y, Z):
            points[hit, axis] = hits[hit, axis] / 2**LENGTH_FRACTION
        cells[hit] = cell = hits[hit, CELL]
        sector[hit] = place = hits[hit, AZIMUTH] >> TURN_BITS - 6
        sectors[cell] |= 1 << place | 1 << (place + 1 & 63) | 1 << (place - 1 & 63)
        size = BINS_PER_HIT * (starts[cell + 1] - starts[cell])
        own = min(int(_direction(points[hit, X], points[hit, Y]) * size), size - 1)
        bins[BINS_PER_HIT * starts[cell] + own + 1] += 1
    total = 0
    for place in range(len(bins)):
        total += bins[place]
        bins[place] = total
    return Lookup(points, cells, starts, bins, sectors, sector)


@inlined
def may_cross(lookup: Lookup, hit: int, cell: int) -> bool:
    """Whether the track of `hit` may have one in `cell`. This quickly rules out most of the other half."""
    return not (cell - lookup.cells[hit]) & 1 or lookup.sectors[cell] >> lookup.sector[hit] & 1 != 0


@inlined
def line_through(points: np.ndarray, first: int, last: int) -> Line:
    inverse = 1 / (points[last, Z] - points[first, Z])
    dx, dy = (points[last, X] - points[first, X]) * inverse, (points[last, Y] - points[first, Y]) * inverse
    return points[last, X] - dx * points[last, Z], points[last, Y] - dy * points[last, Z], dx, dy


@inlined
def place_at(line: Line, z: float) -> tuple[float, float]:
    return line[0] + line[2] * z, line[1] + line[3] * z


@inlined
def squared_miss(points: np.ndarray, hit: int, line: Line) -> float:
    x, y = place_at(line, points[hit, Z])
    return (points[hit, X] - x) ** 2 + (points[hit, Y] - y) ** 2


@inlined
def nearest_hit(lookup: Lookup, cell: int, line: Line, reach: float) -> tuple[int, float]:
    """Return the nearest hit of `cell` and its squared distance. With none in `reach`, -1 and its square."""
    points, starts, bins = lookup.points, lookup.starts, lookup.bins
    best, least = -1, reach * reach
    first, count = starts[cell], starts[cell + 1] - starts[cell]
    if not count:
        return best, least
    x, y = place_at(line, points[first, Z])
    size = BINS_PER_HIT * count
    direction = _direction(x, y) + 1  # so that int() rounds down
    width = min(0.3 * reach / (abs(x) + abs(y) + 1e-9), 0.25)
    low, high = int((direction - width) * size) - size, int((direction + width) * size) - size + 1
    begin = bins[BINS_PER_HIT * first + low + size * (low < 0)] - count * (low < 0)
    end = bins[BINS_PER_HIT * first + high - size * (high > size)] + count * (high > size)
    for step in range(begin, end):  # round the circle
        hit = step + count * (step < first) - count * (step >= first + count)
        miss = squared_miss(points, hit, line)
        best = hit if miss < least else best
        least = min(miss, least)
    return best, least
