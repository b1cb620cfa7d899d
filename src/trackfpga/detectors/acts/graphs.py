"""Graphs on a learned geometry: the pairs of hits within its windows that a next pair bears out."""

import logging
from itertools import pairwise
from typing import NamedTuple, get_args

import numpy as np
import pandas as pd

from trackfpga.config.acts import Geometry, Layer, Shape
from trackfpga.core import limits
from trackfpga.core.errors import InputError
from trackfpga.core.graphs import Graphs
from trackfpga.detectors.acts import pairs as loops
from trackfpga.detectors.acts.ids import layer_key, layer_keys
from trackfpga.detectors.acts.pairs import BEND, MISS, RISE

EDGE_FEATURES = ("bend", "miss", "kink before", "kink after", "within a layer")
SHAPES: tuple[Shape, ...] = get_args(Shape)
AXES = {"x": [1, 0, 2], "y": [0, 1, 2], "z": [0, 2, 1]}
"""Which of x, y and z are `across, depth, height` on planes across each axis."""
LAYER_TOLERANCE = 5.0
"""How far a hit may lie outside the depths that its layer had in training, mm."""
STRAY_SHARE = 0.05
BYPASS_KINK = 6.0
"""A pair is dropped if two others with a smaller kink join its hits, so that a track is one chain."""

log = logging.getLogger(__name__)


class Pairs(NamedTuple):
    ends: np.ndarray
    """Rows of the hits, shape (2, pairs)."""
    link: np.ndarray
    quantities: np.ndarray
    kinks: np.ndarray


def positions_of(hits: pd.DataFrame) -> np.ndarray:
    return hits[["x", "y", "z"]].to_numpy(np.float64)


def points_in(frame: Shape, source: float, positions: np.ndarray) -> np.ndarray:
    """Return `across, depth, height`; `pairs.py` explains them."""
    x, y, z = positions.T
    if frame == "cylinder":
        return np.column_stack([np.arctan2(y, x), np.hypot(x, y), z])
    return np.ascontiguousarray(positions[:, AXES[frame]] - [0, source, 0])


def depths_of(positions: np.ndarray) -> np.ndarray:
    """Return a row for each of `SHAPES`: the radius, x, y and z."""
    x, y, z = positions.T
    return np.stack([np.hypot(x, y), x, y, z])


