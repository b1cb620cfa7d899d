"""How good a model is on hits with truth."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.config import Filters, GraphRules
from trackfpga.errors import InputError
from trackfpga.filtering import filter_hits, has_truth
from trackfpga.graphs import Graphs, build_graphs
from trackfpga.model import Model
from trackfpga.ratios import ratio
from trackfpga.scoring import Scores, chip_tracklets, overflow, score_graphs, tracklets_of, tracks_of
from trackfpga.tracking import edge_figures, find_tracklets, tracklet_figures
from trackfpga.tracking.tracks import track_figures

FINDERS = ("network", "classical")
TRACKLET_RATIOS = ["purity", "coverage", "ghost_rate", "fully_found", "fully_found_of_reconstructed"]


def evaluate(model: Model, hits: pd.DataFrame) -> dict[str, Any]:
    """Return a model's figures on hits with truth.

    For tracklets they are under `torch`, `fixed`, and `quantization`, which compares the two. `fixed`
    counts an edge beyond the capacity as rejected; `quantization` leaves such edges out. For whole tracks
    they are under `edges`, and under `network` and `classical` for the two finders, with `fixed` if the
    model has integers. The trigger has `torch`, `fixed` and `overflow`.
    """
    if not has_truth(hits):
        raise InputError("The hits have no truth to evaluate against. Add the columns particle_id and pz.")
    if model.on_chip:
        return _of_chip_tracklets(model, hits)
    return (
        _of_tracks(model, hits)
        if model.design.finds == "tracks"
        else _of_tracklets(model, model.graphs(hits))
    )


def _of_chip_tracklets(model: Model, hits: pd.DataFrame) -> dict[str, Any]:
    """The chip sees every hit. Like the thesis's, its tracklets are judged on those that the filters keep."""
    graphs, figures = model.graphs(hits), {}
    judged = build_graphs(
        filter_hits(hits, Filters()), GraphRules(segments=model.design.trigger.frames.segments)
    )
    for backend in ("torch", "fixed"):
        labelled, segments = chip_tracklets(model, hits, backend), {}
        for number, own in judged.items():
            nodes = own.node_hits().assign(segment=number)
            track_id = nodes.merge(labelled, how="left").track_id.fillna(-1).to_numpy(int)
            segments[str(number)] = {"tracklets": tracklet_figures(own, track_id)}
        scores = score_graphs(model, graphs, backend)[0].values
        edges = edge_figures(graphs[0].labels, scores, model.segments[0].balanced_threshold)
        figures[backend] = {"edges": edges, "segments": segments, "mean": _means(segments)}
    return figures | {"overflow": overflow(model, hits)}


def _of_tracks(model: Model, hits: pd.DataFrame) -> dict[str, Any]:
    graphs, segment = model.graphs(hits), model.segments[0]

    def edges(backend: str) -> dict[str, float]:
        return edge_figures(
            graphs[0].labels, score_graphs(model, graphs, backend)[0].values, segment.balanced_threshold
        )

    def tracks(finder: str, backend: str = "torch") -> dict[str, Any]:
        return track_figures(hits, tracks_of(model.with_settings({"tracks.finder": finder}), hits, backend))

    figures: dict[str, Any] = {"edges": edges("torch")} | {finder: tracks(finder) for finder in FINDERS}
    if segment.integers:
        figures["fixed"] = {"edges": edges("fixed"), "network": tracks("network", "fixed")}
    return figures


def _of_tracklets(model: Model, graphs: Mapping[int, Graphs]) -> dict[str, Any]:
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
    return {"segments": segments, "mean": _means(segments)}


def _means(segments: Mapping[str, dict[str, Any]]) -> dict[str, Any]:
    return {
        method: pd.DataFrame([segment[method] for segment in segments.values()])[TRACKLET_RATIOS]
        .mean()
        .to_dict()
        for method in ("tracklets", "components")
        if all(method in segment for segment in segments.values())
    }


def _difference(labels: np.ndarray, floating: np.ndarray, fixed: np.ndarray) -> dict[str, float]:
    scored = ~np.isnan(fixed)
    float_auc, fixed_auc = (
        edge_figures(labels[scored], scores[scored], 0.5)["auc"] for scores in (floating, fixed)
    )
    return {
        "auc_loss": float_auc - fixed_auc,
        "score_difference": ratio(np.abs(floating - fixed)[scored].sum(), scored.sum()),
    }
