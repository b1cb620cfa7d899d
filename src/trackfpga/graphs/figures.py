"""How well graphs hold the truth, before any network has seen them."""

import pandas as pd

from trackfpga.graphs.columns import Graphs
from trackfpga.ratios import ratio


def graph_figures(
    hits: pd.DataFrame, graphs: Graphs, span: tuple[int, int], max_skip: int = 0
) -> dict[str, float]:
    """Count a segment's graphs, built from `hits` over the layers of `span`.

    Purity is true edges over edges. Efficiency is true edges over the pairs of one particle's hits in layers
    that an edge may join, which is what the cuts started from.
    """
    own = hits[hits.layer.between(*span) & (hits.particle_id >= 0)]
    counts = own.groupby(["event_id", "particle_id", "layer"]).size().rename("hits").reset_index()
    later = pd.concat([counts.assign(layer=counts.layer - 1 - skip) for skip in range(max_skip + 1)])
    pairs = counts.merge(later, on=["event_id", "particle_id", "layer"])
    true_edges = int(graphs.labels.sum())
    return {
        "nodes": len(graphs.nodes),
        "edges": len(graphs.edges),
        "true_edges": true_edges,
        "purity": ratio(true_edges, len(graphs.edges)),
        "efficiency": ratio(true_edges, (pairs.hits_x * pairs.hits_y).sum()),
    }
