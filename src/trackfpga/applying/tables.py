"""From a table of hits to tables of edges, tracklets or tracks."""

import logging
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from trackfpga.detectors.panda import VERTICAL_LAYERS
from trackfpga.errors import InputError
from trackfpga.filtering import has_truth
from trackfpga.model import Model
from trackfpga.scoring import Scores, chip_tracklets, overflow, score_graphs, tracklets_of, tracks_of

log = logging.getLogger(__name__)


class Output(NamedTuple):
    tables: list[pd.DataFrame]
    lost: Counter[str]
    """Counts of what lies beyond the firmware's capacity."""
    had_truth: bool


def predict(model: Model, hits: pd.DataFrame, backend: str = "torch") -> pd.DataFrame:
    """Return `event_id, segment, hit_a, hit_b, score` for each edge that gets a score; hit_a is upstream."""
    return tell_of(model, edge_tables(model, hits, backend)).tables[0]


def track(model: Model, hits: pd.DataFrame, backend: str = "torch") -> pd.DataFrame:
    """Return `event_id, hit_id, track_id`. Tracks count from 0 within an event, and -1 is on no track.

    For tracklets there is also `segment`, and a row for each hit in each segment that spans its layer.
    """
    return tell_of(model, track_tables(model, hits, backend)).tables[0]


def fit_tracks(model: Model, hits: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the table of `track`, and one with a row for each track: its position, slopes and momentum."""
    require_fit(model)
    on_tracks, tracks = track_tables(model, hits, "torch").tables
    return on_tracks, tracks


def require_fit(model: Model) -> None:
    if model.design.finds != "tracks":
        raise InputError(
            f"{model.design.name} finds tracklets, which have no fit. Use a model such as panda-fts."
        )


def edge_tables(model: Model, hits: pd.DataFrame, backend: str) -> Output:
    graphs, tables = model.graphs(hits), []
    scores = score_graphs(model, graphs, backend)
    for number, own in graphs.items():
        hit_a, hit_b = own.hit_id[own.edge_index]
        columns = {"segment": number, "hit_a": hit_a, "hit_b": hit_b, "score": scores[number].values}
        tables.append(pd.DataFrame({"event_id": own.event_id[own.edge_graph], **columns}).dropna())
    table = pd.concat(tables).sort_values(["event_id", "segment", "hit_a", "hit_b"], ignore_index=True)
    lost = +Counter(overflow(model, hits)) if model.on_chip else _lost(scores)
    return Output([table], lost, has_truth(hits))


def track_tables(model: Model, hits: pd.DataFrame, backend: str) -> Output:
    if model.design.finds == "tracks":
        found = tracks_of(model, hits, backend)
        on_tracks = hits[["event_id", "hit_id"]].assign(track_id=found.track_id).reset_index(drop=True)
        return Output([on_tracks, found.tracks], Counter(), has_truth(hits))
    if model.on_chip:
        labelled, spans = (
            chip_tracklets(model, hits, backend),
            dict(enumerate(model.design.trigger.frames.segments, start=1)),
        )
        return Output(
            [_for_every_hit(hits, labelled, spans)], +Counter(overflow(model, hits)), has_truth(hits)
        )
    graphs, tables = model.graphs(hits), []
    scores = score_graphs(model, graphs, backend)
    for number, own in graphs.items():
        track_id = tracklets_of(model, number, own, scores[number].values)
        tables.append(own.node_hits().assign(segment=number, track_id=track_id)[track_id >= 0])
    return Output(
        [_for_every_hit(hits, pd.concat(tables), model.design.spans)], _lost(scores), has_truth(hits)
    )


def _for_every_hit(
    hits: pd.DataFrame, labelled: pd.DataFrame, spans: Mapping[int, tuple[int, int]]
) -> pd.DataFrame:
    """Add the hits on no tracklet, and number each event's tracklets in the order of their labels."""
    spanned = [
        hits.loc[hits.layer_id.between(*VERTICAL_LAYERS[np.array(span) - 1]), ["event_id", "hit_id"]].assign(
            segment=number
        )
        for number, span in spans.items()
    ]
    table = (
        pd.concat(spanned)
        .merge(labelled, how="left")
        .sort_values(["event_id", "segment", "hit_id"], ignore_index=True)
    )
    tracklet = table.groupby(["event_id", "segment", "track_id"]).ngroup()
    return table.assign(
        track_id=(tracklet - tracklet.groupby(table.event_id).transform("min")).fillna(-1).astype(int)
    )


def _lost(scores: Mapping[int, Scores]) -> Counter[str]:
    return sum((Counter(segment.lost) for segment in scores.values()), Counter())


def tell_of(model: Model, output: Output) -> Output:
    """Log what a user must know to read the tables."""
    lost, design = output.lost, model.design
    if design.finds == "tracklets" and design.filters.use_truth:
        log.info(
            "The thesis's filters use the truth in these hits, so results are better than an experiment's."
            if output.had_truth
            else "The hits have no truth, so the thesis's truth filters are skipped."
        )
    if lost and model.on_chip:
        log.warning(
            f"{lost['events']} events overflow the {design.trigger.frames.slots} slots of a layer, "
            f"so {lost['hits']} hits are on no tracklet."
        )
    elif lost:
        log.warning(
            f"{lost['graphs']} graphs are beyond the capacity of {model.capacity.nodes} nodes and "
            f"{model.capacity.edges} edges: {lost['hits']} hits and {lost['edges']} edges get no score. "
            "Raise `hardware.max_nodes` and `hardware.max_edges` to keep them."
        )
    return output
