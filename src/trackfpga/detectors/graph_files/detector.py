"""Graphs that were built elsewhere, for any detector. Each graph counts as one event."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.config import Design
from trackfpga.core.errors import InputError
from trackfpga.core.files import has_ending, read_arrays
from trackfpga.core.graphs import Graphs
from trackfpga.detectors.detector import Chunk, Detector
from trackfpga.detectors.graph_files.pyg import read_pyg
from trackfpga.detectors.graph_files.reader import Graph, parse_graph, table_of

TRANSFORMS = ("pre_filter", "pre_transform")


class GraphFiles(Detector):
    name = "graph-files"
    columns = ("senders", "edge_features", "edge_width")
    truth_remedy = "Save the graphs with `y` or `pid`."
    file_kind = "graphs"
    has_fit = False

    @property
    def layouts(self) -> list[tuple[str, ...]]:
        return []

    def graphs(self, hits: pd.DataFrame, design: Design) -> dict[int, Graphs]:
        nodes = self.measured(hits).to_numpy()
        if hits.edge_width.nunique() > 1 or np.isnan(nodes).any():
            raise InputError("The graph files differ in their numbers of features. Give files of one kind.")
        receiver = np.repeat(np.arange(len(hits)), hits.senders.map(len))
        wanted = [hits.event_id.to_numpy()[receiver], np.concatenate(hits.senders.tolist())]
        sender = pd.MultiIndex.from_frame(hits[["event_id", "hit_id"]]).get_indexer(
            pd.MultiIndex.from_arrays(wanted)
        )
        edges = np.concatenate(hits.edge_features.tolist()).reshape(len(sender), hits.edge_width.iloc[0])
        pairs = np.stack([sender, receiver])
        if not self.has_truth(hits):
            return {0: Graphs.from_pairs(hits, pairs, nodes, edges)}
        # As one more feature, each label follows its edge through the sorting.
        labelled = np.column_stack([edges, np.concatenate(hits.edge_labels.tolist())])
        graphs = Graphs.from_pairs(hits, pairs, nodes, labelled)
        return {0: replace(graphs, edges=graphs.edges[:, :-1].copy(), edge_truth=graphs.edges[:, -1] > 0)}

    def checked(self, hits: pd.DataFrame) -> pd.DataFrame:
        if missing := [name for name in ("event_id", "hit_id", *self.columns) if name not in hits]:
            raise InputError(f"The hits have no column {missing[0]}. Read graph files with `read_hits`.")
        return hits

    def measured(self, hits: pd.DataFrame) -> pd.DataFrame:
        return hits.filter(regex=r"^feature\d+$")

    def owns(self, path: Path) -> bool:
        return has_ending(path, ".npz", ".pt")

    def passes_over(self, path: Path) -> bool:
        """Beside npz graphs, a .pt file is a checkpoint. A dataset keeps its transforms in two more."""
        if has_ending(path, ".pt") and (path.stem in TRANSFORMS or any(path.parent.glob("*.npz"))):
            return True
        return self.owns(path) and "weights" in path.name.lower()

    def read(self, path: Path) -> Iterator[Chunk]:
        if has_ending(path, ".npz"):
            graphs: Iterable[Graph] = [parse_graph(read_arrays(path), path, path)]
        else:
            graphs = (
                parse_graph(own, f"{path}, graph {number}") for number, own in enumerate(read_pyg(path))
            )
        for number, hits in enumerate(map(table_of, graphs)):
            hits.insert(0, "event_id", number)
            yield [number], hits
