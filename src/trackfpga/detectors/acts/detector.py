"""Any geometry that ACTS simulates. A model learns it from its training files."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.config import Design
from trackfpga.config.acts import Geometry
from trackfpga.core.errors import InputError
from trackfpga.core.fitting import fit_helices
from trackfpga.core.graphs import Graphs
from trackfpga.core.graphs.figures import step_efficiency
from trackfpga.detectors.acts import files
from trackfpga.detectors.acts.graphs import AXES, EDGE_FEATURES, build_graphs, layer_of, positions_of
from trackfpga.detectors.acts.ids import GEOMETRY, layer_keys, unpacked
from trackfpga.detectors.acts.learning import along_tracks, learn_geometry
from trackfpga.detectors.acts.reader import read_acts
from trackfpga.detectors.checks import Require
from trackfpga.detectors.detector import Chunk, Detector, in_chunks, side_and_end_views

LAYER = ["volume_id", "layer_id"]


class Acts(Detector):
    name = "acts"
    columns = ("x", "y", "z", "geometry_id")
    optional = (*LAYER, "px", "py", "pz", "q", "pt")
    integers = ("geometry_id", *LAYER)
    truth_remedy = (
        "Put each event's -hits and -measurement-simhit-map files beside its -measurements file, "
        "or add the column particle_id."
    )
    file_kind = "acts"

    def complete(self, hits: pd.DataFrame, require: Require) -> pd.DataFrame:
        fields = unpacked(hits.geometry_id.to_numpy(), GEOMETRY)
        require(
            fields["volume_id"] > 0, "geometry_id", "names no volume. Give ACTS's id, with all its digits."
        )
        for name in filter(hits.__contains__, LAYER):
            require(hits[name] == fields[name], name, "is not the one in geometry_id. Correct or drop it.")
        given = dict(hits.items())
        first = {name: given[name] for name in ("event_id", "hit_id", *self.columns)}
        return pd.DataFrame(first | {name: fields[name] for name in LAYER} | given)

    def must_learn(self, design: Design) -> bool:
        return design.acts.geometry is None

    def learn(self, hits: pd.DataFrame, design: Design) -> dict[str, Any]:
        return {"acts.geometry": learn_geometry(hits, design.acts)}

    def graphs(self, hits: pd.DataFrame, design: Design) -> dict[int, Graphs]:
        return {0: build_graphs(hits, _geometry(design))}

    def feature_names(self, design: Design) -> tuple[Sequence[str], Sequence[str]]:
        frame = _geometry(design).frame
        if frame == "cylinder":
            return ("r", "z"), EDGE_FEATURES
        return (f"{frame} from the source", "xyz"[AXES[frame][2]]), EDGE_FEATURES

    def efficiency(self, hits: pd.DataFrame, design: Design, segment: int, graphs: Graphs) -> float:
        geometry = _geometry(design)
        real = hits[hits.particle_id >= 0]
        crossings = real.assign(
            layer=layer_of(real, geometry.layers), along=along_tracks(real, geometry.frame)
        )
        return step_efficiency(crossings, graphs)

    def fit(self, hits: pd.DataFrame, design: Design) -> pd.DataFrame:
        field = _geometry(design).field if design.acts.field is None else design.acts.field
        if field is None:
            raise InputError(
                f"The training files of {design.name} had no momenta, so its field is unknown. "
                "Give `--set acts.field=B`, in tesla along z; 0 fits lines."
            )
        if not field:
            return self.fit_in_field(hits, field)
        layers = _geometry(design).layers
        z_errors = np.array([own.z_error for own in layers])[layer_of(hits, layers)]
        return fit_helices(hits, positions_of(hits), field, z_errors=z_errors)

    def views(self, hits: pd.DataFrame) -> list[dict[str, np.ndarray]]:
        """Planes show best from two sides."""
        layers = hits[["x", "y", "z"]].groupby(layer_keys(hits))
        thickness = (layers.max() - layers.min()).max()
        if thickness.min() >= 0.1 * thickness.max():
            return side_and_end_views(hits, " (mm)")
        axis = thickness.idxmin()
        others = [name for name in "xyz" if name != axis]
        return [{f"{name} (mm)": hits[name].to_numpy() for name in (axis, other)} for other in others]

    def owns(self, path: Path) -> bool:
        return files.kind_of(path) is not None

    def chosen(self, paths: Sequence[Path]) -> list[Path]:
        return files.one_for_each_event(paths)

    def companions(self, path: Path) -> list[Path]:
        if not self.owns(path):
            return []
        return [*files.truth_files(path).values(), *filter(None, [files.surfaces_file(path)])]

    def event_number(self, path: Path) -> int | None:
        return files.event_number(path) if self.owns(path) else None

    def read(self, path: Path) -> Iterator[Chunk]:
        return self._read_own(path, truth=True) if self.owns(path) else super().read(path)

    def read_without_truth(self, path: Path) -> Iterator[Chunk]:
        return self._read_own(path, truth=False) if self.owns(path) else super().read_without_truth(path)

    def _read_own(self, path: Path, truth: bool) -> Iterator[Chunk]:
        return in_chunks(self.complete(*read_acts(path, truth)), files.event_number(path))


def _geometry(design: Design) -> Geometry:
    if design.acts.geometry is None:
        raise InputError(
            "The geometry of `detector: acts` is learned in training. Use a trained model's design."
        )
    return design.acts.geometry
