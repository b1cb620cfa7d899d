"""All that the stages need to know of a way to find tracks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from trackfpga.config import Config, Design, Frozen
from trackfpga.core.errors import InputError
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.core.lazy import resolved
from trackfpga.core.uncertainties import auc_error, share_error
from trackfpga.core.workers import Workers
from trackfpga.hardware.backends import require_backend
from trackfpga.methods.tables import edge_table
from trackfpga.nn.fixed import FixedClassifier, FixedModel
from trackfpga.nn.metrics import balanced_threshold, edge_figures
from trackfpga.nn.model import Model, ModelRules, Segment
from trackfpga.nn.training import Trained, Watch

History = list[dict[str, float]]
ON_THE_HOST = ("torch", "fixed")
"""The back ends that need no generated sources."""
IN_FIXED_POINT = ("fixed", "hls", "rtl")
SHARES = {
    "efficiency": "particles",
    "long_efficiency": "long_particles",
    "fast_efficiency": "fast_particles",
    "fake_rate": "tracks",
    "ghost_rate": "tracks",
    "clone_rate": "tracks",
    "trackml_score": "particles",
    "fit_accuracy": "particles",
}
"""The figures of whole tracks, and the counts that set their uncertainties. A particle's hits go together."""


class Output(NamedTuple):
    tables: list[pd.DataFrame]
    lost: Counter[str]
    """Counts for `log_caveats`, such as of what lies beyond the firmware's capacity."""


class Scores(NamedTuple):
    values: np.ndarray
    """The probability of each edge; NaN where it is beyond the firmware's capacity."""
    lost: dict[str, int]
    """The `graphs`, `hits` and `edges` beyond the capacity."""

    @classmethod
    def complete(cls, values: np.ndarray) -> Self:
        """Return the scores of graphs that lost nothing."""
        return cls(values, {"graphs": 0, "hits": 0, "edges": 0})


