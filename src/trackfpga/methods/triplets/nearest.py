"""The search that the chip does: the straightest triplet of each hit and its nearest neighbours in azimuth.

A station is a module of each half. All is in integers, and the work for a hit is fixed.
"""

from typing import Any, NamedTuple

import numpy as np

from trackfpga.config import Search
from trackfpga.core.compiling import compiled, inlined
from trackfpga.detectors.velo.geometry import MODULES
from trackfpga.methods.triplets.features import log8
from trackfpga.methods.triplets.lanes import (
    LANES,
    counting,
    least,
    load,
    maximum,
    minimum,
    quotient,
    repeated,
)
from trackfpga.methods.triplets.planes import Planes, X, Y, Z

FEATURES = ("kink", "dz_before", "dz_after", "slope", "miss", "vertex", "z", "crowd")
STATIONS = MODULES // 2
BINS = 512
"""Of azimuth."""
PARTNERS = LANES
"""In each neighbouring station."""
SLOPE_ONE = 2048
FAR = 1 << 14
"""A slope that no link has."""


class Stations(NamedTuple):
    """The hits of `Planes`, in their order, as the chip takes them."""

    points: np.ndarray
    """Shape (hits, 3): x and y in 1/256 mm, and z in 1/32 mm."""
    starts: np.ndarray
    """Where each station of each event begins."""

    @classmethod
    def of(cls, planes: Planes) -> "Stations":
        return cls(_points(planes.hits), planes.starts[::2].copy())


def kink_limit(search: Search) -> int:
    return round(search.max_kink * SLOPE_ONE)


def nearest_triplets(points: np.ndarray, starts: np.ndarray, search: Search) -> tuple[np.ndarray, np.ndarray]:
    """Return the hits, shape (3, n) and by the middle one, and the `FEATURES`, shape (n, 8).

    The arguments are those of `Stations`, but a station's hits may come in any order.
    """
    points = np.ascontiguousarray(points, np.int32)
    index, crowd = _search(points, starts, kink_limit(search), search.max_station_hits)
    return index, _features(points, index, crowd)


def station_features(stations: Stations, index: np.ndarray) -> np.ndarray:
    """Return the `FEATURES` of the triplets of another search."""
    counts = np.diff(stations.starts)
    return _features(stations.points, index, counts.repeat(counts)[index[1]])


@compiled
def _points(hits: np.ndarray) -> np.ndarray:
    points = np.empty((len(hits), 3), np.int32)
    for hit in range(len(hits)):
        for axis in (X, Y):
            points[hit, axis] = min(max(hits[hit, axis], -(2**14)), 2**14 - 1)
        points[hit, Z] = min(max(hits[hit, Z] + 4 >> 3, -(2**15)), 2**15 - 1)
    return points


@inlined
def _azimuth(x: int, y: int) -> int:
    """Ten bits that rise with the azimuth."""
    part = int(np.float32(abs(y) << 8) / np.float32(abs(x) + abs(y) + 1))
    half = part ^ 511 * (x < 0)
    return half ^ 1023 * (y < 0)


@inlined
def _sort_station(
    points: np.ndarray, azimuths: np.ndarray, first: int, count: int, ring: np.ndarray, below: np.ndarray
) -> None:
    """Fill `ring` with x, y, z and the row of the hits by bin, and `below` with the hits before each bin."""
    for place in range(len(below)):
        below[place] = 0
    for hit in range(first, first + count):
        below[azimuths[hit] >> 1] += 1
    total = 0
    for place in range(BINS):
        total += below[place]
        below[place] = total
    for hit in range(first + count - 1, first - 1, -1):
        below[azimuths[hit] >> 1] -= 1
        place = below[azimuths[hit] >> 1] + PARTNERS // 2
        ring[X, place], ring[Y, place], ring[Z, place] = points[hit, X], points[hit, Y], points[hit, Z]
        ring[3, place] = hit


