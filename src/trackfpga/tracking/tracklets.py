"""Tracklets: the connected components of the chosen edges."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from trackfpga.graphs.columns import Graphs, offsets_of


def find_tracklets(
    graphs: Graphs, scores: np.ndarray, *, threshold: float, method: str = "matching", min_hits: int = 3
) -> np.ndarray:
    """Return each node's tracklet, numbered from 0 within its graph, or -1 for none.

    An edge passes if its score is at least `threshold`; NaN, for no score, never passes.
    """
    chosen = np.flatnonzero(scores >= threshold)
    if method == "matching":
        chosen = _match_one_to_one(graphs.edge_index, chosen[np.argsort(-scores[chosen], kind="stable")])
    size = len(graphs.nodes)
    links = coo_array((np.ones(len(chosen), bool), tuple(graphs.edge_index[:, chosen])), shape=(size, size))
    _, component = connected_components(links, directed=False)
    # Components are numbered in the order of their first nodes, so each graph's are consecutive.
    long_enough = np.bincount(component) >= min_hits
    number = offsets_of(long_enough)
    first_of_graph = component[graphs.node_offsets[graphs.node_graph]]
    return np.where(long_enough[component], number[component] - number[first_of_graph], -1)


def _match_one_to_one(edge_index: np.ndarray, ranked: np.ndarray) -> np.ndarray:
    """Take edges best first, unless the sender already sends or the receiver already receives.

    Each round takes every edge that leads at both of its ends, which equals taking them one by one.
    """
    taken = [ranked[:0]]
    while len(ranked):
        sender, receiver = edge_index[:, ranked]
        best_sent, best_received = (np.unique(end, return_index=True)[1] for end in (sender, receiver))
        leading = np.intersect1d(best_sent, best_received)
        taken.append(ranked[leading])
        ranked = ranked[~np.isin(sender, sender[leading]) & ~np.isin(receiver, receiver[leading])]
    return np.concatenate(taken)
