"""The hit filters of Heine (2022). This is the only place where truth decides what a track finder sees."""

import numpy as np
import pandas as pd

from trackfpga.config import Filters
from trackfpga.detectors.panda.geometry import LAYERS, VERTICAL_LAYERS

_VERTICAL_NUMBER = np.bincount(VERTICAL_LAYERS, np.arange(len(VERTICAL_LAYERS)) + 1, LAYERS + 1).astype(int)
"""By layer_id; 0 for a skewed layer."""


def has_truth(hits: pd.DataFrame) -> bool:
    return "particle_id" in hits and "pz" in hits


def filter_hits(hits: pd.DataFrame, filters: Filters) -> pd.DataFrame:
    """Keep the vertical layers, numbered 1 to 24 in a new column `layer`, and apply the truth filters.

    Args:
        hits: PANDA's, as from `read_hits`. Hits without truth skip the truth filters, and noise passes them.
        filters: Which of them to apply; the cut on pz is in GeV/c.

    Example:
        >>> int(trackfpga.filter_hits(hits, config.Filters()).layer.max())
        24
    """
    layer = _VERTICAL_NUMBER[hits.layer_id.to_numpy()]
    rows = np.flatnonzero(layer)
    if has_truth(hits) and filters.use_truth and len(rows):
        rows = rows[_passing(hits, rows, layer[rows], filters)]
    columns = {name: column.to_numpy().take(rows) for name, column in hits.items()}
    return pd.DataFrame(columns | {"layer": layer[rows]}, copy=False)


def _passing(hits: pd.DataFrame, rows: np.ndarray, layer: np.ndarray, filters: Filters) -> np.ndarray:
    event_id, hit_id, particle_id, pz = (
        hits[name].to_numpy()[rows] for name in ("event_id", "hit_id", "particle_id", "pz")
    )
    # Only the first hit of each run of one particle's hits needs looking up.
    changes = np.flatnonzero((event_id[1:] != event_id[:-1]) | (particle_id[1:] != particle_id[:-1])) + 1
    firsts = np.append(0, changes)
    runs = pd.DataFrame({"event": event_id[firsts], "particle": particle_id[firsts]})
    particle = np.repeat(
        runs.groupby(list(runs), sort=False).ngroup().to_numpy(), np.diff(firsts, append=len(rows))
    )
    keep = np.ones(len(rows), bool)
    if filters.truth_min_pz is not None:
        keep &= (np.bincount(particle, pz) / np.bincount(particle) >= filters.truth_min_pz)[particle]
    if filters.truth_one_hit_per_layer:
        crossing = particle * len(VERTICAL_LAYERS) + layer - 1
        lowest = np.full(crossing.max() + 1, hit_id.max())
        np.minimum.at(lowest, crossing, hit_id)
        keep &= lowest[crossing] == hit_id
    return keep | (particle_id < 0)
