"""Hits in the order of what was measured, so that neither row order nor hit ids shape a result."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from trackfpga.core.compiling import compiled
from trackfpga.core.graphs.columns import offsets_of
from trackfpga.detectors.panda.geometry import LAYERS

CELLS = LAYERS + 1
"""For each event. A cell is one layer of one event, and there is no layer 0."""
CROWDED = 20


class Cells(NamedTuple):
    event_id: np.ndarray
    """Ascending."""
    order: np.ndarray
    """The rows of the hits: by event, layer, position and isochrone."""
    starts: np.ndarray
    """Layer l of event e begins at `order[starts[e * CELLS + l]]`."""


def sort_into_cells(
    hits: pd.DataFrame, layer: np.ndarray, position: np.ndarray, measured: np.ndarray | None = None
) -> Cells:
    """Hits at one position are ordered by `measured`, which by default is the isochrone."""
    event, event_id = pd.factorize(hits.event_id.to_numpy(), sort=True)
    cell = event * CELLS + layer
    starts = offsets_of(np.bincount(cell, minlength=len(event_id) * CELLS))
    position, measured = (
        np.array(position, float),
        np.array(hits.iso if measured is None else measured, float),
    )
    # Sorting first pays only for the crowded cells of a stream.
    rows = np.argsort(position) if len(hits) > CROWDED * len(starts) else np.arange(len(hits))
    return Cells(event_id, _order(rows, cell, starts, position, measured), starts)


@compiled
def _order(
    rows: np.ndarray, cell: np.ndarray, starts: np.ndarray, position: np.ndarray, iso: np.ndarray
) -> np.ndarray:
    """An insertion sort within each cell, as a cell holds a handful of hits."""
    order, ends = np.empty(len(cell), np.int64), starts[:-1].copy()
    for row in rows:
        place = ends[cell[row]]
        ends[cell[row]] += 1
        while place > starts[cell[row]]:
            before = order[place - 1]
            if (position[before], iso[before]) <= (position[row], iso[row]):
                break
            order[place] = before
            place -= 1
        order[place] = row
    return order
