"""An event's free hits, sorted into cells so that those near a point are found at once."""

import math
from typing import NamedTuple

import numpy as np

from trackfpga.core.compiling import compiled, inlined
from trackfpga.methods.following.layers import BARRELS, LAYERS

BANDS, SECTORS = 32, 256
"""The cells of a layer: bands in z or r, each with sectors in the azimuth."""
FEWEST_IN_BAND = 3
"""What is added to each band's count, so that an empty one proves nothing."""


class Grid(NamedTuple):
    points: np.ndarray
    """Shape (hits, 4): x, y, z and r, by cell."""
    rows: np.ndarray
    """The place of each among the event's hits."""
    starts: np.ndarray
    """Where each cell begins."""
    density: np.ndarray
    """Shape (layers, bands): hits a square mm."""
    active: np.ndarray
    """Whether a layer has any hit in the event. A track loses nothing by one that has none."""
    owner: np.ndarray
    """By row; it is negative for a free hit. One of the grid may have been taken since that was made."""


def cells_of(points: np.ndarray, layer: np.ndarray) -> np.ndarray:
    x, y, z, r = points.T
    low, high = LAYERS["low"][layer], LAYERS["high"][layer]
    band = (np.where(layer < BARRELS, z, r) - low) / (high - low) * BANDS
    sector = (np.arctan2(y, x) + np.pi) * (SECTORS / (2 * np.pi))
    return (layer * BANDS + np.clip(band, 0, BANDS - 1).astype(int)) * SECTORS + sector.astype(int) % SECTORS


def _band_areas() -> np.ndarray:
    width = ((LAYERS["high"] - LAYERS["low"]) / BANDS)[:, None]
    radius = LAYERS["low"][:, None] + width * (np.arange(BANDS) + 0.5)
    radius[:BARRELS] = LAYERS["place"][:BARRELS, None]
    return 2 * np.pi * radius * width


def grid_of(points: np.ndarray, cells: np.ndarray, owner: np.ndarray) -> Grid:
    """Return the grid of the hits that have no owner. They come sorted by their cells."""
    rows = np.flatnonzero(owner < 0).astype(np.int32)
    starts = _starts(cells.take(rows))
    counts = np.diff(starts[::SECTORS]).reshape(-1, BANDS)
    active = np.diff(np.searchsorted(cells, np.arange(len(LAYERS) + 1) * BANDS * SECTORS)) > 0
    return Grid(
        points.take(rows, axis=0), rows, starts, (counts + FEWEST_IN_BAND) / _band_areas(), active, owner
    )


@compiled
def _starts(cells: np.ndarray) -> np.ndarray:
    starts = np.zeros(len(LAYERS) * BANDS * SECTORS + 1, np.int32)
    for cell in cells:
        starts[cell + 1] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    return starts


@inlined
def is_taken(grid: Grid, hit: int) -> bool:
    return grid.owner[grid.rows[hit]] >= 0


@inlined
def band_of(layer: int, place: float) -> int:
    share = (place - LAYERS[layer].low) / (LAYERS[layer].high - LAYERS[layer].low)
    return int(share * BANDS) if 0 < share < 1 else (BANDS - 1) * (share > 0)


@inlined
def sectors_of(azimuth: float, reach: float) -> tuple[int, int]:
    """Return the first sector within `reach` of an azimuth, and the end of them, which may pass `SECTORS`."""
    if not (abs(azimuth) < 4 and reach >= 0):  # a fit that has failed must not lead outside the grid
        return 0, 0
    reach = min(reach, 1.0)
    first = math.floor((azimuth - reach + math.pi) * (SECTORS / (2 * math.pi)))
    count = math.floor((azimuth + reach + math.pi) * (SECTORS / (2 * math.pi))) - first + 1
    return first & SECTORS - 1, (first & SECTORS - 1) + count


@inlined
def run_of(grid: Grid, layer: int, band: int, sectors: tuple[int, int]) -> tuple[int, int, int, int]:
    """Return the first and the end of the hits in some sectors of a band, then the band's own end and size.

    The azimuth closes on itself: a place at or beyond the band's end stands for that less the size.
    """
    cell = (layer * BANDS + band) * SECTORS
    band_end = grid.starts[cell + SECTORS]
    size = band_end - grid.starts[cell]
    first, end = sectors
    last = grid.starts[cell + end] if end <= SECTORS else grid.starts[cell + end - SECTORS] + size
    return grid.starts[cell + first], last, band_end, size
