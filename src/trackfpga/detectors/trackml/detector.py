"""The detector of the TrackML challenge."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.config import Config, Design
from trackfpga.core.fitting import CIRCLE_HITS
from trackfpga.core.graphs import Graphs
from trackfpga.core.graphs.figures import step_efficiency
from trackfpga.core.keys import TRACK
from trackfpga.detectors.checks import Require
from trackfpga.detectors.detector import Chunk, Detector, side_and_end_views
from trackfpga.detectors.trackml import geometry as trackml
from trackfpga.detectors.trackml import pixels
from trackfpga.detectors.trackml import reader as trackml_files
from trackfpga.detectors.trackml.simulator import toy_trackml

EVENT_FILE = re.compile(r"event(\d{1,18})-([\w-]+)\.(csv|csv\.gz|tsv|parquet)", re.IGNORECASE)
MAX_OFFSET = 10.0
"""From a pixel layer's nominal r or z, mm."""
EVEN_FIELD = 1600.0
"""Up to this |z| in mm, one helix describes a whole track."""


class TrackMl(Detector):
    name = "trackml"
    columns = ("x", "y", "z", "volume_id", "layer_id")
    integers = ("volume_id", "layer_id")
    optional = ("weight", "px", "py", "pz", "q", "pt")
    noise = trackml_files.NOISE
    truth_remedy = "Put the event's -truth file beside its -hits file, or add the column particle_id."
    refuses_other_units = True
    toy_simulator = True
    simulator_keys = ("simulation.events", "simulation.pileup", "simulation.pixels_only", "options")
    file_kind = "trackml"
    also_reads = ("acts",)
    field = trackml.CENTRAL_FIELD

    def graphs(self, hits: pd.DataFrame, design: Design) -> dict[int, Graphs]:
        return {0: pixels.build_pixel_graphs(hits, design.pixels)}

    def complete(self, hits: pd.DataFrame, require: Require) -> pd.DataFrame:
        volumes = ", ".join(map(str, trackml.VOLUMES))
        require(hits.volume_id.isin(trackml.VOLUMES), "volume_id", f"is no volume. Use one of {volumes}.")
        known = hits.layer_id.isin(range(2, 15, 2)) & (
            (hits.volume_id != trackml.BARREL) | (hits.layer_id <= 8)
        )
        require(known, "layer_id", "is no layer of the hit's volume. Number the layers 2, 4, 6, and so on.")
        layer = trackml.pixel_layer(hits.volume_id.to_numpy(), hits.layer_id.to_numpy())
        r = np.hypot(hits.x, hits.y)
        barrel = hits.volume_id == trackml.BARREL
        on_layer = (layer < 0) | (np.abs(np.where(barrel, r, hits.z) - trackml.NOMINAL[layer]) <= MAX_OFFSET)
        in_mm = "Give lengths in mm, and check volume_id and layer_id."
        inside = (r > trackml.DISK_RADII[0] - MAX_OFFSET) & ((layer < 0) | (r < 2 * trackml.DISK_RADII[1]))
        require(inside & (on_layer | ~barrel), "x", f"and y miss the hit's layer. {in_mm}")
        require(on_layer, "z", f"is not the z of the hit's disk. {in_mm}")
        return hits

    def simulate(self, config: Config) -> pd.DataFrame:
        if not config.simulation.pileup:
            return toy_trackml(config.simulation.events, config.seed)
        from trackfpga.detectors.trackml.whole_events import whole_events  # it needs ACTS

        return whole_events(config.simulation, config.seed)

    def fit(self, hits: pd.DataFrame, design: Design) -> pd.DataFrame:
        """A track with three pixel hits is fitted to those alone, as strips are coarse.

        But where the field is even, their long lever gives the better momentum.
        """
        hits = hits[hits.track_id >= 0].assign(pixel=lambda own: trackml.sensor_kind(own.volume_id) == 0)
        tracks = hits.groupby(TRACK)
        used = hits[hits.pixel | (tracks.pixel.transform("sum") < CIRCLE_HITS)]
        fitted = super().fit(used, design)
        central = np.maximum(tracks.z.max(), -tracks.z.min()).to_numpy() < EVEN_FIELD
        q_over_pt = np.where(central, _q_over_pt(super().fit(hits, design), hits), _q_over_pt(fitted, used))
        return fitted.assign(
            hits=tracks.size().to_numpy(),
            q_over_p=q_over_pt * np.sin(fitted.theta),
            charge=np.sign(q_over_pt),
            pt=1 / pd.Series(q_over_pt).abs(),
        )

    def views(self, hits: pd.DataFrame) -> list[dict[str, np.ndarray]]:
        return side_and_end_views(hits, " (mm)")

    def feature_names(self, design: Design) -> tuple[Sequence[str], Sequence[str]]:
        return pixels.NODE_FEATURES, pixels.EDGE_FEATURES

    def efficiency(self, hits: pd.DataFrame, design: Design, segment: int, graphs: Graphs) -> float:
        layer = trackml.pixel_layer(hits.volume_id.to_numpy(), hits.layer_id.to_numpy())
        # A track leaves the barrel for the disks, and never returns.
        crossings = hits.assign(layer=layer, along=layer)[(layer >= 0) & (hits.particle_id >= 0)]
        return step_efficiency(crossings, graphs)

    def owns(self, path: Path) -> bool:
        return self.event_number(path) is not None

    def passes_over(self, path: Path) -> bool:
        of_an_event = EVENT_FILE.fullmatch(path.name) and not self.owns(path)
        return bool(of_an_event) or path.name.lower().startswith("detectors.csv")

    def companions(self, path: Path) -> list[Path]:
        return list(filter(None, (trackml_files.companion(path, word) for word in ("truth", "particles"))))

    def event_number(self, path: Path) -> int | None:
        parts = EVENT_FILE.fullmatch(path.name)
        return int(parts[1]) if parts and parts[2].lower() == "hits" else None

    def read(self, path: Path) -> Iterator[Chunk]:
        return ((ids, trackml_files.with_truth(hits, path)) for ids, hits in super().read(path))

    def read_without_truth(self, path: Path) -> Iterator[Chunk]:
        return ((ids, hits.drop(columns="particle_id", errors="ignore")) for ids, hits in super().read(path))


def _q_over_pt(fitted: pd.DataFrame, hits: pd.DataFrame) -> pd.Series:
    """The fit took the central field, and the endcaps have less."""
    return fitted.charge / fitted.pt / trackml.bending(hits.groupby(TRACK).z.mean().to_numpy())
