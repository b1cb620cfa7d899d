"""How TrackNN is trained, applied and evaluated."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from trackfpga.config import Config, Design
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.core.graphs.figures import step_efficiency
from trackfpga.core.keys import PARTICLE
from trackfpga.core.limits import require_edges
from trackfpga.core.logistic import expit
from trackfpga.core.ratios import ratio
from trackfpga.detectors.velo import reader
from trackfpga.detectors.velo.geometry import NOT_SOUGHT
from trackfpga.detectors.velo.overlay import overlaid
from trackfpga.methods.majority import velo_figures
from trackfpga.methods.method import Method, Output, backends_of, score_graphs
from trackfpga.methods.triplets import sycl
from trackfpga.methods.triplets.fixed import FixedTrackNN
from trackfpga.methods.triplets.graphs import build_triplets, search_triplets
from trackfpga.methods.triplets.nearest import Stations
from trackfpga.methods.triplets.planes import Planes
from trackfpga.methods.triplets.tracks import find_tracks
from trackfpga.nn.metrics import edge_figures, quantization_figures
from trackfpga.nn.model import Model, Segment
from trackfpga.nn.perceptron.host import float_logits
from trackfpga.nn.stored import WithoutTorch
from trackfpga.nn.training import Trained, Watch

if TYPE_CHECKING:
    from trackfpga.methods.triplets.network import TrackNN

log = logging.getLogger(__name__)

USUAL_BITS = 7
PAPERS_GAPS = ((2, 2),)


class Triplets(Method):
    fixed_kind = FixedTrackNN

    def graphs(self, hits: pd.DataFrame, design: Design) -> dict[int, Graphs]:
        numbered = hits.assign(hit_id=np.arange(len(hits)))
        triplets = build_triplets(numbered, design.triplets.search, design.triplets.features)
        rows = triplets.hit_id
        truth = _share_a_particle(hits, rows[triplets.edge_index]) if "particle_id" in hits else None
        return {0: replace(triplets, hit_id=hits.hit_id.to_numpy()[rows], edge_truth=truth)}

    def efficiency(self, hits: pd.DataFrame, design: Design, segment: int, graphs: Graphs) -> float:
        sought = reader.owners(hits).query(f"kind != {NOT_SOUGHT}")
        hit_id, module = (hits[name].to_numpy()[sought.row] for name in ("hit_id", "module"))
        return step_efficiency(sought.assign(hit_id=hit_id, layer=module, along=module), graphs)

    def augmented(self, config: Config, hits: pd.DataFrame) -> list[pd.DataFrame]:
        rng = np.random.default_rng(config.seed)
        return [overlaid(hits, count, rng) for count in config.triplets.overlays]

    def load_network(self, shape: Mapping[str, Any]) -> "TrackNN":
        from trackfpga.methods.triplets.network import Shape, TrackNN  # it imports torch

        return TrackNN(Shape.model_validate(shape))

    def without_torch(self, shape: Mapping[str, Any]) -> WithoutTorch:
        return lambda weights, graphs, _: float_logits(weights, "layers", graphs.edges)

    def threshold(self, design: Design, segment: Segment) -> float:
        return design.triplets.stitching.threshold

    def fit(self, config: Config, train: Graphs, validation: Graphs, watch: Watch) -> tuple[Scaling, Trained]:
        from trackfpga.methods.triplets.training import fit_networks  # it imports torch

        return Scaling.none(), fit_networks(config, train, validation, watch)

    def quantize(self, config: Config, segment: Segment, train: Graphs) -> FixedTrackNN:
        return FixedTrackNN.calibrated(segment.network, train, config.quantization.bits or USUAL_BITS)

    def predict(self, model: Model, hits: pd.DataFrame, backend: str) -> Output:
        planes = Planes.of(hits)
        index, scores = _scored(model, planes, backend, least=0)
        event_id, (hit_a, hit_b, hit_c) = (
            hits[name].to_numpy()[planes.rows[index]] for name in ("event_id", "hit_id")
        )
        columns = {"event_id": event_id[0], "segment": 0, "hit_a": hit_a, "hit_b": hit_b, "hit_c": hit_c}
        table = pd.DataFrame(columns | {"score": scores}).sort_values(list(columns), ignore_index=True)
        return Output([table], _lost(model, planes))

    def track(self, model: Model, hits: pd.DataFrame, backend: str) -> Output:
        planes = Planes.of(hits)
        track_id, short = _tracks(model, planes, *_scored(model, planes, backend, model.threshold(0)))
        columns = {name: hits[name].to_numpy() for name in ("event_id", "hit_id")}
        lost = _lost(model, planes) + Counter(short_tracks=short)
        return Output([pd.DataFrame(columns | {"track_id": track_id})], lost)

    def log_caveats(self, model: Model, lost: Counter[str], had_truth: bool) -> None:
        if lost["hits"]:
            log.warning(
                f"{lost['hits']:,} hits lie beyond the {model.design.triplets.search.max_station_hits} of a "
                "station (`triplets.search.max_station_hits`), so the search puts them in no triplet."
            )
        if lost["short_tracks"]:
            log.warning(
                f"{lost['short_tracks']:,} tracks of three modules are left out, as their events have over "
                f"{model.design.triplets.crowded_beyond:,} hits with times, as at the second upgrade. "
                "`--set triplets.crowded_beyond=null` keeps them."
            )

    def evaluate(self, model: Model, hits: pd.DataFrame) -> dict[str, Any]:
        graphs = model.graphs(hits)
        planes = Planes.of(hits)
        owners = model.detector.owners(hits)
        triplets = graphs[0]
        gaps = model.design.triplets.search.gaps
        scores = {backend: score_graphs(model, graphs, backend)[0].values for backend in backends_of(model)}
        figures: dict[str, Any] = {
            backend: {
                "edges": edge_figures(triplets.labels, own, model.segments[0].balanced_threshold),
                "tracks": velo_figures(
                    hits.event_id.to_numpy(), _tracks(model, planes, triplets.edge_index, own)[0], owners
                ),
            }
            for backend, own in scores.items()
        }
        if "fixed" in scores:
            figures["quantization"] = quantization_figures(triplets.labels, scores["torch"], scores["fixed"])
        exhaustive = {"exhaustive": gaps, "neighbours_alone": PAPERS_GAPS}
        figures["times_fewer"] = {
            f"than_{name}": ratio(planes.combinations(own), len(triplets.edges))
            for name, own in exhaustive.items()
        }
        figures["true_kept"] = {name: _true_kept(hits, owners, own) for name, own in exhaustive.items()}
        return figures


def _true_kept(hits: pd.DataFrame, owners: pd.DataFrame, gaps: Collection[tuple[int, int]]) -> float:
    """Return the share of the true triplets that an exhaustive search keeps, from the truth alone."""
    sought = owners[owners.kind != NOT_SOUGHT]
    crossed = sought[PARTICLE].assign(module=hits.module.to_numpy()[sought.row]).drop_duplicates()
    modules = crossed.sort_values("module", ignore_index=True).groupby(PARTICLE).module
    steps = pd.concat([modules.diff(), -modules.diff(-1)], axis=1).dropna()
    return ratio(pd.MultiIndex.from_frame(steps).isin(gaps).sum(), len(steps))


def _scored(model: Model, planes: Planes, backend: str, least: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the triplets that score `least` or more, and their scores."""
    if backend == "sycl":
        return sycl.scored(model, planes, least)
    if backend == "rtl":
        from trackfpga.methods.triplets import core  # Amaranth is slow to import

        if core.searches_on_chip(model.design):
            index, logits = core.simulated_search(model, *Stations.of(planes))
            scores = model.fixed(FixedTrackNN).to_scores(logits)
            return index.compress(scores >= least, axis=1), scores[scores >= least]
    kept = [(np.empty((3, 0), np.int64), np.empty(0))]
    counts = np.zeros(len(planes.event_id), np.int64)
    network = _network(model, backend)
    settings = model.design.triplets
    for index, features in search_triplets(planes, settings.search, settings.features):
        scores = network(features)
        passing = np.flatnonzero(scores >= least)
        kept.append((index.take(passing, axis=1), scores[passing]))
        counts += np.diff(np.searchsorted(kept[-1][0][1], planes.event_offsets))
        require_edges(counts, planes.event_id)
    return np.hstack([index for index, _ in kept]), np.concatenate([scores for _, scores in kept])


