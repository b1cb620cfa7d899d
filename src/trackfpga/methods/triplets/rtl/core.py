"""The core from hits to scored triplets: its project, its figures, and its simulation as a back end."""

import logging
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.core.templating import render
from trackfpga.hardware.core import Core
from trackfpga.hardware.cost_model import estimated
from trackfpga.hardware.rtl.bench import Bench, Streamed
from trackfpga.hardware.rtl.project import read_field_map, vectors_folder, write_cores
from trackfpga.hardware.rtl.simulation import build
from trackfpga.hardware.rtl.streams import FieldMap
from trackfpga.hardware.yosys import map_by_block
from trackfpga.methods.triplets.nearest import STATIONS, Stations
from trackfpga.methods.triplets.planes import Planes
from trackfpga.methods.triplets.rtl import vectors as test_vectors
from trackfpga.methods.triplets.rtl.design import MAPPED_ONCE, TripletSearch
from trackfpga.methods.triplets.rtl.timing import modelled_cycles, simulated_cycles
from trackfpga.methods.triplets.rtl.words import NAME, Events, field_map, read_triplets, stream_events
from trackfpga.nn.model import Model
from trackfpga.nn.perceptron.fixed import FixedPerceptron

HERE = Path(__file__).parent
USUAL_STATION_HITS = 80
"""About the mean of minimum-bias events. Without events, the cycles are those of so many in every station."""

log = logging.getLogger(__name__)


class SearchCore(Core):
    name = NAME

    @property
    def fixed(self) -> FixedPerceptron:
        return self.model.fixed(FixedPerceptron)

    @property
    def field_map(self) -> FieldMap:
        search = self.model.design.triplets.search
        return field_map(self.fixed, search, self.hardware, self.model.threshold(0))

    @classmethod
    def write_rtl(cls, model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
        core = cls(model)
        if (lanes := core.field_map.streams[1].lanes) < core.hardware.lanes:
            log.warning(f"`hardware.lanes` is {core.hardware.lanes}, but the search can use only {lanes}.")
        core._write_sources(folder)
        events = test_vectors.corner_events(model.design.triplets.search.max_station_hits) + _timed(hits)
        test_vectors.write_events(core.searched(*test_vectors.shuffled(events)), vectors_folder(folder, NAME))

    def _write_sources(self, folder: Path) -> None:
        design = TripletSearch(self.fixed, self.field_map, self.hardware)
        features = render(HERE.with_name("nearest.md.j2"))
        readme = render(HERE / "README.md.j2", field_map=self.field_map, design=design, features=features)
        write_cores(folder, [design], self.hardware, {"README.md": readme})

    def searched(self, points: np.ndarray, starts: np.ndarray) -> Events:
        """Return hits with the triplets and logits of the fixed-point model."""
        return Events.searched(points, starts, self.model.design.triplets.search, self.fixed)

    @classmethod
    def stream_vectors(cls, bench: Bench, vectors: Path) -> Streamed:
        return stream_events(bench, _read(bench, vectors))

    def timing(self, bench: Bench, vectors: Path) -> dict[str, Any]:
        events = _read(bench, vectors)
        return simulated_cycles(bench, events.part(test_vectors.CORNERS, len(events.counts)))

    def mapped(self, project: Path, family: str) -> dict[str, Any]:
        """The search always takes DSPs. `hardware.dsp` is for the network."""
        return map_by_block(project, self.name, family, MAPPED_ONCE, dsp=True)

    def estimate(self, hits: pd.DataFrame | None) -> dict[str, Any]:
        design = TripletSearch(self.fixed, self.field_map, self.hardware)
        counts = np.array([np.bincount(station, minlength=STATIONS) for station, _ in _timed(hits)])
        cycles = modelled_cycles(self.field_map, design.search_cycles, counts)
        return (
            estimated(self, cycles["latency_cycles"], cycles["interval_cycles"], design.block_luts) | cycles
        )

    def bench(self) -> Bench:
        with tempfile.TemporaryDirectory(prefix="trackfpga-") as name:
            self._write_sources(folder := Path(name))
            return build(folder, read_field_map(folder, self.name), self.hardware.simulator)

    def simulated_search(self, points: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the triplets and the integer logits that the Verilog gives."""
        events = self.searched(points, starts)
        if not len(events.logits):
            return events.index, events.logits
        return read_triplets(stream_events(self.bench(), events, stall_percent=10).output, starts)


def _read(bench: Bench, vectors: Path) -> Events:
    return test_vectors.read_events(vectors, bench.field_map.constants["max_station_hits"])


def _timed(hits: pd.DataFrame | None) -> list[test_vectors.Hits]:
    if hits is None or hits.empty:
        counts = np.full(STATIONS, USUAL_STATION_HITS)
        return [test_vectors.parallel_tracks(counts, 0, 8000, np.random.default_rng(0))]
    points, starts = Stations.of(Planes.of(hits))
    station = np.repeat(np.arange(len(starts) - 1) % STATIONS, np.diff(starts))
    ends = starts[STATIONS:-1:STATIONS]
    return list(zip(np.split(station, ends), np.split(points, ends), strict=True))
