"""What `hls` and `rtl` share for an interaction network: its vectors, and scoring through the bench."""

import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd

from trackfpga.core.graphs import Graphs, truncate
from trackfpga.core.tools import side_by_side
from trackfpga.hardware import hls, rtl
from trackfpga.hardware.bench import run_graphs
from trackfpga.hardware.core import cores_of
from trackfpga.methods.interaction.vectors import corner_graphs, encoded, random_graphs, write_vectors
from trackfpga.nn.model import Model


@dataclass(frozen=True)
class GraphCores:
    name: str
    backend: ModuleType

    def write(self, model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
        cores, graphs = cores_of(model), None if hits is None else model.graphs(hits)
        self.backend.write(list(cores.values()), folder)
        for number, core in cores.items():
            most = core.hardware.test_graphs
            if graphs is None:
                usual = random_graphs(core.fixed, [core.timed_graph] * most)
            else:
                usual = encoded(core.fixed, truncate(graphs[number].head(most), core.capacity).graphs)
            vectors = Graphs.concatenate([usual, corner_graphs(core.fixed, core.capacity)])
            write_vectors(core.fixed, vectors, self.backend.vectors_folder(folder, core.name))

    def check(self, folder: Path, core: str, simulator: str) -> int:
        return self.backend.check(folder, core, simulator)

    def logits(self, model: Model, graphs: Mapping[int, Graphs]) -> dict[int, np.ndarray]:
        """Return the integer logits that the compiled sources give `graphs`, which must fit the capacity."""
        cores = cores_of(model)
        with tempfile.TemporaryDirectory(prefix="trackfpga-") as folder:
            self.backend.write(list(cores.values()), Path(folder))

            def logits(number: int) -> np.ndarray:
                core = cores[number]
                if not len(graphs[number].edges):
                    return np.empty(0, np.int64)
                program = self.backend.build(Path(folder), core.name, core.hardware.simulator)
                label = f"{self.name}, {core.name}"
                return run_graphs(program, core.fixed, encoded(core.fixed, graphs[number]), label).logits

            return dict(zip(cores, side_by_side(logits, cores, f"running {self.name}"), strict=True))


HLS, RTL = GraphCores("hls", hls), GraphCores("rtl", rtl)
