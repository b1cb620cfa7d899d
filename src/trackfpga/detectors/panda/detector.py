"""PANDA's Forward Tracking System."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from trackfpga.config import Config, Design
from trackfpga.core.files import has_ending
from trackfpga.core.table_writing import table_writer
from trackfpga.detectors import detector
from trackfpga.detectors.checks import Require, frame_requirer, numbers_of
from trackfpga.detectors.detector import Chunk, Detector
from trackfpga.detectors.panda import conditions, filters, root_files, stream, stream_files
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
    stream_remedy = (
        "Give `conditions.drift` and `conditions.resolution`, "
        "and any `conditions.time_offsets` or `conditions.alignment`."
    )
    few_tracks_remedy = (
        "Check `iso`, the signs of x and y, and that an event has all its layers. "
        "Give `conditions.beam_momentum` and `conditions.resolution`, "
        "and any `conditions.alignment` or `conditions.dead_tubes`."
    )

    def complete(self, hits: pd.DataFrame, require: Require) -> pd.DataFrame:
        return panda_hits.complete_hits(hits, require)

    def checked(self, hits: pd.DataFrame) -> pd.DataFrame:
        given, completed = self._typed_and_completed(hits)
        return given.drop(columns=list(panda_hits.TRUTH), errors="ignore").assign(**completed)

    def measured(self, hits: pd.DataFrame) -> pd.DataFrame:
        return hits[list(stream.MEASURED)] if stream.is_stream(hits) else super().measured(hits)

    def conditions_record(self, design: Design, hits: pd.DataFrame | None = None) -> dict[str, Any]:
        if design.conditions.tables:
            conditions.setup_of(design.conditions)
        several_settings = hits is not None and conditions.SIMULATED_SETTING in hits
        return {} if several_settings else conditions.record_of(design.conditions)

    def log_fit_caveats(self, design: Design, fits: pd.DataFrame | None = None) -> None:
        conditions.warn_of_field(design.conditions, fits)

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

    def read_stream(
        self, files: Sequence[Path], truth: bool, unused: Collection[str]
    ) -> Iterator[pd.DataFrame]:
        return stream.ordered_stream(
            one for path in files for one in stream_files.read_batches(path, truth, unused)
        )

    def checked_stream(self, hits: pd.DataFrame) -> Iterator[pd.DataFrame]:
        rows = numbers_of(hits, stream.MEASURED, ("hit_id", "tot", *stream.TRUTH), panda_hits.MORE_TRUTH)
        return stream.ordered_stream([stream.Batch("the stream", rows, frame_requirer(hits))])

    def as_sample(self, hits: pd.DataFrame) -> pd.DataFrame:
        return stream.in_bursts(hits) if stream.is_stream(hits) else hits

    def read(self, path: Path) -> Iterator[Chunk]:
        return (
            root_files.read_root(path, detector.EVENTS_PER_CHUNK) if self.owns(path) else super().read(path)
        )
