"""Tracks from scored triplets: the best chains first, and then the pieces of one particle are joined."""

import numpy as np

from trackfpga.core.compiling import compiled
from trackfpga.core.logistic import logit

LINK_BONUS = 2.0
"""Added to a chain's logits for each pair of hits that two triplets agree on, which chance rarely does."""
MAX_CLONE_GAP = 300.0
"""In z, mm."""


def stitch(
    hits: int, index: np.ndarray, scores: np.ndarray, threshold: float, track_threshold: float
) -> np.ndarray:
    """Return the track of each of so many hits as the number of its first hit, or -1.

    Hits are in the order of their modules. `index` holds the three hits of each triplet.
    """
    passing = np.flatnonzero(scores >= threshold)
    if (index[1, 1:] <= index[1, :-1]).any():
        passing = passing[np.lexsort(index[[2, 0, 1]][:, passing])]
    index, merit = index.take(passing, axis=1), logit(np.minimum(scores[passing], 1 - 1e-6))
    (least,) = logit(np.array([track_threshold]))
    head = np.full(hits, -1)
    while len(merit):
        total, before, ends = _best_chains(hits, index, merit, least)
        if not len(ends):
            break
        free = _claim(index, before, ends[np.argsort(-total[ends], kind="stable")], head)
        index, merit = index.take(free, axis=1), merit[free]
    return head


@compiled
def _best_chains(
    hits: int, index: np.ndarray, merit: np.ndarray, least: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the merit of the best chain that ends in each triplet, and the triplet before it there.

    The third array has the ends of the chains that reach `least`, and that no better one continues.
    """
    total = merit.copy()
    before = np.full(len(merit), -1)
    continued = np.zeros(len(merit) + 1, np.bool_)
    starts = np.full(hits, len(merit), np.int32)
    for triplet in range(len(merit) - 1, -1, -1):
        starts[index[1, triplet]] = triplet
    for triplet in range(len(merit)):
        earlier = np.int64(starts[index[0, triplet]])
        while earlier < triplet and index[1, earlier] == index[0, triplet]:
            longer = total[earlier] + LINK_BONUS + merit[triplet]
            if index[2, earlier] == index[1, triplet] and longer > total[triplet]:
                total[triplet] = longer
                before[triplet] = earlier
            earlier += 1
        continued[before[triplet]] |= total[triplet] > total[before[triplet]]
    return total, before, np.flatnonzero((total >= least) & ~continued[:-1])


@compiled
def _claim(index: np.ndarray, before: np.ndarray, ranked: np.ndarray, head: np.ndarray) -> np.ndarray:
    """Take each chain that meets no better one. Return the triplets still free, which get another round."""
    wanted = np.zeros(len(head), np.bool_)
    for end in ranked:
        alone = True
        triplet = end
        first = end
        while triplet >= 0:
            alone &= not (wanted[index[0, triplet]] or wanted[index[1, triplet]] or wanted[index[2, triplet]])
            first, triplet = triplet, before[triplet]
        triplet = end
        while triplet >= 0:
            for place in range(3):
                wanted[index[place, triplet]] = True
                if alone:
                    head[index[place, triplet]] = index[0, first]
            triplet = before[triplet]
    free = np.empty(len(before), np.bool_)
    for triplet in range(len(before)):
        free[triplet] = max(head[index[0, triplet]], head[index[1, triplet]], head[index[2, triplet]]) < 0
    return np.flatnonzero(free)


def join_clones(positions: np.ndarray, offsets: np.ndarray, head: np.ndarray, distance: float) -> np.ndarray:
    """Join tracks that point at each other's ends. Event e has the hits from `offsets[e]`."""
    on_track = np.flatnonzero(head >= 0)
    last = np.zeros(len(head), np.int64)
    np.maximum.at(last, head[on_track], on_track)
    firsts = np.unique(head[on_track])
    joined = _first_piece(
        positions[firsts], positions[last[firsts]], np.searchsorted(firsts, offsets), distance
    )
    head[on_track] = firsts[joined][np.searchsorted(firsts, head[on_track])]
    return head


@compiled
def _first_piece(starts: np.ndarray, ends: np.ndarray, offsets: np.ndarray, distance: float) -> np.ndarray:
    """Join each track to the earlier one that it continues best, unless that is continued already."""
    piece = np.arange(len(starts))
    continued = np.zeros(len(starts), np.bool_)
    for event in range(len(offsets) - 1):
        for late in range(offsets[event], offsets[event + 1]):
            best, nearest = -1, distance
            for early in range(offsets[event], late):
                gap = starts[late, 2] - ends[early, 2]
                if continued[early] or not 0 < gap < MAX_CLONE_GAP:
                    continue
                miss = 0.0
                for track in (early, late):
                    reach = gap / (ends[track, 2] - starts[track, 2])
                    for axis in range(2):
                        step = (ends[track, axis] - starts[track, axis]) * reach
                        miss = max(miss, abs(ends[early, axis] + step - starts[late, axis]))
                if miss < nearest:
                    best, nearest = early, miss
            if best >= 0:
                piece[late] = piece[best]
                continued[best] = True
    return piece
