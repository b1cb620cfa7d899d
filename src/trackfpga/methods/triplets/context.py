"""The inputs of the second pass's network: a triplet's shape, and what lies around it.

They are integers of 7 bits, and mostly logarithms. The inner hit is the one nearer to the beam.
"""

import math

import numpy as np

from trackfpga.core.compiling import compiled, inlined, lean
from trackfpga.detectors.velo.geometry import MODULES
from trackfpga.methods.triplets.features import log8
from trackfpga.methods.triplets.following import Tracks
from trackfpga.methods.triplets.lookup import Line, Lookup, line_through, nearest_hit, place_at, squared_miss
from trackfpga.methods.triplets.planes import X, Y, Z

SECOND_FEATURES = (
    *("residual", "rank", "slope", "dz_inner", "dz_outer", "gap_inner", "gap_outer", "z"),
    *("miss_inner", "miss_outer", "vertex", "tracks_at_vertex", "tracks_near_vertex", "crowd", "free"),
    *("edge_inner", "edge_outer", "edge_inward", "edge_outward", "hit_inward", "hit_outward"),
    *("neighbour_inner", "neighbour_middle", "neighbour_outer"),
)
SIGHT = 1.0
"""How far from the line a further hit is looked for, mm."""
VERTEX_BINS, VERTEX_BIN = 1024, 0.5
"""The luminous region along z, in bins of so many mm."""
MAX_MISS = 0.5
"""Of the beam, by a track that marks a collision, mm."""


@inlined
def _log_length(squared: float) -> int:
    """0 at 0.1, and 8 for each factor of two."""
    return log8(int(min(squared, 1e8) * 2**16)) // 2 - 37


@inlined
def _edge(x: float, y: float) -> int:
    """The distance from the beam across the sensors' edges, which are turned by 45 degrees."""
    return 4 * log8(int((abs(x) + abs(y)) * 16)) - 256


@inlined
def _closest_approach(line: Line) -> tuple[float, float]:
    """Return the z at which a line is nearest to the beam, and its squared distance there."""
    x, y, dx, dy = line
    inverse = 1 / (dx * dx + dy * dy + 1e-12)
    return -(x * dx + y * dy) * inverse, (x * dy - y * dx) ** 2 * inverse


@inlined
def _vertex_bin(z: float) -> int:
    return int(min(max(z / VERTEX_BIN + VERTEX_BINS // 2, 8), VERTEX_BINS - 8))


@lean
def _count_vertices(lookup: Lookup, tracks: Tracks, event: int, below: np.ndarray) -> None:
    """Fill `below` with the number of the event's tracks that leave the beam before each bin."""
    for place in range(len(below)):
        below[place] = 0
    for hit in range(lookup.starts[event * MODULES], lookup.starts[(event + 1) * MODULES]):
        if tracks.piece[hit] == hit:
            z, miss = _closest_approach(line_through(lookup.points, hit, tracks.mate[hit]))
            below[_vertex_bin(z) + 1] += miss < MAX_MISS**2
    for place in range(1, len(below)):
        below[place] += below[place - 1]


@inlined
def _neighbour(lookup: Lookup, hit: int) -> int:
    """The distance to the nearest other hit of its module. Secondary particles start beside their parents."""
    points, cell = lookup.points, lookup.cells[hit]
    least = 16.0
    for step in (-2, -1, 1, 2):
        other = min(max(hit + step, lookup.starts[cell]), lookup.starts[cell + 1] - 1)
        apart = (points[other, X] - points[hit, X]) ** 2 + (points[other, Y] - points[hit, Y]) ** 2
        least = min(least, apart + 16.0 * (other == hit))
    return _log_length(least) - 24


@lean
def _beyond(lookup: Lookup, middle: int, end: int) -> tuple[int, int]:
    """Return where the line meets the next module of this half, and how near it comes to a hit there."""
    cell = lookup.cells[end] + (2 if end > middle else -2)
    if cell // MODULES != lookup.cells[end] // MODULES or lookup.starts[cell] == lookup.starts[cell + 1]:
        return 63, _log_length(SIGHT**2)
    line = line_through(lookup.points, middle, end)
    x, y = place_at(line, lookup.points[lookup.starts[cell], Z])
    return _edge(x, y), _log_length(nearest_hit(lookup, cell, line, SIGHT)[1])


@compiled
def second_features(
    lookup: Lookup, tracks: Tracks, free_starts: np.ndarray, index: np.ndarray, rank: np.ndarray
) -> np.ndarray:
    """Return the `SECOND_FEATURES`, shape (n, 24). `rank` is a triplet's among those of its middle hit."""
    points, cells, starts = lookup.points, lookup.cells, lookup.starts
    features = np.empty((index.shape[1], len(SECOND_FEATURES)), np.int8)
    below = np.empty(VERTEX_BINS + 1, np.int32)
    event = -1
    for row in range(index.shape[1]):
        inner, middle, outer = index[0, row], index[1, row], index[2, row]
        if points[inner, X] ** 2 + points[inner, Y] ** 2 > points[outer, X] ** 2 + points[outer, Y] ** 2:
            inner, outer = outer, inner
        cell = cells[middle]
        if cell // MODULES != event:
            event = cell // MODULES
            _count_vertices(lookup, tracks, event, below)
        line = line_through(points, inner, outer)
        vertex, miss = _closest_approach(line_through(points, inner, middle))
        at = _vertex_bin(vertex)
        edge_inward, hit_inward = _beyond(lookup, middle, inner)
        edge_outward, hit_outward = _beyond(lookup, middle, outer)
        values = (
            2 * _log_length(squared_miss(points, middle, line)),
            16 * rank[row],
            2 * _log_length(line[2] ** 2 + line[3] ** 2) - 16,
            2 * _log_length((points[inner, Z] - points[middle, Z]) ** 2) - 128,
            2 * _log_length((points[outer, Z] - points[middle, Z]) ** 2) - 128,
            16 * (abs(cells[inner] - cell) - 2),
            16 * (abs(cells[outer] - cell) - 2),
            int(math.copysign(1, outer - inner) * points[middle, Z] / 8),
            _log_length(miss) - 16,
            _log_length(_closest_approach(line_through(points, middle, outer))[1]) - 16,
            _log_length(vertex**2) - 72,
            log8(below[at + 2] - below[at - 1]) - 16,
            log8(below[at + 6] - below[at - 5]) - 16,
            2 * log8(starts[cell + 1] - starts[cell]) - 96,
            2 * log8(free_starts[cell + 1] - free_starts[cell]) - 64,
            _edge(points[inner, X], points[inner, Y]),
            _edge(points[outer, X], points[outer, Y]),
            edge_inward,
            edge_outward,
            hit_inward,
            hit_outward,
            _neighbour(lookup, inner),
            _neighbour(lookup, middle),
            _neighbour(lookup, outer),
        )
        for column in range(len(SECOND_FEATURES)):
            features[row, column] = min(max(values[column], -64), 63)
    return features
