"""The straw tubes of PANDA's Forward Tracking System (FTS), computed from its parameters.

Lengths are cm. z runs along the beam from the target, y is vertical, and the dipole bends in x.
Six stations each hold four double layers: vertical, skewed by -5 degrees, by +5 degrees, vertical.
A wire is the line x = x_at_y0 + dxdy * y. Around the beam, a column of a layer is split into a
short `up` and a short `down` tube. Tubes, layers and stations count from 1, columns from 0 at the largest x.
This is PandaRoot's `fts.geo`.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from trackfpga.core.errors import InputError
from trackfpga.detectors.checks import Require

PITCH = 1.01
GAS_RADIUS = 0.502
STEREO_SLOPE = np.tan(np.radians(5))
LAYERS_PER_STATION = 8


class Station(NamedTuple):
    z: tuple[float, ...]
    """Of the first layer of each double layer."""
    half_length: tuple[float, ...]
    """Of the full tubes of each double layer."""
    shifts: tuple[int, ...]
    """Of each layer towards +x, in half columns. Without one, its middle is at x = -PITCH / 4."""
    columns: int
    split_columns: range
    hole_half_height: float


_OUTSIDE_DIPOLE = (0, 1, 2, 1, 2, 1, 2, 1)
_IN_DIPOLE = (0, 1, 0, 1, 0, 1, 0, 1)
_FIRST = Station((294.895, 299.39, 304.39, 309.39), (32.0,) * 4, _OUTSIDE_DIPOLE, 132, range(60, 72), 9.6)
_FIFTH = Station((606.995, 611.49, 616.49, 621.49), (60.0,) * 4, _OUTSIDE_DIPOLE, 388, range(176, 200), 12.9)
STATIONS = (
    _FIRST,
    _FIRST._replace(z=(326.895, 331.39, 336.39, 341.39)),
    Station(
        (393.995, 400.965, 415.49, 422.965),
        (34.515, 35.17, 36.44, 37.095),
        _IN_DIPOLE,
        176,
        range(80, 96),
        10.2,
    ),
    Station(
        (437.49, 444.965, 459.49, 466.965),
        (38.365, 39.02, 40.29, 40.945),
        _IN_DIPOLE,
        208,
        range(96, 112),
        10.2,
    ),
    _FIFTH,
    _FIFTH._replace(z=(638.995, 643.49, 648.49, 653.49)),
)
LAYERS = LAYERS_PER_STATION * len(STATIONS)


class Layers(NamedTuple):
    """The parameters of all layers. Each is an array in which layer_id - 1 is the index."""

    chamber_id: np.ndarray
    z: np.ndarray
    dxdy: np.ndarray
    first_x: np.ndarray
    """x_at_y0 of column 0."""
    spacing: np.ndarray
    """Of the columns, along x."""
    columns: np.ndarray
    first_split: np.ndarray
    splits: np.ndarray
    half_length: np.ndarray
    hole_half_height: np.ndarray
    first_tube: np.ndarray


def _layers() -> Layers:
    def by_station(values: list) -> np.ndarray:
        return np.repeat(values, LAYERS_PER_STATION)

    dxdy = np.tile(np.repeat([0, -STEREO_SLOPE, STEREO_SLOPE, 0], 2), len(STATIONS))
    spacing = PITCH * np.hypot(1, dxdy)
    columns = by_station([station.columns for station in STATIONS])
    splits = by_station([len(station.split_columns) for station in STATIONS])
    shifts = np.ravel([station.shifts for station in STATIONS])
    close_packed = np.tile([0, PITCH * np.sqrt(3) / 2], LAYERS // 2)
    return Layers(
        chamber_id=by_station(list(range(1, len(STATIONS) + 1))),
        z=np.repeat([station.z for station in STATIONS], 2) + close_packed,
        dxdy=dxdy,
        first_x=spacing * (columns - 1 + shifts) / 2 - PITCH / 4,
        spacing=spacing,
        columns=columns,
        first_split=by_station([station.split_columns.start for station in STATIONS]),
        splits=splits,
        half_length=np.repeat([station.half_length for station in STATIONS], 2),
        hole_half_height=by_station([station.hole_half_height for station in STATIONS]),
        first_tube=1 + np.cumsum(columns + splits) - (columns + splits),
    )


LAYER = _layers()
VERTICAL_LAYERS = np.flatnonzero(LAYER.dxdy == 0) + 1


@cache
def tubes() -> pd.DataFrame:
    """Return the table of all tubes, in which tube_id - 1 is the row. It is shared: do not change it.

    The columns are tube_id, chamber_id, layer_id, column, kind (`full`, `up` or `down`), the centre
    x, y, z, and x_at_y0, dxdy and half_length.

    Example:
        >>> tubes().kind.value_counts().to_dict()
        {'full': 10560, 'up': 832, 'down': 832}
    """
    layer = np.repeat(np.arange(LAYERS), LAYER.columns + LAYER.splits)
    tube_id = np.arange(1, len(layer) + 1)
    # A layer's tubes are numbered along the columns, with all `down` tubes after the last `up` tube.
    place = tube_id - LAYER.first_tube[layer]
    block = (place - LAYER.first_split[layer]) // LAYER.splits[layer]
    column = place - LAYER.splits[layer] * (block >= 1)
    side = np.select([block == 0, block == 1], [1, -1], 0)
    outer, inner = LAYER.half_length[layer], LAYER.hole_half_height[layer]
    y = side * (outer + inner) / 2
    x_at_y0 = LAYER.first_x[layer] - column * LAYER.spacing[layer]
    return pd.DataFrame(
        {
            "tube_id": tube_id,
            "chamber_id": LAYER.chamber_id[layer],
            "layer_id": layer + 1,
            "column": column,
            "kind": np.array(["down", "full", "up"])[side + 1],
            "x": x_at_y0 + LAYER.dxdy[layer] * y,
            "y": y,
            "z": LAYER.z[layer],
            "x_at_y0": x_at_y0,
            "dxdy": LAYER.dxdy[layer],
            "half_length": np.where(side == 0, outer, (outer - inner) / 2),
        }
    )


def column_at(layer_id: np.ndarray, x_at_y0: np.ndarray) -> np.ndarray:
    """Return the column, with its fraction, of the line that runs along the wires through `x_at_y0`."""
    return (LAYER.first_x[layer_id - 1] - x_at_y0) / LAYER.spacing[layer_id - 1]


def column_of(hits: pd.DataFrame) -> np.ndarray:
    """Return the column of each hit's tube, from its `layer_id` and its centre `x`, `y`."""
    if "y" not in hits:
        raise InputError(
            "The hits have no column y. Read them with `read_hits`, which finds it from the geometry."
        )
    layer_id = hits.layer_id.to_numpy()
    x_at_y0 = hits.x.to_numpy() - LAYER.dxdy[layer_id - 1] * hits.y.to_numpy()
    column = np.rint(column_at(layer_id, x_at_y0)).astype(np.int64)
    return column.clip(0, LAYER.columns[layer_id - 1] - 1)


