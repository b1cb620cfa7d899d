"""Test vectors: graphs in integers, with the logits that the fixed-point model gives them."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.core.graphs import Capacity, Graphs
from trackfpga.core.graphs.columns import offsets_of
from trackfpga.hardware.bench import Outcome, run_bench
from trackfpga.hardware.vectors import extreme_features
from trackfpga.methods.interaction.fixed import FixedProgram


def encoded(fixed: FixedProgram, graphs: Graphs) -> Graphs:
    """Return `graphs` with the integer features that the firmware takes."""
    nodes, edges = fixed.encode(graphs)
    return replace(graphs, nodes=nodes, edges=edges)


def random_structure(sizes: list[Capacity], rng: np.random.Generator) -> Graphs:
    """Return graphs of the given sizes with random edges, no features, and events -1, -2, ..."""
    node_counts, edge_counts = np.array(sizes).T
    node_offsets = offsets_of(node_counts)
    graph = np.repeat(np.arange(len(sizes)), edge_counts)
    sender, receiver = rng.integers(node_offsets[graph], node_offsets[graph + 1], (2, len(graph)))
    return Graphs(
        event_id=-1 - np.arange(len(sizes)),
        node_offsets=node_offsets,
        edge_offsets=offsets_of(edge_counts),
        hit_id=np.arange(node_offsets[-1]),
        particle_id=np.full(node_offsets[-1], -1),
        nodes=np.empty((node_offsets[-1], 0)),
        edges=np.empty((len(graph), 0)),
        edge_index=np.stack([sender, np.sort(receiver)]),
    )


def random_graphs(fixed: FixedProgram, sizes: list[Capacity], seed: int = 0, *, star: bool = False) -> Graphs:
    """Return integer graphs of the given sizes, with features from the whole range.

    In a `star`, every edge is the same and ends at the last node, which gives the largest possible sum.
    """
    rng = np.random.default_rng(seed)
    graphs = random_structure(sizes, rng)
    edges = extreme_features(fixed.edges, len(graphs.edges), fixed.program.edge_features, rng)
    graph = graphs.edge_graph
    if star:
        ends = np.stack([graphs.node_offsets[graph], graphs.node_offsets[graph + 1] - 1])
        graphs = replace(graphs, edge_index=ends)
        edges = edges[graphs.edge_offsets[graph]]
    nodes = extreme_features(fixed.nodes, len(graphs.nodes), fixed.program.node_features, rng)
    return replace(graphs, nodes=nodes, edges=edges)


def corner_graphs(fixed: FixedProgram, capacity: Capacity) -> Graphs:
    """Return the graphs that events rarely give: empty, edgeless, full, and with one node of full degree."""
    sizes = [Capacity(0, 0), Capacity(1, 0), capacity, Capacity(2, 1), Capacity(capacity.nodes, 0), capacity]
    graphs = Graphs.concatenate(
        [random_graphs(fixed, sizes), random_graphs(fixed, [capacity] * 4, star=True)]
    )
    return replace(graphs, event_id=-1 - np.arange(len(graphs)))


def vector_tables(fixed: FixedProgram, graphs: Graphs) -> dict[str, pd.DataFrame]:
    """Return integer `graphs` as the three tables that the benches read."""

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
    return {name: pd.DataFrame(columns) for name, columns in tables.items()}


def write_vectors(fixed: FixedProgram, graphs: Graphs, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in vector_tables(fixed, graphs).items():
        table.to_csv(folder / f"{name}.csv", index=False)


def run_graphs(program: Path, fixed: FixedProgram, graphs: Graphs, label: str) -> Outcome:
    """Run integer `graphs` through a C++ bench, against what `fixed` makes of them."""
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as vectors:
        write_vectors(fixed, graphs, Path(vectors))
        return run_bench(program, Path(vectors), label)
