"""The FTS under the conditions of one run. The simulator, the graphs and the fit all read this."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.config import Conditions
from trackfpga.core.errors import InputError
from trackfpga.core.files import file_hash
from trackfpga.core.table_reading import read_numbers
from trackfpga.detectors.checks import table_requirer, typed
from trackfpga.detectors.panda import geometry
from trackfpga.detectors.panda.field import USUAL_BEAM_MOMENTUM, Dipole, read_field_map, solenoid_tesla
from trackfpga.detectors.panda.planes import PLANE_OF_LAYER, build_planes
from trackfpga.detectors.panda.readout import Drift, read_drift, read_time_offsets

SHIFTS = ["dx", "dy", "dz"]
MAX_SHIFTS = {"dx": 0.25, "dy": 1.0, "dz": 0.25}
"""Of a layer, cm. These refuse a usual survey that is written in mm, and keep the layers in their order."""
SIMULATED_SETTING = "simulated_beam_momentum"
"""The column of a sample from `simulation.beam_momenta`."""
STRAIGHT_FROM, TRACKS_TO_TELL = 45.0, 3
"""GeV/c: three times the highest beam momentum."""

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Setup:
    """`Conditions` with their tables read."""

    beam_momentum: float
    planes: np.recarray
    shifts: np.ndarray
    """dx, dy and dz, by layer_id - 1."""
    dead: np.ndarray
    """By tube_id - 1."""
    resolution: tuple[float, ...]
    drift: Drift
    time_offsets: np.ndarray
    """ns, by tube_id - 1."""

    @property
    def solenoid(self) -> float:
        return solenoid_tesla(self.beam_momentum)

    @cached_property
    def live_layers(self) -> np.ndarray:
        """The layer_id of each layer in which some tube works."""
        return np.unique(geometry.tubes().layer_id[~self.dead])

    def isochrone_error(self, radius: np.ndarray) -> np.ndarray:
        return np.interp(radius, np.linspace(0, 0.5, len(self.resolution)), self.resolution)

    def wires(self, hits: pd.DataFrame) -> np.ndarray:
        """Return where each hit's wire really is: its x at y = 0."""
        planes = PLANE_OF_LAYER[hits.layer_id.to_numpy() - 1]
        return self.planes.first_x[planes] - geometry.column_of(hits) * self.planes.spacing[planes]

    def is_live(self, hits: pd.DataFrame) -> np.ndarray:
        """A hit that may be of either short tube of a column counts as dead only if both are."""
        if not self.dead.any():
            return np.ones(len(hits), bool)
        planes = PLANE_OF_LAYER[hits.layer_id.to_numpy() - 1]
        lower, upper = self.planes.dead[planes, :, geometry.column_of(hits)].T.astype(bool)
        y = hits.y.to_numpy()
        return (~lower & (y <= 0)) | (~upper & (y >= 0))

    def live(self, hits: pd.DataFrame) -> pd.DataFrame:
        """Leave out the hits of dead tubes, so that a tube that fires at random can be masked too."""
        return hits[self.is_live(hits)] if self.dead.any() else hits

    def aligned(self, hits: pd.DataFrame) -> pd.DataFrame:
        """Move x and z of the hits to where their tubes really are."""
        if not self.shifts.any():
            return hits
        layer = hits.layer_id.to_numpy() - 1
        x = self.wires(hits) + geometry.LAYER.dxdy[layer] * (hits.y + self.shifts[layer, 1])
        return hits.assign(x=x, z=self.planes.z[PLANE_OF_LAYER[layer]])


def setup_of(conditions: Conditions) -> Setup:
    """Read the tables, or refuse them. They are read again only once they have changed."""
    stamps = []
    for key, path in conditions.tables.items():
        if not path.is_file():
            raise InputError(f"There is no file {path}. Check the path under `conditions.{key}`.")
        stamps.append((path.resolve(), path.stat().st_mtime_ns, path.stat().st_size))
    return _read_setup(conditions, tuple(stamps))


