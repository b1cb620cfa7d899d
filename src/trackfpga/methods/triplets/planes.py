"""Hits in integers, in the order that every search takes them."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd

from trackfpga.core.compiling import compiled, inlined
from trackfpga.core.graphs.columns import numbered
from trackfpga.detectors.velo.geometry import MODULES

LENGTH_FRACTION, SLOPE_FRACTION, TURN_BITS = 8, 16, 16
"""Lengths count 1/256 mm, slopes 1/65536, and azimuths 1/65536 of a turn."""
X, Y, Z, AZIMUTH, CELL = range(5)
ARCTAN_TERMS = tuple((-1) ** n / (2 * n + 1) for n in reversed(range(9)))
ARCTAN_ERROR = 1e-4
"""Of that series up to an angle of pi / 8, in units of the azimuth."""


class Planes(NamedTuple):
    """Hits by event, module and azimuth."""

    event_id: np.ndarray
    rows: np.ndarray
    """The row of each in the hit table."""
    hits: np.ndarray
    """Shape (hits, 5): x, y, z, azimuth, and the cell, which is `event * MODULES + module`."""
    starts: np.ndarray
    """Where each cell begins."""
    table: pd.DataFrame

    @classmethod
    def of(cls, hits: pd.DataFrame) -> "Planes":
        event, event_id = numbered(hits.event_id.to_numpy())
        x, y, z = (np.rint(hits[axis].to_numpy(np.float64) * 2**LENGTH_FRACTION) for axis in "xyz")
        cell = event * MODULES + hits.module.to_numpy(np.int64)
        rows, ordered, starts = _sorted(x, y, z, _azimuths(x, y), cell, len(event_id) * MODULES)
        return cls(event_id, rows, ordered, starts, hits)

    @property
    def event_offsets(self) -> np.ndarray:
        return self.starts[::MODULES]

    @property
    def positions(self) -> np.ndarray:
        """In mm, and not rounded."""
        return self.table[["x", "y", "z"]].to_numpy()[self.rows]

    def combinations(self, gaps: tuple[tuple[int, int], ...]) -> int:
        """Return how many triplets the exhaustive search makes."""
        counts = np.diff(self.starts).reshape(-1, MODULES)
        return sum(int((counts[:, : -a - b] * counts[:, a:-b] * counts[:, a + b :]).sum()) for a, b in gaps)


@inlined
def link(hits: np.ndarray, first: int, second: int) -> tuple[int, int, int]:
    """Return dx/dz, dy/dz and 1/dz. One division serves all three."""
    inverse = int(2.0**32 / max(abs(hits[second, Z] - hits[first, Z]), 1))
    shift = 32 - SLOPE_FRACTION
    dx, dy = hits[second, X] - hits[first, X], hits[second, Y] - hits[first, Y]
    return dx * inverse >> shift, dy * inverse >> shift, inverse >> shift - LENGTH_FRACTION


@compiled
def _azimuths(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Round arctan2 down. A series is several times faster, and settles all but those next to an integer."""
    turn = 1 << TURN_BITS
    angles = np.empty(len(x))
    for hit in range(len(x)):
        small, large = min(abs(x[hit]), abs(y[hit])), max(abs(x[hit]), abs(y[hit]), 1.0)
        diagonal = small > math.tan(math.pi / 8) * large
        tangent = (small - large * diagonal) / (large + small * diagonal)
        series = 0.0
        for term in ARCTAN_TERMS:
            series = series * (tangent * tangent) + term
        angle = series * tangent * (turn / math.tau) + turn / 8 * diagonal
        angle = turn / 4 - angle if abs(y[hit]) > abs(x[hit]) else angle
        angle = turn / 2 - angle if x[hit] < 0 else angle
        angles[hit] = turn - angle if y[hit] < 0 else angle
    azimuths = np.empty(len(x), np.int64)
    for hit in range(len(x)):
        angle = angles[hit]
        if abs(angle - np.rint(angle)) < ARCTAN_ERROR:
            angle = math.atan2(int(y[hit]), int(x[hit])) / math.tau * turn
        azimuths[hit] = math.floor(angle) & turn - 1
    return azimuths


@compiled
def _counting_sort(rows: np.ndarray, keys: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return `rows` in the stable order of their keys, and where each key starts."""
    places = np.zeros(size + 2, np.int64)
    for key in keys:
        places[key + 2] += 1
    places = places.cumsum()
    ordered = np.empty_like(rows)
    for row in rows:
        ordered[places[keys[row] + 1]] = row
        places[keys[row] + 1] += 1
    return ordered, places[:-1]


@compiled
def _sorted(
    x: np.ndarray, y: np.ndarray, z: np.ndarray, azimuth: np.ndarray, cell: np.ndarray, cells: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the `rows`, `hits` and `starts` of `Planes`. Hits of one azimuth come by z, x and y."""
    coarse, _ = _counting_sort(np.arange(len(x)), azimuth >> 4, 1 << TURN_BITS - 4)
    rows, starts = _counting_sort(coarse, cell, cells)
    for place in range(1, len(rows)):  # few are still out of order
        row = rows[place]
        while place > starts[cell[row]]:
            other = rows[place - 1]
            if (azimuth[other], z[other], x[other], y[other]) <= (azimuth[row], z[row], x[row], y[row]):
                break
            rows[place - 1], rows[place] = row, other
            place -= 1
    hits = np.empty((len(rows), 5), np.int64)
    for place, row in enumerate(rows):
        hits[place, X], hits[place, Y], hits[place, Z] = x[row], y[row], z[row]
        hits[place, AZIMUTH], hits[place, CELL] = azimuth[row], cell[row]
    return rows, hits, starts
