"""PyG's graphs: in memory, or in a file of `torch.save`, of which no pickle is run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from trackfpga.core import limits
from trackfpga.core.errors import UNLOADABLE, InputError
from trackfpga.core.graphs import Graphs
from trackfpga.core.graphs.columns import offsets_of
from trackfpga.detectors.graph_files.reader import parse_graph

KEYS = ("x", "edge_index", "edge_attr", "y", "pid")


def single_graphs(graphs: Any) -> Iterator[Any]:
    """Yield each graph of one `Data`, a batch, a list, a dataset or a loader."""
    if hasattr(graphs, "to_data_list") and hasattr(graphs, "ptr"):
        yield from graphs.to_data_list()
    elif hasattr(graphs, "stores") or isinstance(graphs, str | Mapping) or not isinstance(graphs, Iterable):
        yield graphs  # a `Data` would iterate over its attributes
    else:
        for own in graphs:
            yield from single_graphs(own)


def arrays_of(graph: Any) -> dict[str, np.ndarray]:
    """Features become a row for each node or edge. A `y` of the nodes or of the whole graph is no label."""
    given: dict[str, Any] = {key: getattr(graph, key, None) for key in KEYS}
    arrays = {key: own.detach().cpu().numpy() for key, own in given.items() if hasattr(own, "detach")}
    arrays |= {
        key: arrays[key][:, None] for key in ("x", "edge_attr") if key in arrays and arrays[key].ndim == 1
    }
    if {"y", "edge_index"} <= arrays.keys() and 2 * arrays["y"].size != arrays["edge_index"].size:
        del arrays["y"]
    return arrays


def graphs_of_pyg(given: Sequence[Any]) -> Graphs:
    """Graphs with no edge are left out: their empty arrays have all sorts of shapes."""
    parts: list[Graphs] = []
    widths = set()
    for number, one in enumerate(given):
        graph = parse_graph(arrays_of(one), f"Graph {number}")
        if not graph.pairs.size:
            continue
        widths.add((graph.nodes.shape[1], graph.edges.shape[1]))
        if len(widths) > 1:
            raise InputError(f"Graph {number} has other numbers of features. Give graphs of one kind.")
        order = np.argsort(graph.pairs[1], kind="stable")
        parts.append(
            Graphs(
                event_id=np.array([number]),
                node_offsets=offsets_of(np.array([len(graph.nodes)])),
                edge_offsets=offsets_of(np.array([len(order)])),
                hit_id=np.arange(len(graph.nodes)),
                particle_id=np.full(len(graph.nodes), -1),
                nodes=graph.nodes.astype(np.float32),
                edges=graph.edges[order].astype(np.float32),
                edge_index=graph.pairs[:, order],
                edge_truth=None if graph.truth is None else graph.truth[1][order],
            )
        )
    if not parts:
        raise InputError("There are no graphs with edges. Give some PyG `Data`, with `x` and `edge_index`.")
    return Graphs.concatenate(parts)


def read_pyg(path: Path) -> list[dict[str, np.ndarray]]:
    """Read one `Data`, a list of them, or the processed file of an `InMemoryDataset`."""
    import torch  # slow to import
    from torch_geometric.data import Data
    from torch_geometric.data.data import DataEdgeAttr, DataTensorAttr
    from torch_geometric.data.separate import separate
    from torch_geometric.data.storage import GlobalStorage

    if path.stat().st_size > limits.TABLE_BYTES:
        raise limits.too_large(limits.TABLE_BYTES, path, "a dataset")
    try:
        with torch.serialization.safe_globals([Data, DataEdgeAttr, DataTensorAttr, GlobalStorage]):
            content = torch.load(path, weights_only=True, map_location="cpu")
        if isinstance(content, tuple) and len(content) > 1 and not isinstance(content[1], Data):
            whole, slices = content[:2]
            whole = Data.from_dict(whole) if isinstance(whole, dict) else whole
            count = len(slices["x"]) - 1 if slices else 0
            content = [
                separate(Data, whole, place, slices, decrement=False) for place in range(count)
            ] or whole
        graphs = content if isinstance(content, list | tuple) else [content]
        return [arrays_of(Data.from_dict(own) if isinstance(own, dict) else own) for own in graphs]
    except UNLOADABLE as error:
        raise InputError(
            f"{path} holds no plain PyG `Data`. "
            "Save a list of them, with tensors alone: `torch.save(graphs, path)`."
        ) from error
