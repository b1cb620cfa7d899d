"""The core that scores triplets, in HLS and in Verilog."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.hardware import hls, rtl
from trackfpga.hardware.core import Core, require_circuit_size
from trackfpga.hardware.cost_model import estimated, memory_luts
from trackfpga.hardware.cycles import STREAMED_ITEMS, initiation_interval, timeline
from trackfpga.hardware.rtl.project import TRIPLETS
from trackfpga.methods.triplets.fixed import FixedTrackNN
from trackfpga.methods.triplets.hls import project as hls_project
from trackfpga.methods.triplets.rtl import project as rtl_project
from trackfpga.methods.triplets.vectors import extreme_rows, run_rows, write_rows
from trackfpga.nn.model import Model

MOST_VECTORS = 30_000
EXTREME_VECTORS = 2001
"""The last word of the stream is then only partly filled."""


class TripletCore(Core):
    name = TRIPLETS

    @property
    def fixed(self) -> FixedTrackNN:
        return self.model.fixed(FixedTrackNN)

    @classmethod
    def write_rtl(cls, model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
        rtl_project.write(model, folder)
        cls(model).write_vectors(hits, rtl.vectors_folder(folder, cls.name))

    @classmethod
    def write_hls(cls, model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
        core = cls(model)
        require_circuit_size(core.fixed.products)
        hls_project.write(core, folder)
        core.write_vectors(hits, hls.vectors_folder(folder, cls.name))

    def write_vectors(self, hits: pd.DataFrame | None, folder: Path) -> None:
        usual = [] if hits is None else [self.model.graphs(hits)[0].edges[:MOST_VECTORS]]
        write_rows(self.fixed, np.vstack([*usual, extreme_rows(self.fixed, EXTREME_VECTORS)]), folder)

    def timing(self, program: Path, vectors: Path) -> dict[str, Any]:
        """The initiation interval is that between words, each with a triplet for every lane."""
        rows = extreme_rows(self.fixed, self.hardware.lanes * STREAMED_ITEMS)
        cycles = run_rows(program, self.fixed, rows, "rtl", stall_percent=0).cycles
        return {
            "latency_cycles": int(cycles.scores_last[0] - cycles.triplets_first[0]),
            "interval_cycles": initiation_interval(cycles.scores_last),
            "timed_words": {"lanes": self.hardware.lanes, "timeline": timeline(cycles)},
        }

    def estimate(self, hits: pd.DataFrame | None) -> dict[str, Any]:
        c = rtl_project.Layout(self.model)
        control = round(memory_luts(1 + 10 * c.lanes, c.depth_bits) + 5 * c.depth_bits + 2 * c.lanes)
        blocks = {"network_lane": c.lanes * c.lane.luts, "memory_and_control": control}
        return estimated(self, c.to_logit + 2, 1, blocks)


@contextmanager
def simulated_network(model: Model, backend: str) -> Iterator[Callable[[np.ndarray], np.ndarray]]:
    """Yield a function from features to the integer logits that `hls` or `rtl` gives them."""
    core = TripletCore(model)
    write, build = (core.write_rtl, rtl.build) if backend == "rtl" else (core.write_hls, hls.build)
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as folder:
        write(model, Path(folder), None)
        program = build(Path(folder), core.name, core.hardware.simulator)

        def logits(features: np.ndarray) -> np.ndarray:
            if not len(features):
                return np.empty(0, np.int64)
            return run_rows(program, core.fixed, features, backend, stall_percent=10).logits

        yield logits
