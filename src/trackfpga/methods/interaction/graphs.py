"""The graphs of `tracklets`: edges between hits of adjacent vertical layers, within a slope cut."""

import numpy as np
import pandas as pd

from trackfpga.config import GraphRules
from trackfpga.core.compiling import compiled
from trackfpga.core.graphs.columns import Graphs, offsets_of, ranges, truth_of
from trackfpga.core.limits import require_edges
from trackfpga.detectors.panda.cells import CELLS, sort_into_cells


def build_graphs(hits: pd.DataFrame, rules: GraphRules) -> dict[int, Graphs]:
    """Return the graphs of each segment, one for every event.

    Args:
        hits: From `filter_hits`, with x and z in cm.
        rules: The segments' layers, the largest slope dx/dz of an edge, and the features.

    Example:
        >>> segments = build_graphs(trackfpga.filter_hits(hits, config.Filters()), GraphRules())
        >>> list(segments), len(segments[1])
        ([1, 2, 3], 10)
    """
    x, z = hits.x.to_numpy(np.float64), hits.z.to_numpy(np.float64)
    event_id, order, starts = sort_into_cells(hits, hits.layer.to_numpy(), x)
    columns = [np.arctan2(x, z) if name == "theta" else hits[name].to_numpy() for name in rules.features]
    features = np.stack(columns, axis=1, dtype=np.float32)
    segments = {}
    for segment, (first, last) in rules.spans.items():
        layer_starts = starts[:-1].reshape(-1, CELLS)[:, first : last + 2]
        node_counts = layer_starts[:, -1] - layer_starts[:, 0]
        rows = order[ranges(layer_starts[:, 0], node_counts)]
        node_offsets = offsets_of(node_counts)
        layer_starts = layer_starts + (node_offsets[:-1] - layer_starts[:, 0])[:, None]
        sizes = np.diff(layer_starts)
        require_edges((sizes[:, 1:] * sizes[:, :-1]).sum(axis=1), event_id)
        edge_index, edge_offsets = _pairs_within_slope(x[rows], z[rows], layer_starts, rules.max_slope)
        nodes = features.take(rows, axis=0)
        segments[segment] = Graphs(
            event_id=event_id,
            node_offsets=node_offsets,
            edge_offsets=edge_offsets,
            hit_id=hits.hit_id.to_numpy()[rows],
            particle_id=truth_of(hits, rows),
            nodes=nodes,
            edges=nodes.take(edge_index[1], axis=0) - nodes.take(edge_index[0], axis=0),
            edge_index=edge_index,
        )
    return segments


@compiled
def _pairs_within_slope(
    x: np.ndarray, z: np.ndarray, layer_starts: np.ndarray, max_slope: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the edges and each graph's first one. Row g of `layer_starts` bounds the layers of graph g."""
    counts = layer_starts[:, 1:] - layer_starts[:, :-1]
    edge_index = np.empty((2, (counts[:, 1:] * counts[:, :-1]).sum()), np.int64)
    offsets = np.zeros(len(layer_starts) + 1, np.int64)
    found = 0
    for graph, starts in enumerate(layer_starts):
        for layer in range(1, len(starts) - 1):
            for receiver in range(starts[layer], starts[layer + 1]):
                for sender in range(starts[layer - 1], starts[layer]):
                    edge_index[0, found], edge_index[1, found] = sender, receiver
                    found += abs((x[receiver] - x[sender]) / (z[receiver] - z[sender])) <= max_slope
        offsets[graph + 1] = found
    return edge_index[:, :found].copy(), offsets
