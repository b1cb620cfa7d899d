"""Tracklets as the trigger makes them: each hit in turn takes its best free edge upstream."""

from typing import NamedTuple

import numpy as np

from trackfpga.core.compiling import compiled
from trackfpga.core.graphs import Graphs


class Links(NamedTuple):
    link: np.ndarray
    """The edge that each node takes, or -1."""
    heads: list[np.ndarray]
    """For each segment, the first node of each node's tracklet; -1 outside it, and for a lone hit."""


def link_tracklets(
    graphs: Graphs, merit: np.ndarray, least: float, segments: tuple[tuple[int, int], ...]
) -> Links:
    """Edges below `least` are never taken. Of equal edges, the first is.

    An edge gives way to the next hit's edge to the same sender, if that is the next hit's best and is better.
    Rivals are nearly always neighbours, so this does as well as taking all edges best first.
    """
    link = _take_in_order(graphs.edge_index, merit.astype(np.float64), float(least), len(graphs.nodes))
    layer = graphs.nodes[:, 0]
    nodes = np.arange(len(link))
    before = np.where(link >= 0, np.append(graphs.edge_index[0], 0)[link], nodes)
    heads = []
    for first, last in segments:
        inside = (layer >= first) & (layer <= last)
        head = np.where(inside & (layer > first), before, nodes)
        for _ in range((last - first).bit_length()):
            head = head[head]
        heads.append(np.where(np.bincount(head, minlength=len(head))[head] > 1, head, -1))
    return Links(link, heads)


@compiled
def _take_in_order(edge_index: np.ndarray, merit: np.ndarray, least: float, nodes: int) -> np.ndarray:
    senders, receivers = edge_index[0], edge_index[1]
    best = np.full(nodes + 1, -1)
    link = np.full(nodes, -1)
    taken = np.zeros(nodes, np.bool_)
    for edge, receiver in enumerate(receivers):
        if best[receiver] < 0 or merit[edge] > merit[best[receiver]]:
            best[receiver] = edge
    for edge, receiver in enumerate(receivers):
        rival = best[receiver + 1]
        chosen = link[receiver]
        gives_way = rival >= 0 and senders[rival] == senders[edge] and merit[rival] > merit[edge]
        free = merit[edge] >= least and not taken[senders[edge]] and not gives_way
        if free and (chosen < 0 or merit[edge] > merit[chosen]):
            link[receiver] = edge
        if link[receiver] >= 0 and (edge + 1 == len(merit) or receivers[edge + 1] != receiver):
            taken[senders[link[receiver]]] = True
    return link
