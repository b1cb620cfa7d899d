"""All that the track finder knows of the hits."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from trackfpga.detectors.panda.cells import CELLS, sort_into_cells
from trackfpga.detectors.panda.geometry import isochrone_error, wire_at_y0
from trackfpga.detectors.panda.planes import PLANE_OF_LAYER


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
    """`wire` (its x at y = 0), `iso`, `error`, `layer_id` and `plane`."""

    @classmethod
    def of(cls, hits: pd.DataFrame) -> Self:
        layer_id = hits.layer_id.to_numpy(np.int64)
        wire = wire_at_y0(layer_id, hits.x.to_numpy(), hits.y.to_numpy())
        event_id, rows, starts = sort_into_cells(hits, layer_id, wire)
        iso, layer_id = hits.iso.to_numpy(np.float64)[rows], layer_id[rows]
        measured = pd.DataFrame({"wire": wire[rows], "iso": iso, "error": isochrone_error(iso)})
        placed = measured.assign(layer_id=layer_id, plane=PLANE_OF_LAYER[layer_id - 1])
        return cls(event_id, starts, rows, placed.to_records(index=False))

    @property
    def copies(self) -> np.ndarray:
        """Whether each hit equals the one before it in all that was measured."""
        columns = self.event, self.hits.layer_id, self.hits.wire, self.hits.iso
        return np.logical_and.reduce([np.diff(column, prepend=np.nan) == 0 for column in columns])

    @property
    def event(self) -> np.ndarray:
        """Each hit's event, counted from 0."""
        return np.repeat(np.arange(len(self.event_id)), np.diff(self.starts[::CELLS]))
