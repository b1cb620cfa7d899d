"""Triplets of hits in neighbouring modules. Search and features are in integers, so a chip can equal them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from trackfpga.config import Search
from trackfpga.core.compiling import compiled
from trackfpga.core.graphs.columns import Graphs, offsets_of, truth_of
from trackfpga.core.limits import require_edges
from trackfpga.detectors.velo.geometry import MODULES
from trackfpga.methods.triplets.features import FEATURES, triplet_features
from trackfpga.methods.triplets.nearest import Stations, nearest_triplets, station_features
from trackfpga.methods.triplets.planes import CELL, LENGTH_FRACTION, SLOPE_FRACTION, TURN_BITS, Planes, link

TRIPLETS_AT_ONCE = 1 << 20
VECTOR = 16
UNBOUNDED = 1 << 30


class Cuts(NamedTuple):
    """The keys of `Search`, in integers."""

    phi_window: int
    max_slope: int
    max_residual: int
    displaced_beyond: int
    displaced_residual: int

    @classmethod
    def of(cls, search: Search) -> "Cuts":
        if search.mode == "exhaustive":
            return cls(2**TURN_BITS // 2, *[UNBOUNDED] * 4)
        turn = 2**TURN_BITS / (2 * np.pi)
        mm = 2**LENGTH_FRACTION
        units = (turn, 2**SLOPE_FRACTION, mm, turn, mm)
        return cls(
            *(round(getattr(search, key) * unit) for key, unit in zip(cls._fields, units, strict=True))
        )


def search_triplets(
    planes: Planes, search: Search, features: str = "window"
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the hits, shape (3, n), and the features, shape (n, 8), in blocks and by their middle hit.

    `features` is the key `triplets.features`, which the search `nearest` does not need.
    """
    if search.mode == "nearest":
        yield nearest_triplets(*Stations.of(planes), search)
        return
    gaps = np.array(sorted(set(search.gaps)))
    cuts = Cuts.of(search)
    middle = 0
    room = TRIPLETS_AT_ONCE
    while middle < len(planes.hits):
        index = np.empty((3, room), np.int64)
        found, reached = _search(planes.hits, planes.starts, gaps, cuts, middle, index)
        room *= 1 if reached > middle else 4
        middle = reached
        index = index[:, :found].copy()
        if features == "nearest":
            yield index, station_features(Stations.of(planes), index)
        else:
            yield index, triplet_features(planes.hits, planes.starts, index)


def build_triplets(hits: pd.DataFrame, search: Search, features: str = "window") -> Graphs:
    """Return all candidates at once, as graphs whose nodes are the hits in the order of `Planes`."""
    planes = Planes.of(hits)
    blocks = [(np.empty((3, 0), np.int64), np.empty((0, len(FEATURES)), np.int8))]
    counts = np.zeros(len(planes.event_id), np.int64)
    for index, rows in search_triplets(planes, search, features):
        blocks.append((index, rows))
        counts += np.diff(np.searchsorted(index[1], planes.event_offsets))
        require_edges(counts, planes.event_id)
    return Graphs(
        event_id=planes.event_id,
        node_offsets=planes.event_offsets,
        edge_offsets=offsets_of(counts),
        hit_id=hits.hit_id.to_numpy()[planes.rows],
        particle_id=truth_of(hits, planes.rows),
        nodes=np.column_stack([planes.hits[:, :3], planes.hits[:, CELL] % MODULES]),
        edges=np.vstack([rows for _, rows in blocks]),
        edge_index=np.hstack([index for index, _ in blocks]),
    )


@compiled
def _window(
    hits: np.ndarray, starts: np.ndarray, middle: int, gap: int, cuts: Cuts, links: np.ndarray
) -> int:
    """Fill `links` with the hit, slopes, 1/dz and change of azimuth of each partner `gap` modules on."""
    cell = hits[middle, 4]
    turn = 1 << TURN_BITS
    found = 0
    first = starts[cell + gap]
    count = starts[cell + gap + 1] - starts[cell + gap]
    lowest = hits[middle, 3] - cuts.phi_window & turn - 1
    low, high = 0, count
    while low < high:
        half = (low + high) // 2
        low, high = (half + 1, high) if hits[first + half, 3] < lowest else (low, half)
    for step in range(low, low + count):  # round the circle
        other = first + (step if step < count else step - count)
        beyond = hits[other, 3] - lowest & turn - 1
        if beyond > 2 * cuts.phi_window:
            break
        x, y, inverse = link(hits, min(middle, other), max(middle, other))
        links[0, found], links[1, found], links[2, found], links[3, found] = other, x, y, inverse
        links[4, found] = abs(beyond - cuts.phi_window)
        found += max(abs(x), abs(y)) <= cuts.max_slope
    return found


@compiled
def _search(
    hits: np.ndarray, starts: np.ndarray, gaps: np.ndarray, cuts: Cuts, first: int, index: np.ndarray
) -> tuple[int, int]:
    """Fill `index` from the middle hit `first` on. Return how many were found, and the next middle hit."""
    reach = gaps.max()
    found = 0
    links = np.empty((2 * reach + 1, 5, (starts[1:] - starts[:-1]).max() + VECTOR), np.int64)
    counts = np.empty(2 * reach + 1, np.int64)
    slopes = np.empty((2, links.shape[2]), np.float32)
    for middle in range(first, len(hits)):
        module = hits[middle, 4] % MODULES
        before_this_hit = found
        counts[:] = -1
        for pattern in range(len(gaps)):
            back, on = -gaps[pattern, 0], gaps[pattern, 1]
            if module + back < 0 or module + on >= MODULES:
                continue
            for gap in (back, on):
                if counts[gap] < 0:
                    counts[gap] = _window(hits, starts, middle, gap, cuts, links[gap])
            left = links[back]
            right = links[on]
            most_inverse = 0
            padded = (counts[on] + VECTOR - 1) // VECTOR * VECTOR
            for c in range(padded):
                slopes[0, c], slopes[1, c] = right[1, c], right[2, c]
            for c in range(counts[on]):
                most_inverse = max(most_inverse, right[3, c])
            for a in range(counts[back]):
                x, y, inverse = left[1, a], left[2, a], left[3, a]
                displaced = left[4, a] > cuts.displaced_beyond
                residual = cuts.displaced_residual if displaced else cuts.max_residual
                # Most links have no partner, which a few vector instructions tell. The padding does no harm.
                widest = np.float32(residual * (inverse + most_inverse) >> LENGTH_FRACTION)
                own_x = np.float32(x)
                own_y = np.float32(y)
                near = False
                for c in range(padded):
                    near |= (abs(slopes[0, c] - own_x) <= widest) & (abs(slopes[1, c] - own_y) <= widest)
                for c in range(counts[on] * near):
                    # The residual is the kink over the sum of the two 1/dz.
                    kink = max(abs(right[1, c] - x), abs(right[2, c] - y))
                    if kink << LENGTH_FRACTION <= residual * (inverse + right[3, c]):
                        if found == index.shape[1]:
                            return before_this_hit, middle
                        index[0, found], index[1, found], index[2, found] = left[0, a], middle, right[0, c]
                        found += 1
    return found, len(hits)
