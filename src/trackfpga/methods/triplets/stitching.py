"""Tracks from scored triplets: the best chains first, and then the pieces of one particle are joined."""

import numpy as np
from scipy.special import logit

from trackfpga.config import Stitching
from trackfpga.core.compiling import compiled

LINK_BONUS = 2.0
"""Added to a chain's logits for each pair of hits that two triplets agree on, which chance rarely does."""
MAX_CLONE_GAP = 300.0
"""In z, mm."""


def stitch(
    positions: np.ndarray, offsets: np.ndarray, index: np.ndarray, scores: np.ndarray, settings: Stitching
) -> np.ndarray:
    """Return each hit's track as the number of its first hit, or -1.

    Hits are in the order of their modules, and event e has those from `offsets[e]`. `index` holds the three
    hits of each triplet.
    """
    passing = np.flatnonzero(scores >= settings.threshold)
    passing = passing[np.lexsort(index[[2, 0, 1]][:, passing])]
    index, merit = np.ascontiguousarray(index[:, passing]), logit(np.minimum(scores[passing], 1 - 1e-6))
    head = np.full(len(positions), -1)
    while len(merit):
        total, before = _best_chains(index, merit, np.searchsorted(index[1], np.arange(len(head) + 1)))
        ends = np.flatnonzero(total >= logit(settings.track_threshold))
        if not len(ends):
            break
        _claim(index, before, ends[np.argsort(-total[ends], kind="stable")], head)
        free = (head[index] < 0).all(axis=0)
        index, merit = np.ascontiguousarray(index[:, free]), merit[free]
    return _join_clones(positions, offsets, head, settings.clone_distance)


@compiled
def _best_chains(index: np.ndarray, merit: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the merit of the best chain that ends in each triplet, and the triplet before it there."""
    total = merit.copy()
    before = np.full(len(merit), -1)
    for triplet in range(len(merit)):
        for earlier in range(starts[index[0, triplet]], starts[index[0, triplet] + 1]):
            longer = total[earlier] + LINK_BONUS + merit[triplet]
            if index[2, earlier] == index[1, triplet] and longer > total[triplet]:
                total[triplet] = longer
                before[triplet] = earlier
    return total, before


@compiled
def _claim(index: np.ndarray, before: np.ndarray, ranked: np.ndarray, head: np.ndarray) -> None:
    """Take each chain that meets no better one. The rest of a chain that loses gets another round."""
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


def _join_clones(positions: np.ndarray, offsets: np.ndarray, head: np.ndarray, distance: float) -> np.ndarray:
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
