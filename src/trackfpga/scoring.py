"""A model at work: edge scores on any back end, and the tracklets or tracks that they give."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from trackfpga.convert import BACKENDS, firmware_logits, trigger
from trackfpga.convert.core import require_firmware
from trackfpga.convert.trigger.words import Stream, unpack
from trackfpga.errors import InputError
from trackfpga.graphs import Graphs, truncate
from trackfpga.graphs.frames import graphs_of_readout, read_out, with_slots
from trackfpga.model import Model
from trackfpga.tracking import edge_figures, find_tracklets
from trackfpga.tracking.chains import find_chains
from trackfpga.tracking.tracks import Found, Straws, classical_seeds, find_tracks, network_seeds


class Scores(NamedTuple):
    values: np.ndarray
    """The probability of each edge; NaN where it is beyond the firmware's capacity."""
    lost: dict[str, int]
    """The `graphs`, `hits` and `edges` beyond the capacity."""


def score_graphs(model: Model, graphs: Mapping[int, Graphs], backend: str = "torch") -> dict[int, Scores]:
    """Score each segment's graphs. For the thesis's route, all back ends but `torch` cut them to capacity."""
    nothing = {"graphs": 0, "hits": 0, "edges": 0}
    if backend == "torch":
        return {n: Scores(s.network.scores(graphs[n], s.scaling), nothing) for n, s in model.segments.items()}
    if backend not in ("fixed", *BACKENDS):
        raise InputError(
            f"There is no back end `{backend}`. Use one of: torch, fixed, {', '.join(BACKENDS)}."
        )
    whole = model.segments[0].integers if model.design.finds != "tracklets" else None
    if whole and backend == "fixed":
        return {0: Scores(whole.to_scores(whole.logits(graphs[0])), nothing)}
    if model.on_chip:
        raise InputError(
            "The trigger puts out tracklets, not every edge's score. Use `track`, or the back end fixed."
        )
    require_firmware(model.design)
    integers = {number: segment.fixed for number, segment in model.segments.items()}
    cuts = {number: truncate(graphs[number], model.capacity) for number in model.segments}
    fitting = {number: cut.graphs for number, cut in cuts.items()}
    if backend == "fixed":
        logits = {number: fixed.logits(fitting[number]) for number, fixed in integers.items()}
    else:
        logits = firmware_logits(model, backend, fitting)
    scores = {}
    for number, cut in cuts.items():
        values = np.full(len(cut.kept_edges), np.nan)
        values[cut.kept_edges] = integers[number].to_scores(logits[number])
        scores[number] = Scores(values, cut.lost)
    return scores


def mean_auc(model: Model, graphs: Mapping[int, Graphs], backend: str) -> float:
    """Return the mean of the segments' AUCs."""
    scores = score_graphs(model, graphs, backend)
    return float(
        np.mean([edge_figures(graphs[n].labels, own.values, 0.5)["auc"] for n, own in scores.items()])
    )


def tracklets_of(model: Model, segment: int, graphs: Graphs, scores: np.ndarray) -> np.ndarray:
    tracking = model.design.tracking
    return find_tracklets(
        graphs, scores, threshold=model.threshold(segment), method=tracking.method, min_hits=tracking.min_hits
    )


def chip_tracklets(model: Model, hits: pd.DataFrame, backend: str) -> pd.DataFrame:
    """Return `event_id, hit_id, segment, track_id` of the hits on a tracklet.

    The back end `rtl` only packs the hits into words, runs the Verilog, and unpacks its answer.
    """
    frames, events = model.design.trigger.frames, np.unique(hits.event_id)
    readout = read_out(hits, frames)
    if backend in BACKENDS:
        require_firmware(model.design, backend)
        with trigger.simulator(model) as program:
            words = trigger.run_events(program, model, readout, events).files["labels.hex"]
        return unpack(Stream.of_labels(words), readout, events, frames)
    graphs = graphs_of_readout(with_slots(readout, frames), frames)
    scores = score_graphs(model, {0: graphs}, backend)[0].values
    nodes = graphs.node_hits()
    heads = find_chains(graphs, scores, model.threshold(0), frames.segments).heads
    tables = [
        nodes.assign(segment=number, track_id=head)[head >= 0] for number, head in enumerate(heads, start=1)
    ]
    return pd.concat(tables)


def overflow(model: Model, hits: pd.DataFrame) -> dict[str, int]:
    """Count the `events` and `hits` that the trigger cuts for lack of slots."""
    frames = model.design.trigger.frames
    cut = with_slots(read_out(hits, frames), frames).query("cut")
    return {"events": cut.event_id.nunique(), "hits": len(cut)}


def tracks_of(model: Model, hits: pd.DataFrame, backend: str = "torch") -> Found:
    """Find whole tracks, with the finder that the model's `tracks.finder` names.

    Hits with one wire and one isochrone count once, and all go to the same track.
    """
    tracks, straws = model.design.tracks, Straws.of(hits)
    if (copies := straws.copies).any():  # they would pass for a second track on top of the first
        found, track_id = (
            tracks_of(model, hits.iloc[straws.rows[~copies]], backend),
            np.empty(len(hits), np.int64),
        )
        track_id[straws.rows] = found.track_id[np.cumsum(~copies) - 1]
        return found._replace(track_id=track_id)
    if tracks.finder == "classical":
        if backend != "torch":
            raise InputError(
                f"The classical finder has no network to run on `{backend}`. Leave out --backend."
            )
        return find_tracks(straws, classical_seeds(straws, tracks.classical), tracks.classical)
    graphs = model.graphs(hits)
    scores = score_graphs(model, graphs, backend)[0].values
    return find_tracks(straws, network_seeds(straws, graphs[0], scores, tracks.network), tracks.network)
