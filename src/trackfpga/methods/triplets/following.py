"""Tracks pick up the hits that their triplets missed, and join the other pieces of their particle."""

import math
from typing import NamedTuple

import numpy as np

from trackfpga.core.compiling import compiled, inlined, lean
from trackfpga.detectors.velo.geometry import INNER_RADIUS, MODULES, OUTER_RADIUS
from trackfpga.methods.triplets.lookup import (
    Line,
    Lookup,
    line_through,
    may_cross,
    nearest_hit,
    place_at,
    squared_miss,
)
from trackfpga.methods.triplets.planes import Z

LOOK_AHEAD = 4
"""Modules beyond a track's end."""
USUAL_STEP = 25.0
"""In z, mm. The distance for a pick-up holds at this step, and grows with a longer one."""
SCATTERING = 1.5
"""Times the miss of the third hit from a track's end, which is added to that distance."""
MAX_SCATTER = 0.8
"""The most that is added, mm."""
BORROWED = 1 << MODULES
"""The bit of `modules` for a line that meets a hit of another track, which the two may share."""
JOINING = 2.0
"""Times that distance, for another track. Two of its hits must agree, which chance rarely brings about."""


class Tracks(NamedTuple):
    """Each array has an entry for each hit. A piece of a track is named by its first hit."""

    piece: np.ndarray
    """-1 for a free hit."""
    mate: np.ndarray
    """A neighbour on the piece."""
    joined: np.ndarray
    """For a piece, the one that it was joined to, or itself."""
    modules: np.ndarray
    """For a piece, a bit for each module that it crosses with those joined to it."""

    @classmethod
    def none(cls, hits: int) -> "Tracks":
        return cls(
            np.full(hits, -1, np.int32), *(np.empty(hits, kind) for kind in (np.int32, np.int32, np.int64))
        )


@inlined
def whole_track(tracks: Tracks, piece: int) -> int:
    while tracks.joined[piece] != piece:
        piece = tracks.joined[piece]
    return piece


@compiled
def add_pieces(tracks: Tracks, lookup: Lookup, head: np.ndarray, distance: float) -> None:
    """Add the pieces that `stitch` gave, and follow each, unless `distance` is 0."""
    after = np.full(len(head), -1, np.int32)
    last = np.empty(len(head), np.int32)
    hits = np.flatnonzero(head >= 0)
    for hit in hits:
        piece = head[hit]
        if piece == hit:
            tracks.joined[piece], tracks.modules[piece] = piece, 0
        else:
            after[last[piece]] = tracks.mate[last[piece]] = hit
            tracks.mate[hit] = last[piece]
        tracks.piece[hit], last[piece] = piece, hit
        tracks.modules[piece] |= 1 << lookup.cells[hit] % MODULES
    for piece in hits[head[hits] == hits] if distance else hits[:0]:
        _follow(tracks, lookup, after, piece, distance)


@inlined
def _follow(tracks: Tracks, lookup: Lookup, after: np.ndarray, piece: int, distance: float) -> None:
    third, before, last = piece, piece, piece
    while after[last] >= 0:
        third, before, last = before, last, after[last]
        for cell in range(lookup.cells[before] + 1, lookup.cells[last]):
            if may_cross(lookup, last, cell):
                _pick_up(tracks, lookup, last, cell, line_through(lookup.points, before, last), distance)
    _extend(tracks, lookup, np.int64(last), np.int64(third), distance)
    _extend(tracks, lookup, piece, np.int64(after[after[piece]]), distance)


@lean
def _extend(tracks: Tracks, lookup: Lookup, end: int, third: int, distance: float) -> None:
    """Go on from the hit `end`, away from the hit `third`, which is two before it."""
    points, cells, starts = lookup.points, lookup.cells, lookup.starts
    inner = tracks.mate[end]
    line = line_through(points, inner, end)
    scatter = min(SCATTERING * math.sqrt(squared_miss(points, third, line)), MAX_SCATTER)
    step = 1 if end > third else -1
    lowest = cells[end] - cells[end] % MODULES
    for cell in range(cells[end] + step, lowest + MODULES if step > 0 else lowest - 1, step):
        if abs(cell - cells[end]) > LOOK_AHEAD:
            break
        if starts[cell] == starts[cell + 1] or not may_cross(lookup, end, cell):
            continue
        z = points[starts[cell], Z]
        x, y = place_at(line, z)
        if not INNER_RADIUS**2 < x * x + y * y < OUTER_RADIUS**2:
            break
        reach = distance * (1 + abs(z - points[end, Z]) / USUAL_STEP) / 2
        found = _pick_up(tracks, lookup, end, cell, line, reach + scatter)
        if found >= 0:
            if abs(cell - cells[end]) > 1:  # the other half's module is too near to give a slope
                inner = end
            end = found
            line = line_through(points, inner, end)


@inlined
def _pick_up(tracks: Tracks, lookup: Lookup, end: int, cell: int, line: Line, reach: float) -> int:
    """Give the track of the hit `end` a free hit of `cell` and return it, or join it to that hit's track."""
    hit, miss = nearest_hit(lookup, cell, line, JOINING * reach)
    if hit < 0:
        return -1
    own = whole_track(tracks, tracks.piece[end])
    if tracks.piece[hit] < 0:
        if miss > reach**2:
            return -1
        tracks.piece[hit], tracks.mate[hit] = own, end
        tracks.modules[own] |= 1 << cell % MODULES
        return hit
    other = whole_track(tracks, tracks.piece[hit])
    shared = tracks.modules[own] & tracks.modules[other] & ~BORROWED
    side_by_side = shared & shared - 1  # in two modules or more, as two particles are
    if not side_by_side and squared_miss(lookup.points, tracks.mate[hit], line) < (2 * JOINING * reach) ** 2:
        tracks.joined[max(own, other)] = min(own, other)
        tracks.modules[min(own, other)] = tracks.modules[own] | tracks.modules[other]
    elif own != other and miss < reach**2:
        tracks.modules[own] |= BORROWED
    return -1
