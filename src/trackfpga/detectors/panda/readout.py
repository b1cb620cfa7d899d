"""When a straw's signal comes: the drift to the wire, and the way along it to the electronics."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from trackfpga.core.errors import InputError
from trackfpga.core.table_reading import read_numbers
from trackfpga.detectors.checks import table_requirer, typed
from trackfpga.detectors.panda import geometry

LIGHT_SPEED, SIGNAL_SPEED = 29.9792, 27.0
"""cm/ns. The second is along a wire."""
TDC_BIN = 0.5
"""ns. A time is the start of its bin."""
PULSE_TAIL, TAIL_SPREAD = 40.0, 15.0
"""A pulse ends so many ns after the longest drift time, give or take."""
BURST, BEAM_GAP = 2000.0, 400.0
"""The beam comes in bursts, with gaps between them; ns."""
WALL = 0.5
USUAL_DRIFT = np.polynomial.Polynomial([0, 85.8, -99.9, 1422.9, -1052.6])
"""ns by radius in cm: the shape of PandaRoot's curve, scaled to the 130 ns of Ar/CO2 90/10."""
LONGEST_DRIFTS = (20, 500)
MAX_TIME_OFFSET = 1000


@dataclass(frozen=True, eq=False)
class Drift:
    """The drift time (ns) at each radius (cm). Both rise, and the curve goes on straight beyond its ends."""

    radius: np.ndarray
    time: np.ndarray

    @classmethod
    def usual(cls) -> Self:
        radius = np.linspace(0, WALL, 51)
        return cls(radius, USUAL_DRIFT(radius))

    @property
    def longest(self) -> float:
        return float(self.time_at(np.array(WALL)))

    def time_at(self, radius: np.ndarray) -> np.ndarray:
        return _extended(radius, self.radius, self.time)

    def radius_at(self, time: np.ndarray) -> np.ndarray:
        return _extended(time, self.time, self.radius)


def _extended(at: np.ndarray, known: np.ndarray, values: np.ndarray) -> np.ndarray:
    slopes = np.diff(values) / np.diff(known)
    beyond = slopes[0] * np.minimum(at - known[0], 0) + slopes[-1] * np.maximum(at - known[-1], 0)
    return np.interp(at, known, values) + beyond


def readout_end(tube_id: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return 1 for a tube that is read at its top, or -1 at its bottom, and the y of that end."""
    tubes = geometry.tubes()
    upwards = np.where(tubes.y < 0, -1.0, 1.0)
    end = tubes.y.to_numpy() + upwards * tubes.half_length.to_numpy()
    return upwards[tube_id - 1], end[tube_id - 1]


def read_drift(path: Path) -> Drift:
    raw = read_numbers(path, required=("radius", "time"))
    if len(raw) < 2:
        raise InputError(f"{path} has under two rows. Give the drift time at radii from 0 to {WALL} cm.")
    raw = raw.sort_values("radius", kind="stable")
    require = table_requirer(raw, path)
    table = typed(raw, (), require)
    is_last = np.arange(len(table)) == len(table) - 1
    require(table.radius.between(0, 1.2 * WALL), "radius", "is not within a tube. Give it in cm, not mm.")
    require(~is_last | (table.radius >= 0.8 * WALL), "radius", f"is the largest. Go on to {WALL}, in cm.")
    require(~table.radius.duplicated(), "radius", "has a row already. Give each radius once.")
    rises = np.diff(table.time, prepend=-np.inf) > 0
    require(rises, "time", "does not rise above that of the radius before. Correct it or remove the row.")
    low, high = LONGEST_DRIFTS
    plausible = table.time.between(low, high)
    require(~is_last | plausible, "time", f"is the longest, and not from {low} to {high}. Give it in ns.")
    return Drift(table.radius.to_numpy(), table.time.to_numpy())


def read_time_offsets(path: Path) -> np.ndarray:
    """Return the offsets by tube_id - 1. A tube without a row has none."""
    raw = read_numbers(path, required=("tube_id", "offset"), integers=("tube_id",))
    require = table_requirer(raw, path)
    table: pd.DataFrame = typed(raw, ("tube_id",), require)
    geometry.require_tubes(table.tube_id, require)
    require(~table.tube_id.duplicated(), "tube_id", "has a row already. Give each tube once.")
    require(table.offset.abs() <= MAX_TIME_OFFSET, "offset", f"is over {MAX_TIME_OFFSET}. Give it in ns.")
    offsets = np.zeros(len(geometry.tubes()))
    offsets[table.tube_id - 1] = table.offset
    return offsets
