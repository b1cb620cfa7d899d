"""Ready-made graphs as arrays. A graph becomes a table of nodes, each with its incoming edges."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trackfpga.core.errors import InputError
from trackfpga.core.files import read_arrays
from trackfpga.core.graphs.components import connected_components
from trackfpga.detectors.checks import MAX_FLOAT_ID

PYG_KEYS = ("x", "edge_index", "edge_attr")
SPARSE_KEYS = ("X", "Ra", "Ri_rows", "Ri_cols", "Ro_rows", "Ro_cols")
EDGE_COLUMNS = ("senders", "edge_features", "edge_width", "edge_labels")
NO_FEATURES = np.empty(0)
Require = Callable[[Any, str], None]


class Graph(NamedTuple):
    nodes: np.ndarray
    pairs: np.ndarray
    edges: np.ndarray
    """A row for each edge, perhaps of no features."""
    truth: tuple[np.ndarray, np.ndarray] | None
    """Each node's particle, and each edge's label."""


def parse_graph(arrays: dict[str, Any], source: object, npz: Path | None = None) -> Graph:
    """Check one graph's arrays. Only in an `npz` file may `edge_attr` have a column for each edge."""

    def require(good: Any, complaint: str) -> None:
        if not good:
            raise InputError(f"{source}: {complaint}. Save the graph again, or leave it out.")

    keys = SPARSE_KEYS if "edge_index" not in arrays and arrays.keys() & set(SPARSE_KEYS) else PYG_KEYS
    missing = [key for key in keys if key not in (*arrays, "edge_attr", "Ra")]
    require(not missing, f"it lacks {', '.join(missing)}")
    for key in arrays.keys() & {*keys, "y", "pid"}:
        require(arrays[key].dtype.kind in "biuf" and np.isfinite(arrays[key]).all(), f"{key} is not finite")
    if keys == PYG_KEYS:
        nodes, pairs, edges = (arrays.get(key, NO_FEATURES) for key in keys)
    else:
        nodes, edges, *ends = (arrays.get(key, NO_FEATURES) for key in keys)
        require({end.shape for end in ends} == {(ends[0].size,)}, "Ri and Ro differ in length")
        every_edge = np.arange(ends[0].size)
        require((np.sort(ends[1::2]) == every_edge).all(), "Ri_cols and Ro_cols must name each edge once")
        pairs = np.stack([rows[np.argsort(columns)] for rows, columns in (ends[2:], ends[:2])])
    pairs = pairs if pairs.size else np.empty((2, 0), int)  # an empty list gives floats
    require(pairs.dtype.kind in "iu" and pairs.ndim == len(pairs) == 2, "edges need integers of shape (2, n)")
    count = pairs.shape[1]
    edges = np.empty((count, 0)) if edges is NO_FEATURES else edges[:, None] if edges.ndim == 1 else edges
    fits = nodes.ndim == edges.ndim == 2 and count in edges.shape[: 1 + bool(npz)] and nodes.shape[1]
    require(fits, "the features' shapes are wrong")
    require(((pairs >= 0) & (pairs < len(nodes))).all(), "an edge names a node that is not there")
    if npz and keys == PYG_KEYS and len(edges) == edges.shape[1] > 1:
        edges = edges.T if _folder_keeps_edges_in_columns(npz) else edges
    elif npz and edges.shape[1] == count:
        edges = edges.T
    pairs = pairs.astype(np.int64)
    return Graph(
        nodes,
        pairs,
        edges,
        _truth(arrays, len(nodes), pairs, require) if arrays.keys() & {"y", "pid"} else None,
    )


def table_of(graph: Graph) -> pd.DataFrame:
    """Return `hit_id, feature0, feature1, ..., senders, edge_features`.

    With truth, there are also `particle_id` and `edge_labels`.
    """
    nodes, pairs, edges, truth = graph
    order = np.argsort(pairs[1], kind="stable")
    cuts = np.searchsorted(pairs[1, order], np.arange(1, len(nodes)))
    table = pd.DataFrame(nodes, dtype=np.float64).add_prefix("feature").rename_axis("hit_id").reset_index()
    table["edge_width"] = edges.shape[1]
    table["senders"] = np.split(pairs[0, order], cuts)[: len(nodes)]
    table["edge_features"] = np.split(edges[order].astype(float).ravel(), cuts * edges.shape[1])[: len(nodes)]
    if truth:
        table["particle_id"], labels = truth
        table["edge_labels"] = np.split(labels[order], cuts)[: len(nodes)]
    return table


def _folder_keeps_edges_in_columns(path: Path) -> bool:
    """PyG keeps a row for each edge, and its users often save a column. A square array shows neither."""
    for other in map(read_arrays, sorted(path.parent.glob(f"*{path.suffix}"))):
        if other.keys() >= set(PYG_KEYS) and len(set(shape := other["edge_attr"].shape)) == 2:
            return shape[-1:] == other["edge_index"].shape[-1:]
    raise InputError(
        f"{path}: edge_attr is square, so its edges may be its rows or its columns. "
        "Put it in a folder with a graph that has another number of edges."
    )


def _truth(
    arrays: dict[str, Any], nodes: int, pairs: np.ndarray, require: Require
) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's particle and each edge's label. Where one is missing, it follows from the other."""
    if "y" in arrays:
        require(arrays["y"].size == pairs.shape[1], "y needs a label for each edge")
    if "pid" in arrays:
        particles = arrays["pid"].ravel()
        require(len(particles) == nodes, "pid needs a particle for each node")
        exact = particles.dtype.kind != "f" or (np.abs(particles) <= MAX_FLOAT_ID).all()
        require(exact, "pid holds floats that have lost digits, where integers belong")
    else:
        true = pairs[:, arrays["y"].ravel() > 0]
        particles = connected_components(true, nodes)
    sender, receiver = particles[pairs]
    joined = (sender == receiver) & (sender >= 0)
    labels = arrays["y"].ravel() > 0 if "y" in arrays else joined
    require(joined[labels].all(), "y is 1 for an edge whose ends do not share a pid")
    return particles.astype(np.int64), labels
