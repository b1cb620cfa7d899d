"""Tracklets: the connected components of the chosen edges."""

import numpy as np

from trackfpga.core.compiling import compiled
from trackfpga.core.graphs.columns import Graphs, offsets_of
from trackfpga.core.graphs.components import connected_components


def find_tracklets(
    graphs: Graphs, scores: np.ndarray, *, threshold: float, method: str = "matching", min_hits: int = 3
) -> np.ndarray:
    """Return each node's tracklet, numbered from 0 within its graph, or -1 for none.

    Args:
        graphs: Those that were scored.
        scores: Shape (edges,), from 0 to 1. NaN, for no score, never passes.
        threshold: The lowest score that passes.
        method: `components` joins all passing edges; `matching` keeps one to and one from each hit.
        min_hits: The fewest on a tracklet.

    Example:
        >>> tracklet = find_tracklets(graphs, graphs.labels * 1.0, threshold=0.5)
        >>> len(set(graphs.particle_id[(graphs.node_graph == 0) & (tracklet == 0)]))
        1
    """
    component = components(graphs.edge_index, scores, len(graphs.nodes), threshold, method)
    # Components are numbered in the order of their first nodes, so each graph's are consecutive.
    long_enough = np.bincount(component) >= min_hits
    number = offsets_of(long_enough)
    first_of_graph = component[graphs.node_offsets[graphs.node_graph]]
    return np.where(long_enough[component], number[component] - number[first_of_graph], -1)


def components(
    edge_index: np.ndarray, scores: np.ndarray, nodes: int, threshold: float, method: str
) -> np.ndarray:
    """Return each node's component, by the rules of `find_tracklets`."""
    chosen = np.flatnonzero(scores >= threshold)
    if method == "matching":
        chosen = match_one_to_one(edge_index, nodes, chosen, scores)
    return connected_components(edge_index[:, chosen], nodes)


def match_one_to_one(edge_index: np.ndarray, nodes: int, edges: np.ndarray, merit: np.ndarray) -> np.ndarray:
    """Take `edges` best first, unless the sender already sends or the receiver already receives."""
    ranked = edges[np.argsort(-merit[edges], kind="stable")]
    return _take_in_turn(np.ascontiguousarray(edge_index), ranked, nodes)


@compiled
def _take_in_turn(edge_index: np.ndarray, ranked: np.ndarray, nodes: int) -> np.ndarray:
    sends = np.zeros(nodes, np.bool_)
    receives = np.zeros(nodes, np.bool_)
    taken = np.zeros(len(ranked), np.bool_)
    for place, edge in enumerate(ranked):
        sender, receiver = edge_index[0, edge], edge_index[1, edge]
        if not (sends[sender] or receives[receiver]):
            taken[place] = sends[sender] = receives[receiver] = True
    return ranked[taken]
