"""The geometry of REDVID's helices, whose radius and azimuth both grow in step with the depth |z|.

A track is its side, its slope r / |z| and its twist, which is the azimuth that it gains in a unit of depth.
A hit gives the first two. It gives the twist only up to whole turns, so it has a few candidates.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from trackfpga.config.transformer import Waves

MOST_TURNS = 64
HELICES_AT_ONCE = 256
SEARCH_ROAD = 0.08
"""How far a hit may lie from a helix in the search: eight times the generator's usual smearing."""
SEARCH_VOTES = 2
"""A helix needs more. A hit right on it has one, less what it gave to other helices."""


def candidate_twists(
    points: np.ndarray, span: tuple[float, float]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each number of turns, yield the rows whose twist then has a size within `span`, and the twists."""
    x, y, z = points.T
    azimuth = np.arctan2(y, x)
    depth = np.maximum(np.abs(z), 1e-12)
    most = min(round(span[1] * depth.max(initial=0) / (2 * np.pi)), MOST_TURNS)
    for turns in range(-most, most + 1):
        twists = (azimuth + 2 * np.pi * turns) / depth
        rows = np.flatnonzero((span[0] <= np.abs(twists)) & (np.abs(twists) <= span[1]))
        yield rows, twists[rows]


def twist_waves(points: np.ndarray, waves: Waves) -> np.ndarray:
    """Return the mean of exp(i k twist) over each hit's candidates, shape (hits, wavenumbers k).

    The hits of a track share one candidate, which remains in attention's average while the others cancel.
    """
    sums = np.zeros((len(points), len(waves.twist)), complex)
    counts = np.zeros((len(points), 1))
    for rows, twists in candidate_twists(points, waves.twist_span):
        sums[rows] += np.exp(1j * np.outer(twists, waves.twist))
        counts[rows] += 1
    return sums / np.maximum(counts, 1)


def search_helices(points: np.ndarray, span: tuple[float, float]) -> np.ndarray:
    """Label an event's hits with no network, by trying the helix of every candidate.

    The helix with the most votes is taken, again and again. Then each hit goes to the nearest.
    """
    rows, twists = map(np.concatenate, zip(*candidate_twists(points, span), strict=True))
    blocks = np.array_split(np.arange(len(rows)), len(rows) // HELICES_AT_ONCE + 1)
    closeness = sparse.vstack([_closeness(points, rows[own], twists[own]) for own in blocks], "csr")
    free = np.ones(len(points))
    taken = [np.zeros(len(points))]  # for the hits on no helix
    while (votes := closeness @ free).max(initial=0) > SEARCH_VOTES:
        taken.append(closeness[[votes.argmax()]].toarray()[0])
        free *= 1 - taken[-1]
    return np.argmax(taken, axis=0) - 1


def _closeness(points: np.ndarray, rows: np.ndarray, twists: np.ndarray) -> sparse.csr_array:
    """Of each helix through `rows` to each hit: 1 right on it, and 0 off its road."""
    x, y, z = points.T
    depth = np.maximum(np.abs(z), 1e-12)
    slopes = np.hypot(x, y) / depth
    crossings = np.outer(slopes[rows], depth) * np.exp(1j * np.outer(twists, depth))
    misses = np.abs(crossings - (x + 1j * y)) / SEARCH_ROAD
    return sparse.csr_array(np.maximum(1 - misses**2, 0) * (np.outer(z[rows], z) > 0))