def levels(frame: Shape, layers: tuple[Layer, ...], layer: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return what grows as a particle goes through a layer's modules."""
    if frame != "cylinder":
        return depths_of(positions)[SHAPES.index(frame)]
    shape = np.array([SHAPES.index(own.shape) for own in layers])[layer]
    return np.abs(np.choose(shape, depths_of(positions)))


def sector_coordinates(frame: Shape, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    across, depth, height = points.T
    return across, np.arcsinh(height / np.maximum(depth, 1e-3)) if frame == "cylinder" else height


def layer_of(hits: pd.DataFrame, layers: tuple[Layer, ...]) -> np.ndarray:
    """Return each hit's place in `layers`, or -1 if it does not lie where training saw its layer."""
    keys = layer_keys(hits)
    depths = dict(zip(SHAPES, depths_of(positions_of(hits)), strict=True))
    found = np.full(len(hits), -1)
    for place, layer in enumerate(layers):
        rows = np.flatnonzero(keys == layer_key(layer.volume_id, layer.layer_id))
        depth = depths[layer.shape][rows]
        found[rows[(depth > layer.low - LAYER_TOLERANCE) & (depth < layer.high + LAYER_TOLERANCE)]] = place
    return found


def build_graphs(hits: pd.DataFrame, geometry: Geometry) -> Graphs:
    hits = _on_layers(hits, geometry)
    hits, points, found = find_pairs(hits, geometry)
    kept = found.kinks[:, 2] > BYPASS_KINK
    low, high = _windows(geometry)[found.link[kept]].transpose(1, 0, 2)
    off_centre = np.abs(2 * (found.quantities[kept] - low) / (high - low) - 1)
    within_layer = np.array([link.sender == link.receiver for link in geometry.links])[found.link[kept]]
    kinks = np.log1p(np.minimum(found.kinks[kept, :2], 2 * geometry.max_kink))
    edges = np.column_stack([off_centre[:, [BEND, MISS]], kinks, within_layer])
    return Graphs.from_pairs(hits, found.ends[:, kept], points[:, 1:], edges, _sectors(geometry, points))


def find_pairs(hits: pd.DataFrame, geometry: Geometry) -> tuple[pd.DataFrame, np.ndarray, Pairs]:
    """Return the hits in an order of their own, their points, and the pairs that pass the cuts."""
    positions = positions_of(hits)
    points = points_in(geometry.frame, geometry.source, positions)
    layer = layer_of(hits, geometry.layers)
    event, event_id = pd.factorize(hits.event_id.to_numpy(), sort=True)
    rows = np.lexsort((*points.T[::-1], layer, event))
    points, positions, layer, event = points[rows], positions[rows], layer[rows], event[rows]
    level = levels(geometry.frame, geometry.layers, layer, positions)
    count = len(geometry.layers)
    starts = np.searchsorted(event * count + layer, np.arange(max(len(event_id), 1) * count + 1))
    linked = np.array([(link.sender, link.receiver) for link in geometry.links])
    windows = _windows(geometry)
    usual = np.array([link.kink for link in geometry.links])
    around = geometry.frame == "cylinder"
    room = np.empty((limits.EDGES, 3), np.int32)  # memory is taken only as it fills
    events = []
    for number, (first, last) in enumerate(pairwise(range(0, len(starts), count))):
        total = loops.within_windows(points, level, starts[first : last + 1], linked, windows, around, room)
        if total == len(room):
            raise InputError(
                f"Event {event_id[number]} has over {total:,} pairs of hits within the learned cuts, "
                "which is the limit. Train with a higher `acts.min_pt` or a lower `acts.kept`."
            )
        found = room[np.argsort(room[:total, 0], kind="stable")].astype(np.int64)
        ends, link = np.ascontiguousarray(found[:, :2].T), found[:, 2]
        own = loops.quantities(points, ends, around)
        sent = np.searchsorted(ends[0], np.arange(starts[first], starts[last] + 1))
        lengths = np.linalg.norm(positions[ends[1]] - positions[ends[0]], axis=1)
        directions = np.ascontiguousarray(own[:, [BEND, RISE]])
        kinks = loops.kinks(ends[1] - starts[first], sent, directions, usual[link], lengths)
        borne_out = kinks[:, :2].min(axis=1) <= geometry.max_kink
        events.append((ends.T[borne_out], link[borne_out], own[borne_out], kinks[borne_out]))
    ends, *rest = map(np.concatenate, zip(*events, strict=True))
    return hits.iloc[rows], points, Pairs(ends.T, *rest)


def _windows(geometry: Geometry) -> np.ndarray:
    return np.array([(link.low, link.high) for link in geometry.links])


def _on_layers(hits: pd.DataFrame, geometry: Geometry) -> pd.DataFrame:
    known = layer_of(hits, geometry.layers) >= 0
    if (~known).sum() > STRAY_SHARE * len(hits):
        stray = hits.iloc[known.argmin()]
        complaint = (
            f"{(~known).sum():,} of {len(hits):,} hits lie on no layer that the model was trained on, "
            f"such as one at x, y, z = {stray.x:.1f}, {stray.y:.1f}, {stray.z:.1f} mm"
        )
        remedy = "Give hits of the same geometry, in mm, or train a model on this one."
        if not known.any() and len(hits) >= len(geometry.layers):
            raise InputError(f"{complaint}. {remedy}")
        log.warning(f"{complaint}. They go on no track. {remedy}")
    return hits[known]


def _sectors(geometry: Geometry, points: np.ndarray) -> np.ndarray | None:
    if not any(geometry.borders):
        return None
    column, row = map(np.searchsorted, geometry.borders, sector_coordinates(geometry.frame, points))
    return 1 + column * (len(geometry.borders[1]) + 1) + row
