"""Graphs on TrackML's pixel barrel and endcaps: outward edges between neighbouring layers."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from trackfpga.config import PixelGraph
from trackfpga.core.graphs.columns import Graphs, ranges
from trackfpga.core.limits import require_edges
from trackfpga.detectors.trackml import geometry as trackml

NODE_FEATURES = ("r", "z")
EDGE_FEATURES = ("dr", "dz", "dphi/dr", "z0", "asinh(dz/dr)")
ETA_RANGE = 4.0
EVENT_SPACING = 8 * np.pi
"""Events lie this far apart on one axis of azimuths, which each fills from -3 pi to 3 pi."""


class _Hits(NamedTuple):
    event: np.ndarray
    layer: np.ndarray
    r: np.ndarray
    phi: np.ndarray
    z: np.ndarray


def build_pixel_graphs(hits: pd.DataFrame, rules: PixelGraph) -> Graphs:
    """Return a graph for each sector that has pixel hits. Sector 1 starts at phi = -pi and the lowest eta."""
    layer = trackml.pixel_layer(hits.volume_id.to_numpy(), hits.layer_id.to_numpy())
    x, y, z = hits[["x", "y", "z"]].to_numpy(np.float64).T
    event, event_id = pd.factorize(hits.event_id.to_numpy(), sort=True)
    every = _Hits(event, layer, np.hypot(x, y), np.arctan2(y, x), z)
    rows = np.lexsort((z, every.r, every.phi, event))
    rows = rows[layer[rows] >= 0]
    own = _Hits(*(column[rows] for column in every))
    found = []
    counts = np.zeros(len(event_id), np.int64)
    for inner, outer in trackml.NEIGHBOURS:
        pairs = _near_in_phi(own, inner, outer, rules.max_phi_slope, event_id)
        found.append(pairs[:, _passing(own, pairs, inner, outer, rules)])
        counts += np.bincount(own.event[found[-1][1]], minlength=len(counts))
        require_edges(counts, event_id)
    pairs = np.hstack(found)
    sector = _sector(own, rules)
    if sector is not None and rules.border == "drop":
        pairs = pairs[:, sector[pairs[0]] == sector[pairs[1]]]
    edges = np.column_stack(_edge_features(own, pairs))
    return Graphs.from_pairs(hits.iloc[rows], pairs, np.column_stack([own.r, own.z]), edges, sector)


def _near_in_phi(hits: _Hits, inner: int, outer: int, slope: float, event_id: np.ndarray) -> np.ndarray:
    """Return the pairs that may pass the cut on the slope. Three turns of the senders close the circle."""
    senders, receivers = np.flatnonzero(hits.layer == inner), np.flatnonzero(hits.layer == outer)
    if not (len(senders) and len(receivers)):
        return np.empty((2, 0), np.int64)
    axis = hits.event * EVENT_SPACING + hits.phi
    turns = np.add.outer([-2 * np.pi, 0, 2 * np.pi], axis[senders]).ravel()
    order = np.argsort(turns, kind="stable")
    reach = np.maximum(slope * (hits.r[receivers] - hits.r[senders].min()), 0) + 1e-6
    first, end = np.searchsorted(turns[order], [axis[receivers] - reach, axis[receivers] + reach])
    counts = np.bincount(hits.event[receivers], end - first)
    require_edges(counts, event_id)
    return np.stack(
        [senders[order[ranges(first, end - first)] % len(senders)], receivers.repeat(end - first)]
    )


def _edge_features(hits: _Hits, pairs: np.ndarray) -> tuple[np.ndarray, ...]:
    dr, dphi, dz = (column[pairs[1]] - column[pairs[0]] for column in (hits.r, hits.phi, hits.z))
    with np.errstate(divide="ignore", invalid="ignore"):
        slope = ((dphi + np.pi) % (2 * np.pi) - np.pi) / dr
        rise = dz / dr
        return dr, dz, slope, hits.z[pairs[0]] - hits.r[pairs[0]] * rise, np.arcsinh(rise)


def _passing(hits: _Hits, pairs: np.ndarray, inner: int, outer: int, rules: PixelGraph) -> np.ndarray:
    dr, dz, slope, z0, _ = _edge_features(hits, pairs)
    passing = (dr > 0) & (np.abs(slope) <= rules.max_phi_slope) & (np.abs(z0) <= rules.max_z0)
    if inner < len(trackml.BARREL_RADII) <= outer:  # to a disk, but not through the next barrel layer
        between = trackml.BARREL_RADII[inner + 1]
        through = np.abs(hits.z[pairs[0]] * dr + (between - hits.r[pairs[0]]) * dz)
        passing &= through > trackml.BARREL_HALF_LENGTH * dr
    return passing


def _sector(hits: _Hits, rules: PixelGraph) -> np.ndarray | None:
    if rules.phi_sectors * rules.eta_sectors == 1:
        return None
    in_phi = np.floor((hits.phi + np.pi) / (2 * np.pi) * rules.phi_sectors) % rules.phi_sectors
    in_eta = np.floor((np.arcsinh(hits.z / hits.r) + ETA_RANGE) / (2 * ETA_RANGE) * rules.eta_sectors)
    return (1 + in_phi * rules.eta_sectors + np.clip(in_eta, 0, rules.eta_sectors - 1)).astype(np.int64)
