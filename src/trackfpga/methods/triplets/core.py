"""What `hls` and `rtl` share for TrackNN: its vectors, and scoring through the bench."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd

from trackfpga.hardware import hls, rtl
from trackfpga.hardware.bench import run_rows
from trackfpga.hardware.core import TRIPLETS, require_circuit_size
from trackfpga.methods.interaction.vectors import extreme_rows, write_rows
from trackfpga.methods.triplets.fixed import FixedTrackNN
from trackfpga.methods.triplets.hls import project as hls_triplets
from trackfpga.methods.triplets.rtl import project as rtl_triplets
from trackfpga.nn.model import Model

MOST_VECTORS, EXTREME_VECTORS = 30_000, 2001
"""The last word of the stream is then only partly filled."""


@dataclass(frozen=True)
class TripletCore:
    name: str
    backend: ModuleType
    write_sources: Callable[[Model, Path], None]

    def write(self, model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
        fixed = model.fixed(FixedTrackNN)
        require_circuit_size(fixed.products)
        self.write_sources(model, folder)
        usual = [] if hits is None else [model.graphs(hits)[0].edges[:MOST_VECTORS]]
        rows = np.vstack([*usual, extreme_rows(fixed, EXTREME_VECTORS)])
        write_rows(fixed, rows, self.backend.vectors_folder(folder, TRIPLETS))

    def check(self, folder: Path, core: str, simulator: str) -> int:
        return self.backend.check(folder, core, simulator)

    @contextmanager
    def network(self, model: Model) -> Iterator[Callable[[np.ndarray], np.ndarray]]:
        """Yield a function from features to the integer logits that the compiled sources give them."""
        with tempfile.TemporaryDirectory(prefix="trackfpga-") as folder:
            self.write(model, Path(folder), None)
            program = self.backend.build(Path(folder), TRIPLETS, model.design.hardware.simulator)

            def logits(features: np.ndarray) -> np.ndarray:
                if not len(features):
                    return np.empty(0, np.int64)
                return run_rows(
                    program, model.fixed(FixedTrackNN), features, self.name, stall_percent=10
                ).logits

            yield logits


HLS, RTL = TripletCore("hls", hls, hls_triplets.write), TripletCore("rtl", rtl, rtl_triplets.write)
