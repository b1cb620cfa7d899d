"""From the tables of test vectors to the words of a graph core's streams."""

from pathlib import Path
from typing import Any

import numpy as np

from trackfpga.core.graphs.columns import offsets_of
from trackfpga.hardware.bench import STALL_PERCENT
from trackfpga.hardware.bundle.packer import BY_SENDER, SO_FAR
from trackfpga.hardware.rtl.bench import Bench, Streamed, damaged, read_vectors
from trackfpga.hardware.rtl.streams import FieldMap, score_words

__all__ = ["BY_SENDER", "SO_FAR", "read_tables", "stream_graphs", "with_overflows"]


def _sorts_by_sender(field_map: FieldMap) -> bool:
    return field_map.streams[1].fields[-1].name == BY_SENDER


def read_tables(folder: Path, field_map: FieldMap) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the graphs, nodes and edges that `write_vectors` wrote."""
    node_stream, edge_stream, _ = field_map.streams
    derived = _sorts_by_sender(field_map)
    graphs = read_vectors(folder / "graphs.csv", 3)
    nodes = read_vectors(folder / "nodes.csv", len(node_stream.fields) + 1 - derived)
    edges = read_vectors(folder / "edges.csv", len(edge_stream.fields) + 1 - derived)
    for name, table, counts in (("nodes", nodes, graphs[:, 1]), ("edges", edges, graphs[:, 2])):
        if counts.sum() != len(table) or (counts < 0).any():
            raise damaged(folder / f"{name}.csv")
    if ((edges[:, :2] < 0) | (edges[:, :2] >= np.repeat(graphs[:, 1], graphs[:, 2])[:, None])).any():
        raise damaged(folder / "edges.csv")
    return graphs, nodes, edges


def with_overflows(field_map: FieldMap, *tables: np.ndarray) -> list[np.ndarray]:
    """Put a graph with too many nodes, and one with too many edges, before the last of `read_tables`."""
    graphs = tables[0]
    nodes, edges = (
        field_map.constants[name] + 2 * stream.lanes
        for name, stream in zip(("max_nodes", "max_edges"), field_map.streams, strict=False)
    )
    lowest = graphs[:, 0].min(initial=0)
    added = [np.array([[lowest - 1, nodes, 0], [lowest - 2, 1, edges]])]
    added += [
        np.zeros((nodes + 1, tables[1].shape[1]), np.int64),
        np.zeros((edges, tables[2].shape[1]), np.int64),
    ]
    places = len(graphs[:-1]), *graphs[:-1, 1:].sum(axis=0)
    return [
        np.insert(own, place, rows, axis=0) for own, place, rows in zip(tables, places, added, strict=True)
    ]


def stream_graphs(bench: Bench, *tables: Any, stall_percent: int = STALL_PERCENT) -> Streamed:
    """Send the graphs, nodes and edges of `vector_tables`, and expect their logits."""
    graphs, nodes, edges = (np.asarray(table, np.int64) for table in tables)
    event_id, node_counts, edge_counts = graphs.T
    node_stream, edge_stream, _ = bench.field_map.streams
    first_edges = offsets_of(edge_counts)
    node_fields = [nodes[:, 2:], nodes[:, 1]]
    edge_fields = [edges[:, 2:-1], edges[:, 1], edges[:, 0]]
    if _sorts_by_sender(bench.field_map):
        senders = edges[:, 0] + np.repeat(offsets_of(node_counts)[:-1], edge_counts)
        sent = np.bincount(senders, minlength=len(nodes)).cumsum()
        node_fields.append(sent - np.repeat(first_edges[:-1], node_counts))
        edge_fields.append(np.argsort(senders, kind="stable") - np.repeat(first_edges[:-1], edge_counts))
    inputs = [
        node_stream.packets(np.column_stack(node_fields), node_counts),
        edge_stream.packets(np.column_stack(edge_fields), edge_counts),
    ]
    # Of a graph beyond the capacity, the core answers the first words, with undefined scores.
    most_nodes, most_edges = (
        -(-bench.field_map.constants[name] // stream.lanes) * stream.lanes
        for name, stream in (("max_nodes", node_stream), ("max_edges", edge_stream))
    )
    oversized = (node_counts > most_nodes) | (edge_counts > most_edges)
    answered = np.arange(len(edges)) - np.repeat(first_edges[:-1], edge_counts) < most_edges
    scores = score_words(bench.field_map, edges[answered, -1], np.minimum(edge_counts, most_edges))

    def name_of(word: int, lane: int) -> str:
        graph = scores.packet[word]
        edge = (word - scores.starts[graph]) * edge_stream.lanes + lane
        if edge >= edge_counts[graph]:
            return f"event {event_id[graph]}, padding"
        sender, receiver = nodes[offsets_of(node_counts)[graph] + edges[first_edges[graph] + edge, :2], 0]
        return f"event {event_id[graph]}, edge {edge} (hit {sender} to hit {receiver})"

    return bench.run(inputs, scores, name_of, stall_percent, undefined=oversized[scores.packet])
