"""The thesis's graphs: edges between hits of adjacent vertical layers, within a slope cut."""

import numpy as np
import pandas as pd

from trackfpga.config import GraphRules
from trackfpga.graphs.columns import Graphs, offsets_of, ranges
from trackfpga.ratios import ratio


def build_graphs(hits: pd.DataFrame, rules: GraphRules) -> dict[int, Graphs]:
    """Return the graphs of each segment, one for every event of the filtered `hits`.

    Nodes are ordered by what was measured, so that neither row order nor hit ids shape a graph.
    """
    hits = hits.sort_values(["event_id", "layer", "x", "iso", "y"])
    hits = hits.assign(theta=np.arctan2(hits.x, hits.z))
    events = hits.event_id.unique()
    return {
        segment: _build_segment(hits[hits.layer.between(first, last)], events, rules)
        for segment, (first, last) in rules.spans.items()
    }


def _build_segment(hits: pd.DataFrame, events: np.ndarray, rules: GraphRules) -> Graphs:
    graph = np.searchsorted(events, hits.event_id)
    sender, receiver = _adjacent_pairs(graph, hits.layer.to_numpy())
    x, z = hits.x.to_numpy(np.float64), hits.z.to_numpy(np.float64)
    within = np.abs((x[receiver] - x[sender]) / (z[receiver] - z[sender])) <= rules.max_slope
    sender, receiver = sender[within], receiver[within]
    nodes = np.ascontiguousarray(hits[list(rules.features)], np.float32)
    return Graphs(
        event_id=events,
        node_offsets=offsets_of(np.bincount(graph, minlength=len(events))),
        edge_offsets=offsets_of(np.bincount(graph[receiver], minlength=len(events))),
        hit_id=hits.hit_id.to_numpy(),
        particle_id=hits.particle_id.to_numpy() if "particle_id" in hits else np.full(len(hits), -1),
        nodes=nodes,
        edges=nodes[receiver] - nodes[sender],
        edge_index=np.stack([sender, receiver]),
    )


def _adjacent_pairs(graph: np.ndarray, layer: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pair each hit with all hits of the layer before it. Both arrays ascend, graph first."""
    cell = graph * (int(layer.max(initial=0)) + 1) + layer  # no layer 0, so graphs never touch
    counts = np.bincount(cell)
    upstream = counts[cell - 1]
    return ranges(offsets_of(counts)[cell - 1], upstream), np.repeat(np.arange(len(cell)), upstream)


def graph_figures(hits: pd.DataFrame, graphs: Graphs, span: tuple[int, int]) -> dict[str, float]:
    """Count a segment's graphs, built from `hits` over the layers of `span`.

    Purity is true edges over edges. Efficiency is true edges over the pairs of one particle's hits in
    adjacent layers, which is what the slope cut started from.
    """
    own = hits[hits.layer.between(*span) & (hits.particle_id >= 0)]
    counts = own.groupby(["event_id", "particle_id", "layer"]).size().rename("hits").reset_index()
    pairs = counts.merge(counts.assign(layer=counts.layer - 1), on=["event_id", "particle_id", "layer"])
    true_edges = int(graphs.labels.sum())
    return {
        "nodes": len(graphs.nodes),
        "edges": len(graphs.edges),
        "true_edges": true_edges,
        "purity": ratio(true_edges, len(graphs.edges)),
        "efficiency": ratio(true_edges, (pairs.hits_x * pairs.hits_y).sum()),
    }
