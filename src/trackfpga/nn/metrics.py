"""The figures of merit for edges and for tracklets."""

import math

import numpy as np
import pandas as pd

from trackfpga.core.graphs import Graphs
from trackfpga.core.keys import PARTICLE, TRACK
from trackfpga.core.ratios import ratio
from trackfpga.core.uncertainties import mean_error

GHOST_BELOW_PURITY = 0.8
RECONSTRUCTIBLE_HITS = 3


def balanced_threshold(labels: np.ndarray, scores: np.ndarray) -> float:
    """Return the score at which purity and efficiency are closest to equal."""
    from sklearn.metrics import precision_recall_curve  # slow to import, and tracking needs none of it

    purity, efficiency, thresholds = precision_recall_curve(labels, scores)
    gap = np.where(efficiency > 0, np.abs(purity - efficiency), np.inf)
    return float(thresholds[gap[:-1].argmin()])


def edge_figures(labels: np.ndarray, scores: np.ndarray, threshold: float) -> dict[str, float]:
    """Return the AUC, and the confusion matrix at `threshold`. An edge with no score (NaN) counts as 0."""
    from sklearn.metrics import roc_auc_score

    scores = np.nan_to_num(scores)
    passed = scores >= threshold
    found = int((passed & labels).sum())
    return {
        "auc": float(roc_auc_score(labels, scores)) if 0 < labels.sum() < len(labels) else math.nan,
        "threshold": threshold,
        "purity": ratio(found, passed.sum()),
        "efficiency": ratio(found, labels.sum()),
        "true_passed": found,
        "true_rejected": int((~passed & labels).sum()),
        "false_passed": int((passed & ~labels).sum()),
        "false_rejected": int((~passed & ~labels).sum()),
    }


def majorities(
    event_id: np.ndarray, track_id: np.ndarray, particle_id: np.ndarray, min_hits: int
) -> pd.DataFrame:
    """Return a row for each track of `min_hits` or more, with its commonest particle, purity and coverage."""
    # Each noise hit stands for a particle of its own, which sorts before the real ones.
    particle_id = np.where(particle_id >= 0, particle_id, -1 - np.arange(len(track_id)))
    hits = pd.DataFrame({"event_id": event_id, "track_id": track_id, "particle_id": particle_id})
    rows = hits[hits.track_id >= 0].groupby([*TRACK, "particle_id"]).size().rename("shared").reset_index()
    rows["hits"] = rows.groupby(TRACK).shared.transform("sum")
    rows = rows.sort_values("shared", kind="stable").drop_duplicates(TRACK, keep="last")
    rows = rows[rows.hits >= min_hits].join(hits.groupby(PARTICLE).size().rename("left"), on=PARTICLE)
    shared = rows.shared * (rows.particle_id >= 0)
    return rows[[*TRACK, "particle_id"]].assign(purity=shared / rows.hits, coverage=shared / rows.left)


def tracklet_figures(graphs: Graphs, track_id: np.ndarray) -> dict[str, float]:
    """Compare the tracklets of three hits or more with their majority particles.

    `purity` is the majority's share of the tracklet, and `coverage` the tracklet's share of the majority's
    hits in this segment; both are means over tracklets. A ghost has a purity below 0.8. A perfect tracklet
    has 1 for both: `fully_found` counts those over the particles with three hits or more, and
    `fully_found_of_reconstructed` over the tracklets. An `_error` is that of a mean.
    """
    rows = majorities(graphs.node_graph, track_id, graphs.particle_id, RECONSTRUCTIBLE_HITS)
    purity, coverage = rows.purity, rows.coverage
    perfect = ((purity == 1) & (coverage == 1)).sum()
    hits = pd.DataFrame({"graph": graphs.node_graph, "particle": graphs.particle_id})
    wanted = int((hits[hits.particle >= 0].value_counts() >= RECONSTRUCTIBLE_HITS).sum())
    return {
        "tracklets": len(rows),
        "true_tracklets": wanted,
        "purity": ratio(purity.sum(), len(rows)),
        "purity_error": mean_error(purity),
        "coverage": ratio(coverage.sum(), len(rows)),
        "coverage_error": mean_error(coverage),
        "ghost_rate": ratio((purity < GHOST_BELOW_PURITY).sum(), len(rows)),
        "fully_found": ratio(perfect, wanted),
        "fully_found_of_reconstructed": ratio(perfect, len(rows)),
    }


def quantization_figures(labels: np.ndarray, floating: np.ndarray, fixed: np.ndarray) -> dict[str, float]:
    """Compare fixed-point scores with float ones, leaving out the edges beyond the capacity."""
    scored = ~np.isnan(fixed)
    float_auc, fixed_auc = (
        edge_figures(labels[scored], own[scored], 0.5)["auc"] for own in (floating, fixed)
    )
    return {
        "auc_loss": float_auc - fixed_auc,
        "score_difference": ratio(np.abs(floating - fixed)[scored].sum(), scored.sum()),
    }
