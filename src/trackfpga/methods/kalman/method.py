"""PANDA's whole tracks, on the host: seeds from a network or from single hits, and a Kalman filter."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import pandas as pd

from trackfpga.config import Config, Design
from trackfpga.core.graphs import Graphs
from trackfpga.core.graphs.figures import pair_efficiency
from trackfpga.core.uncertainties import auc_error
from trackfpga.core.workers import Workers
from trackfpga.detectors.panda.conditions import setup_of
from trackfpga.detectors.panda.geometry import LAYERS
from trackfpga.methods.fitted.plausibility import watched
from trackfpga.methods.interaction.method import Interaction
from trackfpga.methods.kalman.finder import COVARIANCE, Found
from trackfpga.methods.kalman.metrics import matches_of, track_figures
from trackfpga.methods.kalman.stereo import build_stereo_graphs, labelled
from trackfpga.methods.kalman.straws import placed
from trackfpga.methods.kalman.stream_edges import edges_in_stream
from trackfpga.methods.kalman.tracking import tracks_in_events, tracks_in_stream, tracks_of
from trackfpga.methods.method import Output, score_graphs
from trackfpga.nn.metrics import edge_figures
from trackfpga.nn.model import Model, Segment

FINDERS = ("network", "classical")


class Kalman(Interaction):
    fits_tracks = True
    takes_streams = True

    def graphs(self, hits: pd.DataFrame, design: Design) -> dict[int, Graphs]:
        return {0: build_stereo_graphs(hits, design.tracks.graph, design.conditions)}

    def efficiency(self, hits: pd.DataFrame, design: Design, segment: int, graphs: Graphs) -> float:
        every = labelled(placed(hits), design.tracks.graph)
        return pair_efficiency(
            every.assign(layer=every.layer_id), graphs, (1, LAYERS), design.tracks.graph.max_skip
        )

    def threshold(self, design: Design, segment: Segment) -> float:
        return design.tracks.network.threshold

    def track(self, model: Model, hits: pd.DataFrame, backend: str) -> Output:
        """The second table has a row for each fitted track."""
        found = tracks_in_events(model, hits, backend)
        on_tracks = hits[["event_id", "hit_id"]].assign(track_id=found.track_id).reset_index(drop=True)
        return Output([on_tracks, _as_asked(model, found.tracks)], Counter())

    def predict_stream(
        self, model: Model, chunks: Iterator[pd.DataFrame], backend: str, workers: Workers
    ) -> Iterator[Output]:
        return edges_in_stream(model, chunks, backend, workers)

    def track_stream(
        self, model: Model, chunks: Iterator[pd.DataFrame], backend: str, workers: Workers
    ) -> Iterator[Output]:
        track = partial(tracks_in_stream, model, backend=backend, workers=workers)
        for (on_tracks, tracks), lost in watched(track, chunks, setup_of(model.design.conditions)):
            yield Output([on_tracks, _as_asked(model, tracks)], lost)

    def evaluate(self, model: Model, hits: pd.DataFrame) -> dict[str, Any]:
        return self.assess(model, hits)[0]

    def assess(self, model: Model, hits: pd.DataFrame) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        graphs = model.graphs(hits)
        hits = evaluated_part(hits)
        segment = model.segments[0]

        def edges(backend: str) -> dict[str, float]:
            scores = score_graphs(model, graphs, backend)[0].values
            return edge_figures(graphs[0].labels, scores, segment.balanced_threshold)

        def tracks(finder: str, backend: str = "torch") -> Found:
            return tracks_of(model.with_settings({"tracks.finder": finder}), hits, backend)

        found = {finder: tracks(finder) for finder in FINDERS}
        figures: dict[str, Any] = {"edges": edges("torch")}
        figures |= {finder: track_figures(hits, own) for finder, own in found.items()}
        if segment.integers:
            figures["fixed"] = {
                "edges": edges("fixed"),
                "network": track_figures(hits, tracks("network", "fixed")),
            }
        return figures, {"matches": matches_of(hits, found[model.design.tracks.finder])}

    def headline(self, config: Config, metrics: Mapping[str, Any]) -> dict[str, float]:
        found, figures = metrics[config.tracks.finder], {"auc_torch": metrics["edges"]["auc"]}
        if integers := metrics.get("fixed"):
            found, figures["auc_fixed"] = integers.get(config.tracks.finder, found), integers["edges"]["auc"]
        names = "efficiency", "perfect", "ghost_rate", "clone_rate", "momentum_error"
        return figures | {name: found[name] for name in names}

    def uncertainties(self, config: Config, metrics: Mapping[str, Any]) -> dict[str, float]:
        return metrics[config.tracks.finder]["uncertainties"] | {"auc_torch": auc_error(metrics["edges"])}


def _as_asked(model: Model, tracks: pd.DataFrame) -> pd.DataFrame:
    return tracks if model.design.tracks.covariance else tracks.drop(columns=list(COVARIANCE))


def evaluated_part(hits: pd.DataFrame) -> pd.DataFrame:
    """Of a training mix from `simulation.rates`, only the framed events. Its bursts make up no one stream."""
    if not {"iso", "time"} <= set(hits):
        return hits
    return hits[hits.iso.notna()].reset_index(drop=True)
