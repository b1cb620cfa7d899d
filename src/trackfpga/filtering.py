"""The thesis's hit filters. This is the only place where truth decides what a track finder sees."""

import numpy as np
import pandas as pd

from trackfpga.config import Filters
from trackfpga.detectors.panda import VERTICAL_LAYERS


def has_truth(hits: pd.DataFrame) -> bool:
    return "particle_id" in hits and "pz" in hits


def filter_hits(hits: pd.DataFrame, filters: Filters) -> pd.DataFrame:
    """Keep the vertical layers, numbered 1 to 24 in a new column `layer`, and apply the truth filters.

    Hits without truth skip the truth filters. Noise hits belong to no particle, and pass them.
    """
    hits = hits[hits.layer_id.isin(VERTICAL_LAYERS)]
    hits = hits.assign(layer=np.searchsorted(VERTICAL_LAYERS, hits.layer_id) + 1)
    if not has_truth(hits):
        return hits.reset_index(drop=True)
    particle = ["event_id", "particle_id"]
    keep = np.ones(len(hits), bool)
    if filters.truth_min_pz is not None:
        keep &= hits.groupby(particle).pz.transform("mean").to_numpy() >= filters.truth_min_pz
    if filters.truth_one_hit_per_layer:
        keep &= (
            hits.groupby([*particle, "layer"]).hit_id.transform("min").to_numpy() == hits.hit_id.to_numpy()
        )
    return hits[keep | (hits.particle_id.to_numpy() < 0)].reset_index(drop=True)
