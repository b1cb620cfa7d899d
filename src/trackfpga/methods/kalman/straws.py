"""All that the track finder knows of the hits."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from trackfpga.core.compiling import compiled
from trackfpga.detectors.panda import geometry
from trackfpga.detectors.panda.cells import CELLS, sort_into_cells
from trackfpga.detectors.panda.conditions import Setup
from trackfpga.detectors.panda.planes import PLANE_OF_LAYER
from trackfpga.detectors.panda.readout import SIGNAL_SPEED, TDC_BIN, readout_end
from trackfpga.methods.kalman.isochrones import DriftTable

NEARBY = 7.5
"""cm."""
HIT = np.dtype(
    [(name, "f8") for name in ("wire", "iso", "error", "time", "end", "earlier_per_cm", "crowding")]
    + [("layer_id", "i4"), ("plane", "i4")]
)
"""`wire` is its x at y = 0. A stream's hit has NaN for `iso`. Its `time` is when the drift ended, had the
particle passed at y = 0, and `end` is that of its pulse, or NaN. Each cm in y makes both `earlier_per_cm`.
A framed hit has the time 0. The crowding is the number of other hits for each cm of the layer around it,
within one drift time."""


@dataclass(frozen=True)
class Straws:
    """The hits of many events or slices of a stream, in the order of the nodes of their stereo graphs."""

    event_id: np.ndarray
    """Shape (events,)."""
    starts: np.ndarray
    """As in `Cells`."""
    rows: np.ndarray
    """Where each hit lies in the table that it came from."""
    hits: np.recarray
    """Of the type `HIT`."""
    planes: np.recarray
    drift: DriftTable

    @property
    def timed(self) -> bool:
        """Whether any hit has a time in place of its isochrone, as in a stream."""
        return bool(np.isnan(self.hits.iso).any())

    @classmethod
    def of(cls, hits: pd.DataFrame, setup: Setup) -> Self:
        """`hits` is from `placed`."""
        layer_id = hits.layer_id.to_numpy(np.int64)
        wire = setup.wires(hits)
        timed = hits.iso.isna().to_numpy()
        times = _times(hits, timed, setup) if timed.any() else {}
        measured = np.where(timed, times["time"], hits.iso) if times else hits.iso.to_numpy()
        event_id, rows, starts = sort_into_cells(hits, layer_id, wire, measured)
        own = np.zeros(len(rows), HIT).view(np.recarray)
        own.wire = wire[rows]
        own.iso = iso = hits.iso.to_numpy(np.float64)[rows]
        own.error = setup.isochrone_error(iso)
        own.layer_id = layer_id[rows]
        own.plane = PLANE_OF_LAYER[layer_id[rows] - 1]
        own.end = np.nan
        for name, values in times.items():
            own[name] = values[rows]
        drift = DriftTable.of(setup)
        _count_crowding(own, starts, drift.longest / 2)
        return cls(event_id, starts, rows, own, setup.planes, drift)

    @property
    def copies(self) -> np.ndarray:
        """Whether each hit equals the one before it in all that was measured."""
        hits = self.hits
        columns = self.event, hits.layer_id, hits.wire, np.where(np.isnan(hits.iso), hits.time, hits.iso)
        return np.logical_and.reduce([np.diff(column, prepend=np.nan) == 0 for column in columns])

    @cached_property
    def event(self) -> np.ndarray:
        """Each hit's event, counted from 0."""
        return np.repeat(np.arange(len(self.event_id)), np.diff(self.starts[::CELLS]))


def placed(hits: pd.DataFrame) -> pd.DataFrame:
    """Give a stream's hits the columns of framed ones, with NaN for `iso`."""
    if "time" not in hits or ("iso" in hits and not hits.iso.hasnans):
        return hits
    tube = hits.tube_id.to_numpy() - 1
    places = {name: geometry.tubes()[name].to_numpy()[tube] for name in ("layer_id", "x", "y", "z")}
    return hits.assign(**places, iso=hits.get("iso", np.nan))


def _times(hits: pd.DataFrame, timed: np.ndarray, setup: Setup) -> dict[str, np.ndarray]:
    tube_id = hits.tube_id.to_numpy()
    upwards, end = readout_end(tube_id)
    late = setup.time_offsets[tube_id - 1] + upwards * end / SIGNAL_SPEED - TDC_BIN / 2
    time = np.where(timed, hits.time.to_numpy() - late, 0)
    return {
        "time": time,
        "end": time + np.asarray(hits.get("tot", np.nan)),
        "earlier_per_cm": upwards / SIGNAL_SPEED,
    }


@compiled
def _count_crowding(hits: np.ndarray, starts: np.ndarray, window: float) -> None:
    for cell in range(len(starts) - 1):
        for one in range(starts[cell], starts[cell + 1]):
            for other in range(one + 1, starts[cell + 1]):
                if hits[other].wire - hits[one].wire >= NEARBY:
                    break
                share = (abs(hits[other].time - hits[one].time) < window) / (2 * NEARBY)
                hits[one].crowding += share
                hits[other].crowding += share
