"""How the trigger is trained, applied and evaluated."""

import logging
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.config import Config, Design, Filters, Frames, GraphRules
from trackfpga.core.errors import InputError
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.core.graphs.figures import pair_efficiency
from trackfpga.detectors.panda.conditions import setup_of
from trackfpga.detectors.panda.filters import filter_hits
from trackfpga.methods.interaction.graphs import build_graphs
from trackfpga.methods.interaction.tracklets import (
    segment_means,
    spanned,
    tracklet_headline,
    tracklet_uncertainties,
)
from trackfpga.methods.method import Method, Output, score_graphs
from trackfpga.methods.tables import edge_table, for_every_hit
from trackfpga.methods.trigger.fixed import FixedTrigger
from trackfpga.methods.trigger.graphs import (
    build_trigger_graphs,
    graphs_of_readout,
    read_out,
    with_counted_truth,
    with_slots,
)
from trackfpga.methods.trigger.network import TriggerNetwork, TriggerShape
from trackfpga.methods.trigger.rtl.project import run_events, simulator
from trackfpga.methods.trigger.rtl.words import labelled_hits
from trackfpga.methods.trigger.tracklets import link_tracklets
from trackfpga.nn.metrics import edge_figures, tracklet_figures
from trackfpga.nn.model import Model, Segment
from trackfpga.nn.training import Trained, Watch, fit

log = logging.getLogger(__name__)


class Trigger(Method):
    fixed_kind = FixedTrigger

    def graphs(self, hits: pd.DataFrame, design: Design) -> dict[int, Graphs]:
        return {0: build_trigger_graphs(_live(hits, design), design.trigger.frames)}

    def efficiency(self, hits: pd.DataFrame, design: Design, segment: int, graphs: Graphs) -> float:
        layers = design.trigger.frames.layers
        return pair_efficiency(filter_hits(hits, Filters()), graphs, (layers[0], layers[-1]))

    def load_network(self, shape: Mapping[str, Any]) -> TriggerNetwork:
        return TriggerNetwork(TriggerShape.model_validate(shape))

    def threshold(self, design: Design, segment: Segment) -> float:
        return design.trigger.threshold

    def fit(self, config: Config, train: Graphs, validation: Graphs, watch: Watch) -> tuple[Scaling, Trained]:
        shape = TriggerShape(frames=config.trigger.frames, network=config.trigger.network)
        scaling = Scaling.none()
        return scaling, fit(
            lambda: TriggerNetwork(shape), train, validation, scaling, config.training, config.seed, watch
        )

    def quantize(self, config: Config, segment: Segment, train: Graphs) -> FixedTrigger:
        return FixedTrigger.rounded(segment.network, config.trigger)

    def predict(self, model: Model, hits: pd.DataFrame, backend: str) -> Output:
        if backend == "rtl":
            raise InputError(
                "The trigger puts out tracklets, not every edge's score. Use `track`, or the back end fixed."
            )
        frames = model.design.trigger.frames
        graphs, lost = _graphs(read_out(_live(hits, model.design), frames), frames)
        scores = score_graphs(model, {0: graphs}, backend)[0].values
        return Output([edge_table({0: graphs}, {0: scores})], +lost)

    def track(self, model: Model, hits: pd.DataFrame, backend: str) -> Output:
        """The back end `rtl` only packs the hits into words, runs the Verilog, and unpacks its answer."""
        frames = model.design.trigger.frames
        events = np.unique(hits.event_id)
        readout = read_out(_live(hits, model.design), frames)
        graphs, lost = _graphs(readout, frames)
        if backend == "rtl":
            bench = simulator(model)
            words = run_events(bench, model, readout, events).output
            labelled = labelled_hits(bench.field_map.streams[-1], words, readout, events, frames)
        else:
            labelled = _labelled(model, graphs, score_graphs(model, {0: graphs}, backend)[0].values)
        wanted = spanned(hits, dict(enumerate(frames.segments, start=1)))
        return Output([for_every_hit(wanted, labelled)], +lost)

    def evaluate(self, model: Model, hits: pd.DataFrame) -> dict[str, Any]:
        """The chip sees every hit.

        As with `tracklets`, its tracklets are evaluated on those that the filters keep.
        """
        frames = model.design.trigger.frames
        figures = {}
        graphs, lost = _graphs(read_out(_live(with_counted_truth(hits), model.design), frames), frames)
        evaluated = build_graphs(filter_hits(hits, Filters()), GraphRules(segments=frames.segments))
        for backend in ("torch", "fixed"):
            scores = score_graphs(model, {0: graphs}, backend)[0].values
            labelled = _labelled(model, graphs, scores)
            segments = {}
            for number, own in evaluated.items():
                track_id = own.node_hits().assign(segment=number).merge(labelled, how="left").track_id
                segments[str(number)] = {
                    "tracklets": tracklet_figures(own, track_id.fillna(-1).to_numpy(int))
                }
            edges = edge_figures(graphs.labels, scores, model.segments[0].balanced_threshold)
            figures[backend] = {"edges": edges, "segments": segments, "mean": segment_means(segments)}
        return figures | {"overflow": dict(lost)}

    def headline(self, config: Config, metrics: Mapping[str, Any]) -> dict[str, float]:
        return tracklet_headline(metrics)

    def uncertainties(self, config: Config, metrics: Mapping[str, Any]) -> dict[str, float]:
        return super().uncertainties(config, metrics) | tracklet_uncertainties(metrics["fixed"]["segments"])

    def log_caveats(self, model: Model, lost: Counter[str], had_truth: bool) -> None:
        if model.design.conditions.alignment:
            log.warning(
                "The trigger has the ideal geometry built in, so it takes no notice of the alignment."
            )
        if lost:
            log.warning(
                f"{lost['events']} events overflow the {model.design.trigger.frames.slots} slots of a layer, "
                f"so {lost['hits']} hits are on no tracklet."
            )


def _live(hits: pd.DataFrame, design: Design) -> pd.DataFrame:
    return setup_of(design.conditions).live(hits)


def _graphs(readout: pd.DataFrame, frames: Frames) -> tuple[Graphs, Counter[str]]:
    """Also count the `events` and `hits` that are cut for lack of slots."""
    slotted = with_slots(readout, frames)
    cut = slotted.query("cut")
    return graphs_of_readout(slotted, frames), Counter(events=cut.event_id.nunique(), hits=len(cut))


def _labelled(model: Model, graphs: Graphs, scores: np.ndarray) -> pd.DataFrame:
    nodes = graphs.node_hits()
    heads = link_tracklets(graphs, scores, model.threshold(0), model.design.trigger.frames.segments).heads
    return pd.concat(
        nodes.assign(segment=n, track_id=head)[head >= 0] for n, head in enumerate(heads, start=1)
    )