def _network(model: Model, backend: str) -> Callable[[np.ndarray], np.ndarray]:
    if backend == "torch":
        weights = model.segments[0].weights()
        return lambda features: expit(float_logits(weights, "layers", features))
    fixed = model.fixed(FixedTrackNN)
    if backend == "fixed":
        return lambda features: fixed.to_scores(fixed.logits_of(features))
    from trackfpga.methods.triplets.core import TripletCore  # Amaranth is slow to import

    logits = TripletCore(model).simulated_network(backend)
    return lambda features: fixed.to_scores(logits(features))


def _tracks(model: Model, planes: Planes, index: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, int]:
    return find_tracks(planes, index, scores, model.segments[0].weights(), model.design.triplets)


def _lost(model: Model, planes: Planes) -> Counter[str]:
    search = model.design.triplets.search
    if search.mode != "nearest":
        return Counter()
    return +Counter(hits=int(np.maximum(np.diff(planes.starts[::2]) - search.max_station_hits, 0).sum()))


def _share_a_particle(hits: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    """Return whether some particle has all three hits of each triplet."""
    owned = reader.owners(hits)
    place = owned.groupby("row").cumcount().to_numpy()
    particles = np.full((len(hits), place.max(initial=0) + 1), -1)
    particles[owned.row, place] = owned.particle_id
    shared = np.zeros(rows.shape[1], bool)
    for column in particles.T:
        tried = np.flatnonzero(column[rows[0]] >= 0)
        wanted = column[rows[0, tried], None]
        shared[tried] |= np.all([(particles[row[tried]] == wanted).any(axis=1) for row in rows[1:]], axis=0)
    return shared
