"""PANDA's Forward Tracking System."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from trackfpga.config import Config, Design
from trackfpga.core.files import has_ending
from trackfpga.core.graphs import Graphs
from trackfpga.core.graphs.figures import pair_efficiency
from trackfpga.detectors import detector
from trackfpga.detectors.checks import Require
from trackfpga.detectors.detector import Chunk, Detector
from trackfpga.detectors.panda import filters as filtering
from trackfpga.detectors.panda import hits as panda_hits
from trackfpga.detectors.panda import root_files
from trackfpga.detectors.panda.geometry import LAYERS
from trackfpga.detectors.panda.pandaroot import DIGI_ENDING
from trackfpga.detectors.panda.simulator import simulate_hits, simulate_to_root
from trackfpga.methods.interaction.graphs import build_graphs
from trackfpga.methods.kalman.stereo import build_stereo_graphs
from trackfpga.methods.trigger.graphs import build_frame_graphs


class Panda(Detector):
    name = "panda-fts"
    columns, optional, whole = ("x", "z", "layer_id", "iso"), ("y", "pz"), ("layer_id",)
    methods = ("tracklets", "kalman", "trigger")
    max_hits = 12_000
    truth_remedy = "Put the _sim.root file beside the _digi.root file, or add the columns particle_id and pz."
    simulator_keys = ("simulation",)
    file_kind = "pandaroot"

    def graphs(self, hits: pd.DataFrame, design: Design) -> dict[int, Graphs]:
        """Only the thesis's are filtered by truth, or cut in segments."""
        if design.method == "kalman":
            return {0: build_stereo_graphs(hits, design.tracks.graph)}
        if design.method == "trigger":
            return {0: build_frame_graphs(hits, design.trigger.frames)}
        return build_graphs(filtering.filter_hits(hits, design.filters), design.graphs)

    def complete(self, hits: pd.DataFrame, require: Require) -> pd.DataFrame:
        return panda_hits.complete_hits(hits, require)

    def simulate(self, config: Config) -> pd.DataFrame:
        return simulate_hits(config.simulation, config.seed)[
            ["event_id", "hit_id", *self.columns, *self.optional, "particle_id"]
        ]

    def write_simulated(self, config: Config, prefix: Path) -> Sequence[Path]:
        return simulate_to_root(config.simulation, config.seed, prefix)

    def feature_names(self, design: Design) -> tuple[Sequence[str], Sequence[str]]:
        return design.graphs.features, [f"d{name}" for name in design.graphs.features]

    def efficiency(self, hits: pd.DataFrame, design: Design, segment: int, graphs: Graphs) -> float:
        if design.method == "kalman":
            every = hits.assign(layer=hits.layer_id)
            return pair_efficiency(every, graphs, (1, LAYERS), design.tracks.graph.max_skip)
        layers = design.trigger.frames.layers
        span = (layers[0], layers[-1]) if design.method == "trigger" else design.graphs.spans[segment]
        return pair_efficiency(filtering.filter_hits(hits, design.filters), graphs, span)

    def segments(self, design: Design) -> list[int]:
        return list(design.graphs.spans) if design.method == "tracklets" else [0]

    def has_truth(self, hits: pd.DataFrame) -> bool:
        return filtering.has_truth(hits)

    def owns(self, path: Path) -> bool:
        return has_ending(path, ".root")

    def passes_over(self, path: Path) -> bool:
        return self.owns(path) and not has_ending(path, DIGI_ENDING)

    def companions(self, path: Path) -> list[Path]:
        return list(filter(None, [root_files.truth_file(path)]))

    def read(self, path: Path) -> Iterator[Chunk]:
        return (
            root_files.read_root(path, detector.EVENTS_PER_CHUNK) if self.owns(path) else super().read(path)
        )
