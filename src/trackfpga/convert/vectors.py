"""Test vectors: graphs in integers, with the logits that `FixedModel` gives them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.graphs import Capacity, Graphs
from trackfpga.graphs.columns import offsets_of
from trackfpga.quantize import FixedModel, Format

VECTORS_HEADER = Path(__file__).with_name("vectors.h")


def encoded(fixed: FixedModel, graphs: Graphs) -> Graphs:
    """Return `graphs` with the integer features that the firmware takes."""
    nodes, edges = fixed.encode(graphs)
    return replace(graphs, nodes=nodes, edges=edges)


def random_graphs(fixed: FixedModel, sizes: list[Capacity], seed: int = 0, *, star: bool = False) -> Graphs:
    """Return integer graphs of the given sizes, with features from the whole range and events -1, -2, ...

    In a `star`, every edge is the same and ends at the last node, which gives the largest possible sum.
    """
    rng = np.random.default_rng(seed)
    node_counts, edge_counts = np.array(sizes).T
    node_offsets = offsets_of(node_counts)
    graph = np.repeat(np.arange(len(sizes)), edge_counts)

    def features(number: Format, rows: int, columns: int) -> np.ndarray:
        # Drawing from twice the range puts half of the values at its ends.
        return np.clip(
            rng.integers(2 * number.low, 2 * number.high + 1, (rows, columns)), number.low, number.high
        )

    sender, receiver = rng.integers(node_offsets[graph], node_offsets[graph + 1], (2, len(graph)))
    edges = features(fixed.edges, len(graph), len(fixed.scaling.edge_unit))
    if star:
        sender, receiver = node_offsets[graph], node_offsets[graph + 1] - 1
        edges = features(fixed.edges, len(sizes), edges.shape[1])[graph]
    return Graphs(
        event_id=-1 - np.arange(len(sizes)),
        node_offsets=node_offsets,
        edge_offsets=offsets_of(edge_counts),
        hit_id=np.arange(node_offsets[-1]),
        particle_id=np.full(node_offsets[-1], -1),
        nodes=features(fixed.nodes, node_offsets[-1], len(fixed.scaling.node_unit)),
        edges=edges,
        edge_index=np.stack([sender, np.sort(receiver)]),
    )


def corner_graphs(fixed: FixedModel, capacity: Capacity) -> Graphs:
    """Return the graphs that events rarely give: empty, edgeless, full, and with one node of full degree."""
    sizes = [Capacity(0, 0), Capacity(1, 0), capacity, Capacity(2, 1), Capacity(capacity.nodes, 0), capacity]
    graphs = Graphs.concatenate(
        [random_graphs(fixed, sizes), random_graphs(fixed, [capacity] * 4, star=True)]
    )
    return replace(graphs, event_id=-1 - np.arange(len(graphs)))


def write_vectors(fixed: FixedModel, graphs: Graphs, folder: Path) -> None:
    """Write integer `graphs` as the three tables that `vectors.h` reads."""

    def numbered(features: np.ndarray) -> dict[str, np.ndarray]:
        return {f"feature{place}": column for place, column in enumerate(features.T)}

    sender, receiver = graphs.local_edge_index
    arrived = np.bincount(graphs.edge_index[1], minlength=len(graphs.nodes)).cumsum()
    edges_so_far = arrived - graphs.edge_offsets[graphs.node_graph]
    logits = fixed.run(graphs.nodes, graphs.edge_index, graphs.edges)
    tables = {
        "graphs": {"event_id": graphs.event_id, "nodes": graphs.node_counts, "edges": graphs.edge_counts},
        "nodes": {"hit_id": graphs.hit_id, "edges_so_far": edges_so_far, **numbered(graphs.nodes)},
        "edges": {"sender": sender, "receiver": receiver, **numbered(graphs.edges), "logit": logits},
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(folder / f"{name}.csv", index=False)
