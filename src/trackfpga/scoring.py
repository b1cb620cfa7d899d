"""A model at work: from hits to edge scores and tracklets, on any back end."""

import logging
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from trackfpga.convert import BACKENDS, firmware_logits
from trackfpga.detectors.panda import VERTICAL_LAYERS
from trackfpga.errors import InputError
from trackfpga.filtering import has_truth
from trackfpga.graphs import Graphs, truncate
from trackfpga.model import Model
from trackfpga.tracking import find_tracklets

log = logging.getLogger(__name__)


class Scores(NamedTuple):
    values: np.ndarray
    """The probability of each edge; NaN where it is beyond the firmware's capacity."""
    lost: dict[str, int]
    """The `graphs`, `hits` and `edges` beyond the capacity."""


def score_graphs(model: Model, graphs: Mapping[int, Graphs], backend: str = "torch") -> dict[int, Scores]:
    """Score each segment's graphs. Every back end but `torch` cuts them to the capacity first."""
    if backend == "torch":
        nothing = {"graphs": 0, "hits": 0, "edges": 0}
        return {n: Scores(s.network.scores(graphs[n], s.scaling), nothing) for n, s in model.segments.items()}
    if backend not in ("fixed", *BACKENDS):
        raise InputError(
            f"There is no back end `{backend}`. Use one of: torch, fixed, {', '.join(BACKENDS)}."
        )
    cuts = {number: truncate(graphs[number], model.capacity) for number in model.segments}
    fitting = {number: cut.graphs for number, cut in cuts.items()}
    if backend == "fixed":
        logits = {number: segment.fixed.logits(fitting[number]) for number, segment in model.segments.items()}
    else:
        logits = firmware_logits(model, backend, fitting)
    scores = {}
    for number, cut in cuts.items():
        values = np.full(len(cut.kept_edges), np.nan)
        values[cut.kept_edges] = model.segments[number].fixed.to_scores(logits[number])
        scores[number] = Scores(values, cut.lost)
    _warn_of_losses(model, scores)
    return scores


def _warn_of_losses(model: Model, scores: Mapping[int, Scores]) -> None:
    lost = pd.DataFrame([segment.lost for segment in scores.values()]).sum()
    if lost.graphs:
        log.warning(
            f"{lost.graphs} graphs are beyond the capacity of {model.capacity.nodes} nodes and "
            f"{model.capacity.edges} edges: {lost.hits} hits and {lost.edges} edges get no score. "
            "Raise `hardware.max_nodes` and `hardware.max_edges` to keep them."
        )


def tracklets_of(model: Model, segment: int, graphs: Graphs, scores: np.ndarray) -> np.ndarray:
    tracking = model.design.tracking
    return find_tracklets(
        graphs, scores, threshold=model.threshold(segment), method=tracking.method, min_hits=tracking.min_hits
    )


def predict(model: Model, hits: pd.DataFrame, backend: str = "torch") -> pd.DataFrame:
    """Return `event_id, segment, hit_a, hit_b, score` for each edge that gets a score; hit_a is upstream."""
    graphs = _graphs(model, hits)
    tables = []
    for number, scores in score_graphs(model, graphs, backend).items():
        own = graphs[number]
        hit_a, hit_b = own.hit_id[own.edge_index]
        columns = {"segment": number, "hit_a": hit_a, "hit_b": hit_b, "score": scores.values}
        tables.append(pd.DataFrame({"event_id": own.event_id[own.edge_graph], **columns}).dropna())
    return pd.concat(tables).sort_values(["event_id", "segment", "hit_a", "hit_b"], ignore_index=True)


def track(model: Model, hits: pd.DataFrame, backend: str = "torch") -> pd.DataFrame:
    """Return `event_id, hit_id, segment, track_id`, a row for each hit in each segment that spans its layer.

    Tracklets are numbered from 0 within an event. A hit that is filtered out or on no tracklet has -1.
    """
    graphs = _graphs(model, hits)
    tables = []
    for number, scores in score_graphs(model, graphs, backend).items():
        own = graphs[number]
        track_id = tracklets_of(model, number, own, scores.values)
        found = pd.DataFrame(
            {"event_id": own.event_id[own.node_graph], "hit_id": own.hit_id, "track_id": track_id}
        )
        first, last = VERTICAL_LAYERS[np.array(model.design.graphs.spans[number]) - 1]
        spanned = hits.loc[hits.layer_id.between(first, last), ["event_id", "hit_id"]].assign(segment=number)
        tables.append(spanned.merge(found[found.track_id >= 0], how="left"))
    table = pd.concat(tables).sort_values(["event_id", "segment", "hit_id"], ignore_index=True)
    tracklet = table.groupby(["event_id", "segment", "track_id"]).ngroup()
    return table.assign(
        track_id=(tracklet - tracklet.groupby(table.event_id).transform("min")).fillna(-1).astype(int)
    )


def _graphs(model: Model, hits: pd.DataFrame) -> dict[int, Graphs]:
    if model.design.filters.use_truth:
        log.info(
            "The thesis's filters use the truth in these hits, so results are better than an experiment's."
            if has_truth(hits)
            else "The hits have no truth, so the thesis's truth filters are skipped."
        )
    return model.graphs(hits)
