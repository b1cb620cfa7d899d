"""Check raw FTS hits against the geometry, and complete them from it."""

import logging

import numpy as np
import pandas as pd

from trackfpga.detectors.checks import Require
from trackfpga.detectors.panda import geometry as panda

TRUTH = ("particle_id", "pz")
IDS = ("event_id", "hit_id", "layer_id", "particle_id")

MAX_X_OFFSET, MAX_Z_OFFSET = 0.6, 0.4
"""From a tube's centre, in cm: a little over half a pitch, and under half the way to the next layer."""
MAX_ISOCHRONE = 2 * panda.GAS_RADIUS

log = logging.getLogger(__name__)


def complete_hits(hits: pd.DataFrame, require: Require) -> pd.DataFrame:
    """Return the hit table for typed columns, or refuse the first bad value."""
    known_layer = hits.layer_id.between(1, panda.LAYERS)
    require(known_layer, "layer_id", f"is no layer of the FTS. Number the layers from 1 to {panda.LAYERS}.")
    tube_id = panda.nearest_tube(hits.layer_id.to_numpy(), hits.x.to_numpy())
    tube = panda.tubes()[["x", "y", "z", "dxdy", "chamber_id"]].take(tube_id - 1).set_index(hits.index)
    in_cm = "Give lengths in cm, not mm"
    on_layer = (hits.z - tube.z).abs() <= MAX_Z_OFFSET
    require(on_layer, "z", f"is not the z of the hit's layer. {in_cm}, and count layer_id from 1.")
    require((hits.x - tube.x).abs() <= MAX_X_OFFSET, "x", f"misses every tube of the hit's layer. {in_cm}.")
    in_tube = hits.iso.between(0, MAX_ISOCHRONE)
    require(in_tube, "iso", f"is no drift radius of a tube 1 cm wide. {in_cm}, and no sign.")

    skewed = tube.dxdy != 0
    hits = hits.assign(
        # The two short tubes of a vertical column differ in y alone, so only the file can tell them apart.
        y=tube.y.where(skewed, tube.y.abs() * np.sign(hits.get("y", 0))) + 0.0,
        chamber_id=tube.chamber_id,
        skewed=skewed.astype(np.int64),
    )
    truth = TRUTH if set(TRUTH) <= set(hits) else ()
    if "particle_id" in hits and not truth:
        log.warning("A table has particle_id but no pz, so it is read without its truth. Add the column pz.")
    return hits[["event_id", "hit_id", "x", "y", "z", "layer_id", "chamber_id", "skewed", "iso", *truth]]
