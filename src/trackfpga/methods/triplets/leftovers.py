"""The second pass, on the host: triplets of the hits that are on no track yet, in any direction."""

from typing import Any, NamedTuple

import numpy as np

from trackfpga.config import SecondPass
from trackfpga.core.compiling import compiled, inlined, lean
from trackfpga.detectors.velo.geometry import MAX_OFFSET, MODULES
from trackfpga.methods.triplets.context import second_features
from trackfpga.methods.triplets.following import Tracks
from trackfpga.methods.triplets.lanes import LANES, counting, load, quotient, store
from trackfpga.methods.triplets.lookup import Lookup
from trackfpga.methods.triplets.planes import LENGTH_FRACTION, Planes

MM = 1 << LENGTH_FRACTION
SQUARES = round(2 * MAX_OFFSET)
"""Along each side of a module's map. They are 1 mm wide."""
MAX_SLOPE = 1.2
DEPTH_MARGIN = 0.2
"""In x and y, mm: a module's sensors differ in z, which moves a line's place on the map."""
MOST_FREE = 1024
"""Hits of a module that take part, which bounds the time."""
PAIRS_AT_ONCE = 4096
SHARE_FRACTION = 11


class Free(NamedTuple):
    """The hits on no track, with the integer coordinates of `Planes`."""

    starts: np.ndarray
    x: np.ndarray
    y: np.ndarray
    z: np.ndarray


class Map(NamedTuple):
    """The middle hits near each square of one module, and the straightest triplets of each so far."""

    latest: np.ndarray
    """For a square, the first of a list of `entries`. 0 ends a list."""
    entries: np.ndarray
    """A hit, the next entry, and the square."""
    misses: np.ndarray
    """Squared residuals, shape (middle hits, keep), in rising order."""
    outer: np.ndarray
    """The first and the last hit for each of those."""


def leftover_triplets(
    planes: Planes, lookup: Lookup, tracks: Tracks, settings: SecondPass
) -> tuple[np.ndarray, np.ndarray]:
    """Return the hits, shape (3, n), and the `SECOND_FEATURES` of the straightest for each middle hit."""
    hits = np.flatnonzero(tracks.piece < 0)
    points = np.zeros((3, len(hits) + LANES), np.int32)
    points[:, : len(hits)] = planes.hits.take(hits, axis=0)[:, :3].T
    free = Free(np.searchsorted(hits, planes.starts), *points)
    found = _search(free, np.array(sorted(set(settings.gaps))), settings.max_residual * MM, settings.keep)
    index = hits[found[:3]]
    return index, second_features(lookup, tracks, free.starts, index, found[3])


@inlined
def _square(x: Any, y: Any) -> Any:
    """Beyond a module's edge there is no hit, so wrapping round does no harm."""
    return (x >> LENGTH_FRACTION & SQUARES - 1) * SQUARES + (y >> LENGTH_FRACTION & SQUARES - 1)


@inlined
def _span(free: Free, cell: int) -> tuple[int, int]:
    return free.starts[cell], min(free.starts[cell + 1], free.starts[cell] + MOST_FREE)