class Method(ModelRules):
    """How a method builds its graphs, and trains, quantizes, applies and evaluates its network.

    Subclass it, and name the subclass in a `MethodSpec`. The defaults suit a network that scores edges.

    Example:
        >>> scores = Method().scores(model, model.graphs(hits), "fixed")
        >>> len(scores[1].values) == len(graphs.edges)
        True
    """

    fits_tracks = False
    """Whether `track` gives a second table, with each track's parameters."""
    takes_kernel = False
    """Whether `track` takes a `kernel`, which runs part of the network on a board."""
    takes_streams = False
    """Whether it has `track_stream`."""
    unused_columns: tuple[str, ...] = ()
    """Optional columns of a stream that it has no use for, and that are therefore not checked."""

    def augmented(self, config: Config, hits: pd.DataFrame) -> list[pd.DataFrame]:
        """Return tables of more events to learn from, made of the training or the validation `hits`."""
        return []

    def train(
        self, config: Config, train: Graphs, validation: Graphs, watch: Watch
    ) -> tuple[Segment, History]:
        if not (train.labels.any() and validation.labels.any()):
            raise InputError(
                "A segment has no true edge to train or validate on. "
                "Use more events, or loosen the cuts on hits and edges."
            )
        scaling, (network, history) = self.fit(config, train, validation, watch)
        threshold = balanced_threshold(validation.labels, network.scores(validation, scaling))
        return Segment(network, scaling, threshold), history

    def fit(self, config: Config, train: Graphs, validation: Graphs, watch: Watch) -> tuple[Scaling, Trained]:
        """Return the input scaling, and the network with its history."""
        raise NotImplementedError

    def quantize(self, config: Config, segment: Segment, train: Graphs) -> FixedModel:
        """Return the fixed-point model of a trained segment, calibrated on `train`."""
        raise NotImplementedError

    def quantize_frozen(self, config: Config, segment: Segment, train: Graphs, frozen: Frozen) -> FixedModel:
        """Likewise with a given scaling and formats, if its spec lists `quantization.frozen`."""
        raise NotImplementedError

    def review(self, config: Config, segment: Segment, validation: Graphs) -> float:
        """Warn of what a segment's new fixed-point model loses. Return the AUC, if it loses too much."""
        return 0.0

    def scores(self, model: Model, graphs: Mapping[int, Graphs], backend: str) -> dict[int, Scores]:
        """Score the edges of each segment's graphs."""
        if backend not in ON_THE_HOST:
            raise InputError(f"{model.design.name} gives no scores on `{backend}`. Use the back end fixed.")

        def score(segment: Segment, own: Graphs) -> np.ndarray:
            if backend == "torch":
                return segment.scores(own)
            fixed = segment.fixed(FixedClassifier)
            return fixed.to_scores(fixed.logits(own))

        return {n: Scores.complete(score(segment, graphs[n])) for n, segment in model.segments.items()}

    def predict(self, model: Model, hits: pd.DataFrame, backend: str) -> Output:
        """Return the network's own outputs."""
        graphs = model.graphs(hits)
        scores = score_graphs(model, graphs, backend)
        return Output([edge_table(graphs, {n: own.values for n, own in scores.items()})], all_lost(scores))

    def track(self, model: Model, hits: pd.DataFrame, backend: str) -> Output:
        raise NotImplementedError

    def track_stream(
        self, model: Model, chunks: Iterator[pd.DataFrame], backend: str, workers: Workers
    ) -> Iterator[Output]:
        """Like `track`, for a stream in chunks by time. It yields the tables in pieces, and at least one."""
        raise NotImplementedError

    def predict_stream(
        self, model: Model, chunks: Iterator[pd.DataFrame], backend: str, workers: Workers
    ) -> Iterator[Output]:
        """Likewise for `predict`."""
        raise InputError(f"{model.design.name} scores no edges of a stream. Use `track`, or panda-fts.")

    def evaluate(self, model: Model, hits: pd.DataFrame) -> dict[str, Any]:
        """Return the content of `metrics.json`. Noise has the particle_id -1 here."""
        raise NotImplementedError

    def assess(self, model: Model, hits: pd.DataFrame) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
        """Return the result of `evaluate`, and any tables to write beside it, by name."""
        return self.evaluate(model, hits), {}

    def headline(self, config: Config, metrics: Mapping[str, Any]) -> dict[str, float]:
        """Return the few figures that a scan follows: those of the fixed-point model, if there is one."""
        scored = {
            f"auc_{name}": metrics[name]["edges"]["auc"] for name in ("torch", "fixed") if name in metrics
        }
        tracks = metrics.get("fixed", metrics["torch"])["tracks"]
        return scored | {name: value for name, value in tracks.items() if name not in SHARES.values()}

    def uncertainties(self, config: Config, metrics: Mapping[str, Any]) -> dict[str, float]:
        """Return one sigma for those figures of `headline` that have one."""
        scored = {name: metrics[name] for name in ("torch", "fixed") if name in metrics}
        errors = {f"auc_{name}": auc_error(own["edges"]) for name, own in scored.items() if "edges" in own}
        tracks = scored.get("fixed", scored.get("torch", {})).get("tracks", {})
        shares = {name: of for name, of in SHARES.items() if name in tracks and of in tracks}
        return errors | {name: share_error(tracks[name], tracks[of]) for name, of in shares.items()}

    def merit(self, model: Model, validation: Mapping[int, Graphs]) -> float:
        """Return what `tune` raises."""
        return mean_auc(model, validation, backends_of(model)[-1])

    def filters_by_truth(self, model: Model) -> bool:
        return False

    def log_caveats(self, model: Model, lost: Counter[str], had_truth: bool) -> None:
        """Log what a user must know to read the tables."""


def method_of(design: Design) -> Method:
    return resolved(design.spec.method)()


def score_graphs(model: Model, graphs: Mapping[int, Graphs], backend: str = "torch") -> dict[int, Scores]:
    """Score each segment's graphs. `fixed` cuts them to capacity wherever the firmware would."""
    if backend not in ON_THE_HOST:
        require_backend(model.design, backend)
    return method_of(model.design).scores(model, graphs, backend)


def joined(pieces: Iterable[Output]) -> Output:
    tables, lost = zip(*pieces, strict=True)
    whole = [pd.concat(own, ignore_index=True) for own in zip(*tables, strict=True)]
    return Output(whole, sum(lost, Counter()))


def all_lost(scores: Mapping[int, Scores]) -> Counter[str]:
    return sum((Counter(segment.lost) for segment in scores.values()), Counter())


def mean_auc(model: Model, graphs: Mapping[int, Graphs], backend: str) -> float:
    """Return the mean of the segments' AUCs."""
    scores = score_graphs(model, graphs, backend)
    aucs = [edge_figures(graphs[n].labels, own.values, 0.5)["auc"] for n, own in scores.items()]
    return float(np.mean(aucs))


def backends_of(model: Model) -> list[str]:
    """Those that a model is evaluated on."""
    return ["torch", "fixed"] if all(own.integers for own in model.segments.values()) else ["torch"]
