"""How good a model is on graphs with truth, in floats and as the firmware computes it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.graphs import Graphs
from trackfpga.model import Model
from trackfpga.ratios import ratio
from trackfpga.scoring import Scores, score_graphs, tracklets_of
from trackfpga.tracking import edge_figures, find_tracklets, tracklet_figures

TRACKLET_RATIOS = ["purity", "coverage", "ghost_rate", "fully_found", "fully_found_of_reconstructed"]


def evaluate(model: Model, graphs: Mapping[int, Graphs]) -> dict[str, Any]:
    """Return the figures of `torch` and of `fixed`, and `quantization`, which compares the two.

    Those of `fixed` count an edge beyond the capacity as rejected. `quantization` leaves such edges out.
    """
    scores = {backend: score_graphs(model, graphs, backend) for backend in ("torch", "fixed")}
    figures = {backend: _figures(model, graphs, scores[backend]) for backend in scores}
    figures["quantization"] = {
        str(number): _difference(
            graphs[number].labels, scores["torch"][number].values, scores["fixed"][number].values
        )
        for number in model.segments
    }
    return figures


def _figures(model: Model, graphs: Mapping[int, Graphs], scores: Mapping[int, Scores]) -> dict[str, Any]:
    segments: dict[str, dict[str, Any]] = {}
    for number, (values, lost) in scores.items():
        own, balanced = graphs[number], model.segments[number].balanced_threshold
        segments[str(number)] = {
            "edges": edge_figures(own.labels, values, balanced),
            "tracklets": tracklet_figures(own, tracklets_of(model, number, own, values)),
            "components": tracklet_figures(
                own, find_tracklets(own, values, threshold=balanced, method="components")
            ),
            "beyond_capacity": lost,
        }
    means = {
        method: pd.DataFrame([segment[method] for segment in segments.values()])[TRACKLET_RATIOS]
        .mean()
        .to_dict()
        for method in ("tracklets", "components")
    }
    return {"segments": segments, "mean": means}


def _difference(labels: np.ndarray, floating: np.ndarray, fixed: np.ndarray) -> dict[str, float]:
    scored = ~np.isnan(fixed)
    float_auc, fixed_auc = (
        edge_figures(labels[scored], scores[scored], 0.5)["auc"] for scores in (floating, fixed)
    )
    return {
        "auc_loss": float_auc - fixed_auc,
        "score_difference": ratio(np.abs(floating - fixed)[scored].sum(), scored.sum()),
    }
