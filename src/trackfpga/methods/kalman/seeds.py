"""Where to start looking: a few hits that probably belong to one particle."""

from typing import NamedTuple

import numpy as np

from trackfpga.config import ClassicalFinder, NetworkFinder
from trackfpga.core.compiling import compiled
from trackfpga.core.graphs.columns import Graphs, offsets_of, ranges
from trackfpga.methods.interaction.components import match_one_to_one
from trackfpga.methods.kalman.pairs import NO_PARTNER, pair_up
from trackfpga.methods.kalman.straws import Straws

SKIP_PENALTY = 0.1
"""Off an edge's score for each layer that it skips, so that a chain skips only where a hit is missing."""
SHORTEST_SEED = 3
MERIT_STEPS = 30_000
HEAD_START = 1.0
"""On a seed's merit, if it begins its chain. It then has the least way to go upstream."""


class Seeds(NamedTuple):
    """By event, and the most promising first. Seed s is `hits[offsets[s]:offsets[s + 1]]`, by layer."""

    hits: np.ndarray
    offsets: np.ndarray


def network_seeds(straws: Straws, graphs: Graphs, scores: np.ndarray, settings: NetworkFinder) -> Seeds:
    """Chain the best edges, and cut the chains short, so that a jump to another track spoils one seed."""
    layer_id = straws.hits.layer_id.copy()
    merit = scores - SKIP_PENALTY * (layer_id[graphs.edge_index[1]] - layer_id[graphs.edge_index[0]] - 1)
    passing = np.flatnonzero(scores >= settings.threshold)
    steps = (merit * MERIT_STEPS).astype(np.int16)  # short integers sort much faster
    links = match_one_to_one(graphs.edge_index, len(graphs.nodes), passing, steps)
    sender, receiver = graphs.edge_index[0, links], graphs.edge_index[1, links]
    following, link_merit = np.full(len(straws.hits), -1), np.zeros(len(straws.hits))
    following[sender], link_merit[sender] = receiver, merit[links]
    hits, sizes, promise = _cut_chains(following, link_merit, settings.seed_hits)
    firsts = offsets_of(sizes)[:-1]
    kept = np.flatnonzero(sizes >= SHORTEST_SEED)
    order = kept[np.lexsort((-promise[kept], straws.event[hits[firsts[kept]]]))]
    return Seeds(hits[ranges(firsts[order], sizes[order])], offsets_of(sizes[order]))


def classical_seeds(straws: Straws, settings: ClassicalFinder) -> Seeds:
    """Every hit of the chosen layers is a seed; the target stands for a second point.

    In a stream it takes a pair of touching tubes, which tells the time.
    """
    hits = np.concatenate([np.flatnonzero(straws.hits.layer_id == layer) for layer in settings.layers])
    hits = hits[np.argsort(straws.event[hits], kind="stable")]
    if not straws.timed:
        return Seeds(hits, np.arange(len(hits) + 1))
    partner = pair_up(straws)[0][hits]
    pairs = np.sort(np.column_stack([hits, partner])[partner != NO_PARTNER])
    pairs = pairs[np.sort(np.unique(pairs[:, 0] * len(straws.hits) + pairs[:, 1], return_index=True)[1])]
    return Seeds(pairs.ravel(), 2 * np.arange(len(pairs) + 1))


@compiled
def _cut_chains(
    following: np.ndarray, link_merit: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the hits piece by piece, and each piece's size and merit. Links point to later hits."""
    hits, sizes, merits = np.empty_like(following), np.zeros_like(following), np.zeros(len(following))
    placed, filled, pieces = np.zeros(len(following), np.bool_), 0, 0
    goes_on = np.zeros(len(following), np.bool_)
    for first in range(len(following)):
        if placed[first]:
            continue
        merits[pieces] = 0 if goes_on[first] else HEAD_START
        hit = first
        while hit >= 0 and sizes[pieces] < size:
            hits[filled], placed[hit] = hit, True
            filled += 1
            sizes[pieces] += 1
            merits[pieces] += link_merit[hit]
            hit = following[hit]
        if hit >= 0:
            goes_on[hit] = True
        pieces += 1
    return hits, sizes[:pieces], merits[:pieces]
