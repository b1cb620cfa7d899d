"""PANDA's Forward Tracking System."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from trackfpga.config import Config
from trackfpga.core.files import has_ending
from trackfpga.detectors import detector
from trackfpga.detectors.checks import Require
from trackfpga.detectors.detector import Chunk, Detector
from trackfpga.detectors.panda import filters, root_files
from trackfpga.detectors.panda import hits as panda_hits
from trackfpga.detectors.panda.simulator import simulate_hits, simulate_to_root


class Panda(Detector):
    name = "panda-fts"
    columns = ("x", "z", "layer_id", "iso")
    optional = ("y", "pz")
    integers = ("layer_id",)
    extras = ("tube_id", *panda_hits.MORE_TRUTH)
    methods = ()
    max_hits = 12_000
    truth_remedy = "Put the run's sim file beside its digi file, or add the columns particle_id and pz."
    simulator_keys = ("simulation", "conditions")
    file_kind = "pandaroot"

    def complete(self, hits: pd.DataFrame, require: Require) -> pd.DataFrame:
        return panda_hits.complete_hits(hits, require)

    def simulate(self, config: Config) -> pd.DataFrame:
        hits = simulate_hits(config.simulation, config.seed, config.conditions)
        return hits.drop(columns=["chamber_id", "skewed", "tube_id", "true_x", "true_y"])

    def write_simulated(self, config: Config, prefix: Path) -> Sequence[Path]:
        return simulate_to_root(config.simulation, config.seed, prefix, config.conditions)

    def has_truth(self, hits: pd.DataFrame) -> bool:
        return filters.has_truth(hits)

    def owns(self, path: Path) -> bool:
        return has_ending(path, ".root")

    def passes_over(self, path: Path) -> bool:
        return self.owns(path) and not root_files.is_digi(path)

    def companions(self, path: Path) -> list[Path]:
        return list(filter(None, [root_files.truth_file(path)]))

    def read(self, path: Path) -> Iterator[Chunk]:
        return (
            root_files.read_root(path, detector.EVENTS_PER_CHUNK) if self.owns(path) else super().read(path)
        )
