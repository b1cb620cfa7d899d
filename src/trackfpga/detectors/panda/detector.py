"""PANDA's Forward Tracking System."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from trackfpga.config import Config
from trackfpga.core.files import has_ending
from trackfpga.core.table_writing import table_writer
from trackfpga.detectors import detector
from trackfpga.detectors.checks import Require, requirer
from trackfpga.detectors.detector import Chunk, Detector
from trackfpga.detectors.panda import filters, root_files, stream, stream_files
from trackfpga.detectors.panda import hits as panda_hits


class Panda(Detector):
    name = "panda-fts"
    has_fit = False
    columns = ("x", "z", "layer_id", "iso")
    optional = ("y", "pz")
    integers = ("layer_id",)
    extras = ("tube_id", *panda_hits.MORE_TRUTH)
    methods = ()
    max_hits = 12_000
    truth_remedy = (
        "Put the run's sim file beside its digi file, or add the columns particle_id and pz; "
        "to a stream, collision_id and t0 too."
    )
    simulator_keys = ("simulation", "conditions")
    file_kind = "pandaroot"

    def complete(self, hits: pd.DataFrame, require: Require) -> pd.DataFrame:
        return panda_hits.complete_hits(hits, require)

    def simulate(self, config: Config) -> pd.DataFrame:
        from trackfpga.detectors.panda.simulator.samples import simulate_sample  # slow to import

        return simulate_sample(config.simulation, config.seed, config.conditions)

    def write_simulated(self, config: Config, prefix: Path) -> Sequence[Path]:
        from trackfpga.detectors.panda.simulator import simulate_to_root
        from trackfpga.detectors.panda.simulator.stream import stream_chunks

        if not (config.simulation.rate or config.simulation.rates):
            return simulate_to_root(config.simulation, config.seed, prefix, config.conditions)
        path = prefix.with_name(f"{prefix.name}.parquet")
        with table_writer(path) as write:
            for hits in stream_chunks(config.simulation, config.seed, config.conditions):
                write(hits)
        return [path]

    def has_truth(self, hits: pd.DataFrame) -> bool:
        return filters.has_truth(hits)

    def owns(self, path: Path) -> bool:
        return has_ending(path, ".root")

    def passes_over(self, path: Path) -> bool:
        return self.owns(path) and not root_files.is_digi(path)

    def companions(self, path: Path) -> list[Path]:
        return list(filter(None, [root_files.truth_file(path)]))

    def holds_stream(self, path: Path) -> bool:
        return stream_files.holds_stream(path)

    def is_stream(self, hits: pd.DataFrame) -> bool:
        return stream.is_stream(hits)

    def read_stream(self, files: Sequence[Path], truth: bool) -> Iterator[pd.DataFrame]:
        return stream.ordered_stream(one for path in files for one in stream_files.read_batches(path, truth))

    def checked_stream(self, hits: pd.DataFrame) -> Iterator[pd.DataFrame]:
        require = requirer(hits, lambda row, column: f"The stream, row {hits.index[row]}, column {column}")
        return stream.ordered_stream([stream.Batch("the stream", hits, require)])

    def as_sample(self, hits: pd.DataFrame) -> pd.DataFrame:
        return stream.in_bursts(hits) if stream.is_stream(hits) else hits

    def read(self, path: Path) -> Iterator[Chunk]:
        return (
            root_files.read_root(path, detector.EVENTS_PER_CHUNK) if self.owns(path) else super().read(path)
        )
