"""Check raw FTS hits against the geometry, and complete them from it."""

import logging

import numpy as np
import pandas as pd

from trackfpga.detectors.checks import Require
from trackfpga.detectors.panda import geometry

TRUTH = ("particle_id", "pz")
MORE_TRUTH = ("px", "py", "charge", "pdg")
"""What only some files have. Where it is unknown, it is 0."""
IDS = ("event_id", "hit_id", "layer_id", "tube_id", "particle_id", "charge", "pdg")

MAX_X_OFFSET, MAX_Z_OFFSET = 0.6, 0.4
"""From a tube's centre, in cm: a little over half a pitch, and under half the way to the next layer."""
ROUNDING = 1e-3
LEAST_ISOCHRONE, MAX_ISOCHRONE = -0.1, 2 * geometry.GAS_RADIUS
"""A measured radius scatters past the wire and the wall."""
HITS_TO_TELL, USUAL_UPPER_QUARTILES = 20, (0.06, 0.56)
"""Particles cross a tube anywhere, so three quarters of the isochrones lie under about 0.375 cm."""
OTHER_GEOMETRY = "The geometry must be fts.geo, not fts_reduced.geo or fts_1256.geo."

log = logging.getLogger(__name__)


def complete_hits(hits: pd.DataFrame, require: Require) -> pd.DataFrame:
    """Return the hit table for typed columns, or refuse the first bad value."""
    geometry.require_layers(hits.layer_id, require)
    in_cm = "Give lengths in cm, not mm"
    on_layer = (hits.z - geometry.LAYER.z[hits.layer_id - 1]).abs() <= MAX_Z_OFFSET
    require(
        on_layer,
        "z",
        f"is not the z of the hit's layer. {in_cm}, and count layer_id from 1. {OTHER_GEOMETRY}",
    )
    tube_id = _tube_by_place(hits)
    on_tube = _offset(hits, tube_id) <= MAX_X_OFFSET
    require(on_tube, "x", f"misses every tube of the hit's layer. {in_cm}. {OTHER_GEOMETRY}")
    # The two short tubes of a vertical column differ in y alone, so only the file can tell them apart.
    half_is_known = (geometry.LAYER.dxdy[hits.layer_id - 1] != 0) | (hits.get("y", 0) != 0)
    named = _named_tubes(hits)
    tube_id = np.where(named > 0, named, tube_id)
    half_is_known |= named > 0
    in_tube = hits.iso.between(LEAST_ISOCHRONE, MAX_ISOCHRONE)
    require(in_tube, "iso", f"is no drift radius of a tube 1 cm wide. {in_cm}, and no sign.")
    _warn_of_isochrones(hits.iso)

    tube = geometry.tubes()[["x", "y", "dxdy", "chamber_id"]].take(tube_id - 1).set_index(hits.index)
    hits = hits.assign(
        # Later stages know a tube by its place, which must therefore not be nearer to the next one.
        x=hits.x.where((hits.x - tube.x).abs() < geometry.PITCH / 2, tube.x),
        iso=hits.iso.clip(lower=0),
        y=tube.y.where(half_is_known, 0.0) + 0.0,
        chamber_id=tube.chamber_id,
        skewed=(tube.dxdy != 0).astype(np.int64),
    )
    truth = [name for name in (*TRUTH, *MORE_TRUTH) if name in hits] if set(TRUTH) <= set(hits) else []
    if "particle_id" in hits and not truth:
        log.warning("A table has particle_id but no pz, so it is read without its truth. Add the column pz.")
    if "charge" in truth and ((hits.charge % 1 != 0).any() or hits.charge.abs().median() > 1):
        log.warning("A table's `charge` is not that of particles, so it is read as unknown.")
        hits = hits.assign(charge=0)
    hits = hits.astype({name: np.int64 for name in ("charge", "pdg") if name in truth})
    return hits[["event_id", "hit_id", "x", "y", "z", "layer_id", "chamber_id", "skewed", "iso", *truth]]


def _warn_of_isochrones(iso: pd.Series) -> None:
    """A table may hold a placeholder, for a model that reads no isochrones. So this refuses nothing."""
    low, high = USUAL_UPPER_QUARTILES
    if len(iso) < HITS_TO_TELL:
        return
    if iso.max() < low:
        log.warning(
            f"`iso` is at most {iso.max():.2g}, where a drift radius goes up to 0.5 cm. Give it in cm, not m."
        )
    elif (quartile := iso.quantile(0.75)) > high:
        log.warning(
            f"A quarter of `iso` is over {quartile:.2f}, where a drift radius ends at 0.5 cm. "
            "Give the radius in cm, not the diameter."
        )


def _named_tubes(hits: pd.DataFrame) -> np.ndarray:
    """Return each hit's tube_id, or 0 where the file gives none. Another numbering counts as none."""
    given = np.maximum(hits.get("tube_id", np.zeros(len(hits))), 0).astype(np.int64)
    tube_id = np.asarray(given).clip(1, len(geometry.tubes()))
    in_layer = geometry.tubes().layer_id.to_numpy()[tube_id - 1] == hits.layer_id
    agrees = (given == tube_id) & in_layer & (_offset(hits, tube_id) <= MAX_X_OFFSET)
    if (agrees | (given == 0)).all():
        return np.asarray(given)
    log.warning(
        "`tube_id` does not number the tubes as fts.geo does, so the hits are placed by x and y alone."
    )
    return np.zeros(len(hits), np.int64)


def _tube_by_place(hits: pd.DataFrame) -> np.ndarray:
    """In a skewed layer, upper, lower and full tubes overlap in x. The file's y says which kind is meant."""
    layer_id, x = hits.layer_id.to_numpy(), hits.x.to_numpy()
    nearest = geometry.nearest_tube(layer_id, x)
    if "y" not in hits:
        return nearest
    y = hits.y.to_numpy()
    level = np.abs(y) < geometry.LAYER.hole_half_height[layer_id - 1]
    of_kind = nearest.copy()
    for kind, rows in (("full", level), ("up", ~level & (y > 0)), ("down", ~level & (y < 0))):
        of_kind[rows] = geometry.nearest_tube(layer_id[rows], x[rows], kind)
    # Some files have y = 0 for every tube. Their x is then all that tells.
    unfilled = (y == 0) & (_offset(hits, nearest) < ROUNDING)
    return np.where((_offset(hits, of_kind) <= MAX_X_OFFSET) & ~unfilled, of_kind, nearest)


def _offset(hits: pd.DataFrame, tube_id: np.ndarray) -> np.ndarray:
    return np.abs(hits.x.to_numpy() - geometry.tubes().x.to_numpy()[tube_id - 1])