def setups_of(hits: pd.DataFrame, conditions: Conditions) -> Iterator[tuple[np.ndarray, Setup]]:
    """Yield rows of `hits` with their setup. Only `simulation.beam_momenta` gives a sample several."""
    if SIMULATED_SETTING not in hits or hits.empty:
        yield np.arange(len(hits)), setup_of(conditions)
        return
    for momentum in hits[SIMULATED_SETTING].unique():
        rows = np.flatnonzero(hits[SIMULATED_SETTING] == momentum)
        yield rows, setup_of(conditions.model_copy(update={"beam_momentum": float(momentum)}))


def record_of(conditions: Conditions) -> dict[str, Any]:
    """Return what a result says of the conditions behind it. A table is known by its hash."""
    tables = {key: {"file": path.name, "sha256": file_hash(path)} for key, path in conditions.tables.items()}
    assumed = {"beam_momentum": USUAL_BEAM_MOMENTUM} if conditions.assumed else {}
    return conditions.model_dump(mode="json") | tables | assumed | {"field_assumed": conditions.assumed}


def warn_of_field(conditions: Conditions, fits: pd.DataFrame | None) -> None:
    """A wrong field leaves the residuals as they are."""
    momenta = pd.Series() if fits is None else fits.get("p", 1 / fits.q_over_p.abs()).dropna()
    if len(momenta) >= TRACKS_TO_TELL and momenta.median() > STRAIGHT_FROM:
        log.warning(
            f"The tracks are straight: their median momentum is {momenta.median():,.0f} GeV/c, far above any "
            "beam's. If the dipole was off, the momenta mean nothing. Else check `conditions.beam_momentum` "
            "and `conditions.field_map`."
        )
    if conditions.assumed:
        log.warning(
            "The magnets are assumed to be set for a beam of 8.9 GeV/c. At another setting every momentum is "
            "wrong by one factor, and the hits cannot tell. Give `--set conditions.beam_momentum=P`."
        )


@lru_cache(maxsize=16)
def _read_setup(conditions: Conditions, _stamps: tuple) -> Setup:
    beam_momentum = conditions.beam_momentum or USUAL_BEAM_MOMENTUM
    field = (
        read_field_map(conditions.field_map, conditions.beam_momentum)
        if conditions.field_map
        else Dipole().at_setting(beam_momentum).field
    )
    shifts = np.zeros((geometry.LAYERS, len(SHIFTS)))
    if conditions.alignment:
        table = _read_alignment(conditions.alignment)
        shifts[table.layer_id - 1] = table[SHIFTS]
    dead = np.zeros(len(geometry.tubes()), bool)
    if conditions.dead_tubes:
        dead[_read_dead_tubes(conditions.dead_tubes) - 1] = True
    drift = read_drift(conditions.drift) if conditions.drift else Drift.usual()
    offsets = read_time_offsets(conditions.time_offsets) if conditions.time_offsets else np.zeros(len(dead))
    planes = build_planes(field, shifts, dead)
    return Setup(beam_momentum, planes, shifts, dead, conditions.resolution, drift, offsets)


def _read_alignment(path: Path) -> pd.DataFrame:
    raw = read_numbers(path, required=("layer_id", *SHIFTS), integers=("layer_id",))
    require = table_requirer(raw, path)
    table = typed(raw, ("layer_id",), require)
    geometry.require_layers(table.layer_id, require)
    require(~table.layer_id.duplicated(), "layer_id", "has a row already. Give each layer once.")
    for name, most in MAX_SHIFTS.items():
        remedy = "Give the shifts in cm, not in mm or micrometres."
        require(table[name].abs() <= most, name, f"is over the {most:g} cm that a layer can be off. {remedy}")
    return table


def _read_dead_tubes(path: Path) -> np.ndarray:
    raw = read_numbers(path, required=("tube_id",), integers=("tube_id",))
    require = table_requirer(raw, path)
    tube_id = typed(raw, ("tube_id",), require).tube_id
    geometry.require_tubes(tube_id, require)
    return tube_id.to_numpy()
