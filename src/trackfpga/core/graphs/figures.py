"""How well graphs hold the truth, before any network has seen them."""

import pandas as pd

from trackfpga.core.graphs.columns import Graphs
from trackfpga.core.keys import PARTICLE
from trackfpga.core.ratios import ratio


def graph_figures(graphs: Graphs, efficiency: float) -> dict[str, float]:
    true_edges = int(graphs.labels.sum())
    return {
        "graphs": len(graphs),
        "nodes": len(graphs.nodes),
        "edges": len(graphs.edges),
        "true_edges": true_edges,
        "purity": ratio(true_edges, len(graphs.edges)),
        "efficiency": efficiency,
    }


def pair_efficiency(hits: pd.DataFrame, graphs: Graphs, span: tuple[int, int], max_skip: int = 0) -> float:
    """Return true edges over the pairs of one particle's hits in layers of `span` that an edge may join."""
    own = hits[hits.layer.between(*span) & (hits.particle_id >= 0)]
    counts = own.groupby([*PARTICLE, "layer"]).size().rename("hits").reset_index()
    later = pd.concat([counts.assign(layer=counts.layer - 1 - skip) for skip in range(max_skip + 1)])
    pairs = counts.merge(later, on=[*PARTICLE, "layer"])
    return ratio(graphs.labels.sum(), (pairs.hits_x * pairs.hits_y).sum())


def step_efficiency(crossings: pd.DataFrame, graphs: Graphs) -> float:
    """Return the share of the particles' steps, from a layer to the next that saw them, that are edges.

    For triplets it counts double steps. A step over layers that no edge may skip counts as lost.
    `crossings` has `event_id, hit_id, particle_id, layer`, and `along`, which grows along a track.
    """
    entered = crossings.groupby([*PARTICLE, "layer"]).along.transform("min")
    steps = crossings[[*PARTICLE, "hit_id"]].assign(
        step=entered.groupby([crossings[name] for name in PARTICLE]).rank(method="dense")
    )
    found = graphs.edge_hits()[graphs.labels]
    ends = found.columns[1:]
    for place, end in enumerate(ends):
        found = found.merge(steps.rename(columns={"hit_id": end}).assign(step=steps.step - place))
    wanted = (steps.groupby(PARTICLE).step.max() - len(ends) + 1).clip(lower=0).sum()
    return ratio(len(found.drop_duplicates([*PARTICLE, "step"])), wanted)