@inlined
def _links(ring: np.ndarray, count: int, below: int, middle: np.ndarray, sign: int) -> tuple[Any, Any, Any]:
    """Return the slopes to a hit's partners after it (`sign` 1) or before it (-1), and their banks."""
    places = counting() + (below - PARTNERS // 2)
    steps = (load(ring[Z], below) - middle[Z]) * sign + 4 >> 3
    inverse = quotient(1 << 18, maximum(steps, 1))
    x = (load(ring[X], below) - middle[X]) * sign * inverse >> 13
    y = (load(ring[Y], below) - middle[Y]) * sign * inverse >> 13
    too_low = places | steps - 16 | minimum(x, y) + SLOPE_ONE
    in_range = places - count & steps - 512 & maximum(x, y) - SLOPE_ONE
    refused = (too_low | in_range ^ -1) >> 31
    return x & (refused ^ -1) | refused & sign * FAR, y & (refused ^ -1), places & PARTNERS - 1


@inlined
def _size(value: Any) -> Any:
    """The absolute value, less one if it is negative. That takes the chip no adder."""
    return value ^ value >> 31


@compiled
def _search(
    points: np.ndarray, starts: np.ndarray, max_kink: int, capacity: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the triplets, and the hits in the middle station of each."""
    azimuths = np.empty(len(points), np.uint16)
    for hit in range(len(points)):
        azimuths[hit] = _azimuth(points[hit, X], points[hit, Y])
    counts = np.minimum(starts[1:] - starts[:-1], capacity)
    rings = np.zeros((3, 4, capacity + PARTNERS), np.int32)
    tables = np.empty((3, BINS), np.uint16)
    found = np.empty((4, len(points) + 1), np.int64)
    total = 0
    for cell in range(len(counts)):
        _sort_station(points, azimuths, starts[cell], counts[cell], rings[cell % 3], tables[cell % 3])
        if cell % STATIONS >= 2:
            total = _straightest(
                points, azimuths, starts, counts, cell - 1, rings, tables, max_kink, found, total
            )
    return found[:3, :total].copy(), found[3, :total].copy()


@inlined
def _straightest(
    points: np.ndarray,
    azimuths: np.ndarray,
    starts: np.ndarray,
    counts: np.ndarray,
    cell: int,
    rings: np.ndarray,
    tables: np.ndarray,
    max_kink: int,
    found: np.ndarray,
    total: int,
) -> int:
    """Add the triplets of one middle station to the `total` in `found`, and return the new total."""
    back, on = (cell + 2) % 3, (cell + 1) % 3
    for middle in range(starts[cell], starts[cell] + counts[cell]):
        edge = min(azimuths[middle] + 1 >> 1, BINS - 1)
        before, after = np.int64(tables[back, edge]), np.int64(tables[on, edge])
        x0, y0, first_banks = _links(rings[back], counts[cell - 1], before, points[middle], -1)
        x1, y1, last_banks = _links(rings[on], counts[cell + 1], after, points[middle], 1)
        keys = counting() + (1 << 30)
        for lane in range(PARTNERS):
            kinks = _size(x1 - repeated(x0, lane)) + _size(y1 - repeated(y0, lane))
            keys = minimum(keys, kinks << 6 | repeated(first_banks << 3, lane))
        key = least(keys | last_banks)
        found[0, total] = rings[back, 3, before + ((key >> 3) - before + PARTNERS // 2 & 7)]
        found[2, total] = rings[on, 3, after + (key - after + PARTNERS // 2 & 7)]
        found[1, total], found[3, total] = middle, counts[cell]
        total += key >> 6 <= max_kink
    return total


@inlined
def _log_size(value: int) -> int:
    return log8(value ^ value >> 63)


@compiled
def _features(points: np.ndarray, index: np.ndarray, crowd: np.ndarray) -> np.ndarray:
    """Logarithms turn quotients into differences. docs/velo.md gives the meaning of each."""
    features = np.empty((index.shape[1], len(FEATURES)), np.int8)
    for row in range(index.shape[1]):
        a, b, c = np.uint64(index[0, row]), np.uint64(index[1, row]), np.uint64(index[2, row])
        x, y, z = np.int64(points[b, X]), np.int64(points[b, Y]), np.int64(points[b, Z])
        ux, uy, uz = x - points[a, X], y - points[a, Y], z - points[a, Z]
        vx, vy, vz = points[c, X] - x, points[c, Y] - y, points[c, Z] - z
        dx, dy, dz = ux + vx, uy + vy, uz + vz
        square = dx * dx + dy * dy
        values = (
            log8(_size(ux * vz - vx * uz) + _size(uy * vz - vy * uz)) - log8(uz) - log8(vz) + 48,
            2 * log8(uz) - 160,
            2 * log8(vz) - 160,
            log8(square) - 2 * log8(dz) + 8,
            _log_size(x * dy - y * dx) - (log8(square) >> 1) - 56,
            _log_size(z * (square >> 6) - dz * (x * dx + y * dy >> 6)) - log8(square) - 24,
            z >> 9,
            2 * log8(crowd[row]) - 104,
        )
        for column in range(len(FEATURES)):
            features[row, column] = min(max(values[column], -64), 63)
    return features
