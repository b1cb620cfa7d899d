"""The thesis's figures of merit, for edges and for tracklets."""

import math

import numpy as np
import pandas as pd
from sklearn.metrics import precision_recall_curve, roc_auc_score

from trackfpga.graphs import Graphs
from trackfpga.ratios import ratio

GHOST_BELOW_PURITY = 0.8
RECONSTRUCTIBLE_HITS = 3


def balanced_threshold(labels: np.ndarray, scores: np.ndarray) -> float:
    """Return the score at which purity and efficiency are closest to equal."""
    purity, efficiency, thresholds = precision_recall_curve(labels, scores)
    gap = np.where(efficiency > 0, np.abs(purity - efficiency), np.inf)
    return float(thresholds[gap[:-1].argmin()])


def edge_figures(labels: np.ndarray, scores: np.ndarray, threshold: float) -> dict[str, float]:
    """Return the AUC, and the confusion matrix at `threshold`. An edge with no score (NaN) counts as 0."""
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


def tracklet_figures(graphs: Graphs, track_id: np.ndarray) -> dict[str, float]:
    """Hold the tracklets of three hits or more against their majority particles.

    `purity` is the majority's share of the tracklet, and `coverage` the tracklet's share of the majority's
    hits in this segment; both are means over tracklets. A ghost has a purity below 0.8. A perfect tracklet
    has 1 for both: `fully_found` counts those over the particles with three hits or more, and
    `fully_found_of_reconstructed` over the tracklets, as the thesis does.
    """
    # Each noise hit stands for a particle of its own, which sorts before the real ones.
    particle = np.where(graphs.particle_id >= 0, graphs.particle_id, -1 - np.arange(len(track_id)))
    hits = pd.DataFrame({"graph": graphs.node_graph, "track": track_id, "particle": particle})
    particle_hits = hits.groupby(["graph", "particle"]).size().rename("particle_hits")
    rows = hits[hits.track >= 0].groupby(["graph", "track", "particle"]).size().rename("shared").reset_index()
    rows["hits"] = rows.groupby(["graph", "track"]).shared.transform("sum")
    rows = rows.sort_values("shared", kind="stable").drop_duplicates(["graph", "track"], keep="last")
    rows = rows[rows.hits >= RECONSTRUCTIBLE_HITS].join(particle_hits, on=["graph", "particle"])
    shared = rows.shared * (rows.particle >= 0)
    purity, coverage = shared / rows.hits, shared / rows.particle_hits
    perfect = ((purity == 1) & (coverage == 1)).sum()
    wanted = int((particle_hits >= RECONSTRUCTIBLE_HITS).sum())
    return {
        "tracklets": len(rows),
        "true_tracklets": wanted,
        "purity": ratio(purity.sum(), len(rows)),
        "coverage": ratio(coverage.sum(), len(rows)),
        "ghost_rate": ratio((purity < GHOST_BELOW_PURITY).sum(), len(rows)),
        "fully_found": ratio(perfect, wanted),
        "fully_found_of_reconstructed": ratio(perfect, len(rows)),
    }
