"""All that the track finder knows of the hits."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from trackfpga.detectors.panda.cells import CELLS, sort_into_cells
from trackfpga.detectors.panda.conditions import Setup
from trackfpga.detectors.panda.planes import PLANE_OF_LAYER

NEARBY = 7.5
"""cm."""


@dataclass(frozen=True)
class Straws:
    """The hits of many events, in the order of the nodes of their stereo graphs."""

    event_id: np.ndarray
    """Shape (events,)."""
    starts: np.ndarray
    """As in `Cells`."""
    rows: np.ndarray
    """Where each hit lies in the table that it came from."""
    hits: np.recarray
    """`wire` (its x at y = 0), `iso`, `error`, `crowding`, `layer_id` and `plane`. The crowding is the number
    of other hits for each cm of the layer around it."""
    planes: np.recarray

    @classmethod
    def of(cls, hits: pd.DataFrame, setup: Setup) -> Self:
        layer_id = hits.layer_id.to_numpy(np.int64)
        wire = setup.wires(hits)
        event_id, rows, starts = sort_into_cells(hits, layer_id, wire)
        iso = hits.iso.to_numpy(np.float64)[rows]
        # One sorted axis holds the cells side by side, further apart than any is wide.
        place = wire[rows] + 1000 * np.repeat(np.arange(len(starts) - 1), np.diff(starts))
        nearby = np.searchsorted(place, place + NEARBY) - np.searchsorted(place, place - NEARBY)
        columns = {
            "wire": wire[rows],
            "iso": iso,
            "error": setup.isochrone_error(iso),
            "crowding": (nearby - 1) / (2 * NEARBY),
            "layer_id": layer_id[rows],
            "plane": PLANE_OF_LAYER[layer_id[rows] - 1],
        }
        return cls(event_id, starts, rows, pd.DataFrame(columns).to_records(index=False), setup.planes)

    @property
    def copies(self) -> np.ndarray:
        """Whether each hit equals the one before it in all that was measured."""
        columns = self.event, self.hits.layer_id, self.hits.wire, self.hits.iso
        return np.logical_and.reduce([np.diff(column, prepend=np.nan) == 0 for column in columns])

    @property
    def event(self) -> np.ndarray:
        """Each hit's event, counted from 0."""
        return np.repeat(np.arange(len(self.event_id)), np.diff(self.starts[::CELLS]))
