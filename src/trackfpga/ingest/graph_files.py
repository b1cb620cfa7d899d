"""Read ready-made graphs from npz files. A graph becomes a table of nodes, each with its incoming edges."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from trackfpga.errors import InputError
from trackfpga.files import read_arrays

PYG_KEYS = ("x", "edge_index", "edge_attr")
SPARSE_KEYS = ("X", "Ra", "Ri_rows", "Ri_cols", "Ro_rows", "Ro_cols")


def read_graph_file(path: Path) -> pd.DataFrame:
    """Return `hit_id, feature0, feature1, ..., senders, edge_features`, and with truth `particle_id`."""
    arrays = read_arrays(path)

    def require(good: Any, complaint: str) -> None:
        if not good:
            raise InputError(f"{path}: {complaint}. Save the graph again.")

    keys = PYG_KEYS if "edge_index" in arrays else SPARSE_KEYS
    require(arrays.keys() >= set(keys), f"it has neither {', '.join(PYG_KEYS)} nor {', '.join(SPARSE_KEYS)}")
    for key in arrays.keys() & {*keys, "y", "pid"}:
        require(arrays[key].dtype.kind in "biuf" and np.isfinite(arrays[key]).all(), f"{key} is not finite")
    if keys == PYG_KEYS:
        nodes, pairs, edges = (arrays[key] for key in keys)
    else:
        nodes, edges, *ends = (arrays[key] for key in keys)
        require({end.shape for end in ends} == {(ends[0].size,)}, "Ri and Ro differ in length")
        pairs = np.stack([rows[np.argsort(columns)] for rows, columns in (ends[2:], ends[:2])])
    require(pairs.dtype.kind in "iu" and pairs.ndim == len(pairs) == 2, "edges need integers of shape (2, n)")
    require(nodes.ndim == edges.ndim == 2 and pairs.shape[1] in edges.shape, "the features' shapes are wrong")
    require(((pairs >= 0) & (pairs < len(nodes))).all(), "an edge names a node that is not there")
    # Both formats keep a column for each edge, and PyG itself a row.
    pairs, edges = pairs.astype(np.int64), edges.T if edges.shape[1] == pairs.shape[1] else edges
    order = np.argsort(pairs[1], kind="stable")
    cuts = np.searchsorted(pairs[1, order], np.arange(1, len(nodes)))
    table = pd.DataFrame(nodes, dtype=np.float64).add_prefix("feature").rename_axis("hit_id").reset_index()
    table["edge_width"] = edges.shape[1]
    table["senders"] = np.split(pairs[0, order], cuts)[: len(nodes)]
    table["edge_features"] = np.split(edges[order].astype(float).ravel(), cuts * edges.shape[1])[: len(nodes)]
    if "y" in arrays:
        require(arrays["y"].shape == (pairs.shape[1],), "y needs a label for each edge")
    if "pid" in arrays:
        require(arrays["pid"].shape == (len(nodes),), "pid needs a particle for each node")
        table["particle_id"] = arrays["pid"].astype(np.int64)
    elif "y" in arrays:
        true = pairs[:, arrays["y"] > 0]
        links = coo_array((np.ones(true.shape[1]), tuple(true)), shape=(len(nodes), len(nodes)))
        table["particle_id"] = connected_components(links, directed=False)[1].astype(np.int64)
    if "y" in arrays:
        sender, receiver = table.particle_id.to_numpy()[pairs]
        agree = ((sender == receiver) & (sender >= 0)) == (arrays["y"] > 0)
        require(agree.all(), "y must be 1 just where both ends have one pid, with -1 as the pid of noise")
    return table
