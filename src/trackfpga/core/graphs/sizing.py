"""Fixed-size graphs for firmware: the size rule, and truncation."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from trackfpga.core.graphs.columns import Graphs, offsets_of


class Capacity(NamedTuple):
    """The largest graph that a core holds."""

    nodes: int
    edges: int


class Truncated(NamedTuple):
    graphs: Graphs
    kept_edges: np.ndarray
    """Whether each edge of the original graphs is still there."""
    lost: dict[str, int]
    """How many `graphs` were cut, and how many `hits` and `edges` that cost."""


def size_rule(segments: Iterable[Graphs], share: float = 0.95) -> Capacity:
    """Return the fewest nodes, and the fewest edges, that each hold `share` of all the graphs."""
    sizes = np.concatenate([np.stack([graphs.node_counts, graphs.edge_counts], 1) for graphs in segments])
    nodes, edges = np.quantile(sizes, share, axis=0, method="inverted_cdf")
    return Capacity(max(int(nodes), 2), max(int(edges), 1))


def truncate(graphs: Graphs, capacity: Capacity) -> Truncated:
    """Keep each graph's first nodes, and the first edges between them: the downstream end goes."""
    kept_nodes = graphs.node_place < capacity.nodes
    kept_edges = kept_nodes[graphs.edge_index].all(axis=0)
    before = offsets_of(kept_edges)
    kept_edges &= before[:-1] - before[graphs.edge_offsets[graphs.edge_graph]] < capacity.edges
    new_node = offsets_of(kept_nodes)
    cut = replace(
        graphs,
        node_offsets=new_node[graphs.node_offsets],
        edge_offsets=offsets_of(kept_edges)[graphs.edge_offsets],
        hit_id=graphs.hit_id[kept_nodes],
        particle_id=graphs.particle_id[kept_nodes],
        nodes=graphs.nodes[kept_nodes],
        edges=graphs.edges[kept_edges],
        edge_index=new_node[graphs.edge_index[:, kept_edges]],
    )
    lost = {
        "graphs": int(((graphs.node_counts > capacity.nodes) | (graphs.edge_counts > capacity.edges)).sum()),
        "hits": int((~kept_nodes).sum()),
        "edges": int((~kept_edges).sum()),
    }
    return Truncated(cut, kept_edges, lost)