def tube_at(layer_id: np.ndarray, column: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the tube_id of a column at height `y`, or 0 in the beam hole and outside the layer."""
    layer = layer_id - 1
    splits = LAYER.splits[layer]
    past_first_split = column - LAYER.first_split[layer]
    split = (past_first_split >= 0) & (past_first_split < splits)
    inside = (column >= 0) & (column < LAYER.columns[layer]) & (np.abs(y) <= LAYER.half_length[layer])
    in_hole = split & (np.abs(y) < LAYER.hole_half_height[layer])
    after_up_tubes = (past_first_split >= splits) | (split & (y < 0))
    return np.where(inside & ~in_hole, LAYER.first_tube[layer] + column + splits * after_up_tubes, 0)


def nearest_tube(layer_id: np.ndarray, x: np.ndarray, kind: str | None = None) -> np.ndarray:
    """Return the tube_id of the layer's tube, of any kind or of this one, whose centre is nearest in x.

    In a vertical layer `up` and `down` tubes share their x, and either may be returned.
    """
    table = tubes() if kind is None else tubes()[tubes().kind == kind]
    # One sorted axis holds the layers side by side, further apart than any is wide.
    centres = 1000 * table.layer_id.to_numpy() + table.x.to_numpy()
    order = np.argsort(centres)
    borders = (centres[order][:-1] + centres[order][1:]) / 2
    return table.tube_id.to_numpy()[order[np.searchsorted(borders, 1000 * layer_id + np.clip(x, -250, 250))]]


def require_layers(layer_id: pd.Series, require: Require) -> None:
    known = layer_id.between(1, LAYERS)
    require(known, "layer_id", f"is no layer of fts.geo. Number the layers from 1 to {LAYERS}.")


def require_tubes(tube_id: pd.Series, require: Require) -> None:
    count = len(tubes())
    require(tube_id.between(1, count), "tube_id", f"is no tube of the FTS. Number them from 1 to {count}.")
