"""A network for each segment of PANDA's tracker, and tracklets from its edges."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.config import Config, Design
from trackfpga.core.graphs import Graphs
from trackfpga.core.graphs.figures import pair_efficiency
from trackfpga.core.uncertainties import auc_error, error_of_average, share_error
from trackfpga.detectors.panda.conditions import setup_of
from trackfpga.detectors.panda.filters import filter_hits
from trackfpga.detectors.panda.geometry import VERTICAL_LAYERS
from trackfpga.methods.interaction.components import find_tracklets
from trackfpga.methods.interaction.graphs import build_graphs
from trackfpga.methods.interaction.method import Interaction
from trackfpga.methods.method import Output, Scores, score_graphs
from trackfpga.methods.tables import for_every_hit
from trackfpga.nn.metrics import edge_figures, quantization_figures, tracklet_figures
from trackfpga.nn.model import Model

TRACKLET_RATIOS = ["purity", "coverage", "ghost_rate", "fully_found", "fully_found_of_reconstructed"]
log = logging.getLogger(__name__)


class Tracklets(Interaction):
    def graphs(self, hits: pd.DataFrame, design: Design) -> dict[int, Graphs]:
        setup = setup_of(design.conditions)
        return build_graphs(filter_hits(setup.aligned(setup.live(hits)), design.filters), design.graphs)

    def segments(self, design: Design) -> list[int]:
        return list(design.graphs.spans)

    def efficiency(self, hits: pd.DataFrame, design: Design, segment: int, graphs: Graphs) -> float:
        return pair_efficiency(filter_hits(hits, design.filters), graphs, design.graphs.spans[segment])

    def feature_names(self, design: Design) -> tuple[Sequence[str], Sequence[str]]:
        return design.graphs.features, [f"d{name}" for name in design.graphs.features]

    def track(self, model: Model, hits: pd.DataFrame, backend: str) -> Output:
        graphs = model.graphs(hits)
        scores = score_graphs(model, graphs, backend)
        labelled = pd.concat(
            own.node_hits().assign(
                segment=number, track_id=_tracklets(model, number, own, scores[number].values)
            )
            for number, own in graphs.items()
        )
        table = for_every_hit(spanned(hits, model.design.graphs.spans), labelled)
        return Output([table], self.caveats(model, graphs, scores, backend))

    def evaluate(self, model: Model, hits: pd.DataFrame) -> dict[str, Any]:
        graphs = model.graphs(hits)
        scores = {backend: score_graphs(model, graphs, backend) for backend in ("torch", "fixed")}
        figures = {backend: _figures(model, graphs, scores[backend]) for backend in scores}
        figures["quantization"] = {
            str(n): quantization_figures(own.labels, scores["torch"][n].values, scores["fixed"][n].values)
            for n, own in graphs.items()
        }
        return figures

    def headline(self, config: Config, metrics: Mapping[str, Any]) -> dict[str, float]:
        return tracklet_headline(metrics)

    def uncertainties(self, config: Config, metrics: Mapping[str, Any]) -> dict[str, float]:
        errors = tracklet_uncertainties(metrics["fixed"]["segments"])
        for backend in ("torch", "fixed"):
            segments = metrics[backend]["segments"].values()
            errors[f"auc_{backend}"] = error_of_average([auc_error(own["edges"]) for own in segments])
        return errors

    def filters_by_truth(self, model: Model) -> bool:
        return model.design.filters.use_truth

    def log_caveats(self, model: Model, lost: Counter[str], had_truth: bool) -> None:
        if self.filters_by_truth(model):
            log.info(
                "The model's filters use the truth in these hits, so results are better than an experiment's."
                if had_truth
                else "The hits have no truth, so the model's truth filters are skipped."
            )
        super().log_caveats(model, lost, had_truth)


def tracklet_headline(metrics: Mapping[str, Any]) -> dict[str, float]:
    """Figures of several segments are their means."""
    figures = {}
    tracklets = metrics["fixed"]["mean"]["tracklets"]
    for backend in ("torch", "fixed"):
        scored = [metrics[backend]] if "edges" in metrics[backend] else metrics[backend]["segments"].values()
        figures[f"auc_{backend}"] = pd.Series([own["edges"]["auc"] for own in scored], dtype=float).mean()
    return figures | {name: tracklets[name] for name in TRACKLET_RATIOS[:-1]}


def spanned(hits: pd.DataFrame, spans: Mapping[int, tuple[int, int]]) -> pd.DataFrame:
    """Return a row for each hit in each segment that spans its layer."""
    rows = [
        hits.loc[hits.layer_id.between(*VERTICAL_LAYERS[np.array(span) - 1]), ["event_id", "hit_id"]].assign(
            segment=number
        )
        for number, span in spans.items()
    ]
    return pd.concat(rows).sort_values(["event_id", "segment", "hit_id"])


def segment_means(segments: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    return {
        way: pd.DataFrame([segment[way] for segment in segments.values()])[TRACKLET_RATIOS].mean().to_dict()
        for way in ("tracklets", "components")
        if all(way in segment for segment in segments.values())
    }


def tracklet_uncertainties(segments: Mapping[str, dict[str, Any]]) -> dict[str, float]:
    """Return those of the tracklets' figures in `segment_means`."""
    errors = pd.DataFrame(
        {
            "purity": own["purity_error"],
            "coverage": own["coverage_error"],
            "ghost_rate": share_error(own["ghost_rate"], own["tracklets"]),
            "fully_found": share_error(own["fully_found"], own["true_tracklets"]),
            "fully_found_of_reconstructed": share_error(
                own["fully_found_of_reconstructed"], own["tracklets"]
            ),
        }
        for own in (segment["tracklets"] for segment in segments.values())
    )
    return {name: error_of_average(own) for name, own in errors.items()}


def _tracklets(model: Model, segment: int, graphs: Graphs, scores: np.ndarray) -> np.ndarray:
    tracking = model.design.tracking
    return find_tracklets(
        graphs, scores, threshold=model.threshold(segment), method=tracking.method, min_hits=tracking.min_hits
    )


def _figures(model: Model, graphs: Mapping[int, Graphs], scores: Mapping[int, Scores]) -> dict[str, Any]:
    segments: dict[str, dict[str, Any]] = {}
    for number, (values, lost) in scores.items():
        own = graphs[number]
        balanced = model.segments[number].balanced_threshold
        segments[str(number)] = {
            "edges": edge_figures(own.labels, values, balanced),
            "tracklets": tracklet_figures(own, _tracklets(model, number, own, values)),
            "components": tracklet_figures(
                own, find_tracklets(own, values, threshold=balanced, method="components")
            ),
            "beyond_capacity": lost,
        }
    return {"segments": segments, "mean": segment_means(segments)}
