"""PANDA's whole tracks, on the host: seeds from a network or from single hits, and a Kalman filter."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.config import Config, Design
from trackfpga.core.errors import InputError
from trackfpga.core.graphs import Graphs
from trackfpga.core.graphs.figures import pair_efficiency
from trackfpga.detectors.panda.conditions import Setup, setups_of
from trackfpga.detectors.panda.geometry import LAYERS
from trackfpga.methods.interaction.method import Interaction
from trackfpga.methods.kalman.finder import COVARIANCE, Found, find_tracks
from trackfpga.methods.kalman.metrics import matches_of, track_figures
from trackfpga.methods.kalman.seeds import classical_seeds, network_seeds
from trackfpga.methods.kalman.stereo import build_stereo_graphs
from trackfpga.methods.kalman.straws import Straws
from trackfpga.methods.method import Output, score_graphs
from trackfpga.nn.metrics import edge_figures
from trackfpga.nn.model import Model

FINDERS = ("network", "classical")


class Kalman(Interaction):
    fits_tracks = True

    def graphs(self, hits: pd.DataFrame, design: Design) -> dict[int, Graphs]:
        return {0: build_stereo_graphs(hits, design.tracks.graph, design.conditions)}

    def efficiency(self, hits: pd.DataFrame, design: Design, segment: int, graphs: Graphs) -> float:
        every = hits.assign(layer=hits.layer_id)
        return pair_efficiency(every, graphs, (1, LAYERS), design.tracks.graph.max_skip)

    def track(self, model: Model, hits: pd.DataFrame, backend: str) -> Output:
        """The second table has a row for each fitted track."""
        found = tracks_of(model, hits, backend)
        on_tracks = hits[["event_id", "hit_id"]].assign(track_id=found.track_id).reset_index(drop=True)
        tracks = (
            found.tracks if model.design.tracks.covariance else found.tracks.drop(columns=list(COVARIANCE))
        )
        return Output([on_tracks, tracks], Counter())

    def evaluate(self, model: Model, hits: pd.DataFrame) -> dict[str, Any]:
        return self.assess(model, hits)[0]

    def assess(self, model: Model, hits: pd.DataFrame) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        graphs = model.graphs(hits)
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


def tracks_of(model: Model, hits: pd.DataFrame, backend: str = "torch") -> Found:
    """Find whole tracks, with the finder that the model's `tracks.finder` names."""
    track_id = np.full(len(hits), -1)
    residuals = np.full((len(hits), 2), np.nan)
    tables = []
    for rows, setup in setups_of(hits, model.design.conditions):
        rows = rows[setup.is_live(hits.iloc[rows])]
        found = _tracks_in(model, hits.iloc[rows], setup, backend)
        track_id[rows] = found.track_id
        residuals[rows] = found.residuals
        momentum = np.nan if model.design.conditions.field_map else setup.beam_momentum
        found.tracks.insert(found.tracks.columns.get_loc("score") + 1, "beam_momentum", momentum)
        tables.append(found.tracks)
    return Found(track_id, pd.concat(tables, ignore_index=True), residuals)


def _tracks_in(model: Model, hits: pd.DataFrame, setup: Setup, backend: str) -> Found:
    """Hits with one wire and one isochrone count once, and all go to the same track."""
    tracks = model.design.tracks
    straws = Straws.of(hits, setup)
    if (copies := straws.copies).any():  # they would pass for a second track on top of the first
        found = _tracks_in(model, hits.iloc[straws.rows[~copies]], setup, backend)
        original = np.empty(len(hits), np.int64)
        original[straws.rows] = np.cumsum(~copies) - 1
        return Found(found.track_id[original], found.tracks, found.residuals[original])
    if tracks.finder == "classical":
        if backend != "torch":
            raise InputError(
                f"The classical finder has no network to run on `{backend}`. Leave out --backend."
            )
        return find_tracks(straws, classical_seeds(straws, tracks.classical), tracks.classical)
    graphs = model.graphs(hits)
    scores = score_graphs(model, graphs, backend)[0].values
    return find_tracks(straws, network_seeds(straws, graphs[0], scores, tracks.network), tracks.network)