@compiled
def _search(free: Free, gaps: np.ndarray, residual: float, keep: int) -> np.ndarray:
    """Return the three hits and the rank. Each pair of outer hits looks up the middle ones in a map."""
    reach = int(residual + DEPTH_MARGIN * MM)
    own = Map(
        np.zeros(SQUARES * SQUARES, np.uint16),
        np.empty((MOST_FREE * (2 * reach // MM + 2) ** 2 + 1, 3), np.uint16),
        np.empty((MOST_FREE, keep), np.float32),
        np.empty((MOST_FREE, keep, 2), np.int32),
    )
    pairs = np.empty((3, PAIRS_AT_ONCE + MOST_FREE + LANES), np.int32)
    found = np.empty((4, len(free.x) * keep), np.int64)
    limit = np.float32(residual**2)
    count = 0
    for cell in range(len(free.starts) - 1):
        first, end = _span(free, cell)
        if first == end:
            continue
        own.misses[: end - first] = limit
        drawn = _draw(own, free, first, end, reach)
        _pair_up(own, free, cell, gaps, pairs)
        for entry in range(1, drawn + 1):
            own.latest[own.entries[entry, 2]] = 0
        for b in range(end - first):
            for rank in range(keep):
                found[0, count], found[2, count] = own.outer[b, rank, 0], own.outer[b, rank, 1]
                found[1, count], found[3, count] = first + b, rank
                count += own.misses[b, rank] < limit
    return found[:, :count].copy()


@inlined
def _draw(own: Map, free: Free, first: int, end: int, reach: int) -> int:
    """Enter the middle hits in the squares within their reach, and return the number of entries."""
    drawn = 0
    for b in range(first, end):
        for x in range(free.x[b] - reach & -MM, free.x[b] + reach + 1, MM):
            for y in range(free.y[b] - reach & -MM, free.y[b] + reach + 1, MM):
                square = _square(x, y)
                drawn += 1
                own.entries[drawn, 0], own.entries[drawn, 1] = b - first, own.latest[square]
                own.entries[drawn, 2], own.latest[square] = square, drawn
    return drawn


@inlined
def _pair_up(own: Map, free: Free, cell: int, gaps: np.ndarray, pairs: np.ndarray) -> None:
    """Offer each pair of outer hits. `pairs` collects their square and their hits, eight at a time."""
    _, x, y, z = free
    first, end = _span(free, cell)
    middle_z = 0
    for b in range(first, end):
        middle_z += z[b]
    middle_z //= end - first
    waiting = 0
    for pattern in range(len(gaps)):
        back, on = gaps[pattern, 0], gaps[pattern, 1]
        if not back <= cell % MODULES < MODULES - on:
            continue
        low, high = _span(free, cell + on)
        for a in range(*_span(free, cell - back)):
            for c in range(low, high, LANES):
                share = quotient(middle_z - z[a] << SHARE_FRACTION, load(z, c) - z[a])
                middle_x = ((load(x, c) - x[a]) * share >> SHARE_FRACTION) + x[a]
                middle_y = ((load(y, c) - y[a]) * share >> SHARE_FRACTION) + y[a]
                store(_square(middle_x, middle_y), pairs[0], waiting + c - low)
                store(counting() * 0 + a, pairs[1], waiting + c - low)
                store(counting() + c, pairs[2], waiting + c - low)
            waiting += high - low
            if waiting >= PAIRS_AT_ONCE:
                _look_up(own, free, first, pairs, waiting)
                waiting = 0
    _look_up(own, free, first, pairs, waiting)


@lean
def _look_up(own: Map, free: Free, first: int, pairs: np.ndarray, count: int) -> None:
    """Few pairs meet a hit. A loop without branches picks them out first."""
    squares = pairs[0]
    met = np.uint64(0)
    for pair in range(count):
        entry = own.latest[np.uint32(squares[pair])]
        squares[met] = pair << 16 | entry
        met += np.uint64(entry > 0)
    for place in range(met):
        pair, entry = squares[place] >> 16, squares[place] & 0xFFFF
        while entry:
            b = own.entries[entry, 0]
            _offer(free, pairs[1, pair], first + b, pairs[2, pair], own.misses[b], own.outer[b])
            entry = own.entries[entry, 1]


@inlined
def _offer(free: Free, a: int, b: int, c: int, misses: np.ndarray, outer: np.ndarray) -> None:
    """Put a triplet among the straightest of its middle hit, if it belongs there."""
    _, x, y, z = free
    inverse = 1 / (z[c] - z[a])
    dx, dy = (x[c] - x[a]) * inverse, (y[c] - y[a]) * inverse
    miss = (x[a] - x[b] + dx * (z[b] - z[a])) ** 2 + (y[a] - y[b] + dy * (z[b] - z[a])) ** 2
    rank = len(misses) - 1
    if miss >= misses[rank] or dx * dx + dy * dy > MAX_SLOPE**2:
        return
    while rank and miss < misses[rank - 1]:
        misses[rank] = misses[rank - 1]
        outer[rank, 0], outer[rank, 1] = outer[rank - 1, 0], outer[rank - 1, 1]
        rank -= 1
    misses[rank], outer[rank, 0], outer[rank, 1] = miss, a, c
