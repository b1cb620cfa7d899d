"""A core that scores rows of features, in HLS and in Verilog."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from trackfpga.core.templating import render
from trackfpga.hardware import hls
from trackfpga.hardware.core import Core, require_circuit_size
from trackfpga.hardware.cost_model import estimated, memory_luts
from trackfpga.hardware.cycles import STREAMED_ITEMS, initiation_interval, timeline
from trackfpga.hardware.hls.interface import unmet_by_arrays
from trackfpga.hardware.rtl.bench import Bench, Streamed, read_vectors
from trackfpga.hardware.rtl.project import read_field_map, vectors_folder, write_cores
from trackfpga.hardware.rtl.simulation import build
from trackfpga.hardware.rtl.streams import FieldMap
from trackfpga.hardware.scorer import hls as hls_project
from trackfpga.hardware.scorer.rtl import Scorer, field_map, stream_rows
from trackfpga.hardware.scorer.vectors import extreme_rows, run_rows, write_rows
from trackfpga.nn.model import Model
from trackfpga.nn.perceptron.fixed import FixedPerceptron

HERE = Path(__file__).parent
MOST_VECTORS = 30_000
EXTREME_VECTORS = 2001
"""The last word of the stream is then only partly filled."""


class ScorerCore(Core):
    """A subclass says what it scores. The rows are the `edges` of the model's graphs."""

    name = "rows"
    item: ClassVar[str]
    """The singular of `name`."""
    features: ClassVar[tuple[str, ...]]
    features_page: ClassVar[Path]
    """A template that defines them, for the README."""

    @property
    def fixed(self) -> FixedPerceptron:
        return self.model.fixed(FixedPerceptron)

    @property
    def field_map(self) -> FieldMap:
        return field_map(self.name, self.features, self.fixed, self.hardware.lanes, self.model.threshold(0))

    @classmethod
    def write_rtl(cls, model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
        core = cls(model)
        readme = render(
            HERE / "rtl.md.j2", core=core, field_map=core.field_map, features=render(core.features_page)
        )
        design = Scorer(core.fixed, core.field_map, core.hardware)
        write_cores(folder, [design], core.hardware, {"README.md": readme})
        core.write_vectors(hits, vectors_folder(folder, cls.name))

    @classmethod
    def write_hls(cls, model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
        core = cls(model)
        require_circuit_size(core.fixed.products)
        hls_project.write(core, folder)
        core.write_vectors(hits, hls.vectors_folder(folder, cls.name))

    def unmet_hls_keys(self) -> dict[str, str]:
        return unmet_by_arrays(self.hardware.interface, "Use the back end rtl")

    def write_vectors(self, hits: pd.DataFrame | None, folder: Path) -> None:
        usual = [] if hits is None else [self.model.graphs(hits)[0].edges[:MOST_VECTORS]]
        rows = np.vstack([*usual, extreme_rows(self.fixed, EXTREME_VECTORS)])
        write_rows(self.fixed, pd.DataFrame(rows, columns=self.features), folder)

    @classmethod
    def stream_vectors(cls, bench: Bench, vectors: Path) -> Streamed:
        table = read_vectors(vectors / "rows.csv", len(bench.field_map.streams[0].fields) + 1)
        return stream_rows(bench, table[:, :-1], table[:, -1])

    def timing(self, bench: Bench, vectors: Path) -> dict[str, Any]:
        """The initiation interval is that between words, each with a row for every lane."""
        rows = extreme_rows(self.fixed, self.hardware.lanes * STREAMED_ITEMS)
        cycles = stream_rows(bench, rows, self.fixed.logits_of(rows), stall_percent=0, packet_words=1).cycles
        return {
            "latency_cycles": int(cycles.scores_last[0] - cycles[f"{self.name}_first"][0]),
            "interval_cycles": initiation_interval(cycles.scores_last),
            "timed_words": {"lanes": self.hardware.lanes, "item": self.item, "timeline": timeline(cycles)},
        }

    def estimate(self, hits: pd.DataFrame | None) -> dict[str, Any]:
        design = Scorer(self.fixed, self.field_map, self.hardware)
        lanes = self.hardware.lanes
        control = round(memory_luts(1 + 10 * lanes, design.depth_bits) + 5 * design.depth_bits + 2 * lanes)
        blocks = {"network_lane": lanes * design.network.luts, "memory_and_control": control}
        return estimated(self, design.latency, 1, blocks)

    def simulated_network(self, backend: str) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function from features to the integer logits that `hls` or `rtl` gives them."""
        with tempfile.TemporaryDirectory(prefix="trackfpga-") as folder:
            if backend == "rtl":
                self.write_rtl(self.model, Path(folder), None)
                bench = build(Path(folder), read_field_map(Path(folder), self.name), self.hardware.simulator)
            else:
                self.write_hls(self.model, Path(folder), None)
                program = hls.build(Path(folder), self.name, self.hardware.simulator)

        def logits(features: np.ndarray) -> np.ndarray:
            if not len(features):
                return np.empty(0, np.int64)
            if backend == "rtl":
                return stream_rows(bench, features, self.fixed.logits_of(features), stall_percent=10).logits
            return run_rows(
                program, self.fixed, pd.DataFrame(features, columns=self.features), backend
            ).logits

        return logits
