"""All that the stages need to know of a way to find tracks. The defaults suit an interaction network."""

import logging
from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trackfpga.config import Config
from trackfpga.core.errors import InputError
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.core.ratios import ratio
from trackfpga.methods.interaction.calibration import quantize_network
from trackfpga.methods.scoring import all_lost, mean_auc, score_graphs
from trackfpga.nn.fixed import FixedModel
from trackfpga.nn.metrics import balanced_threshold, edge_figures
from trackfpga.nn.model import Model, Segment
from trackfpga.nn.training import Trained, Watch, train_network

History = list[dict[str, float]]
log = logging.getLogger(__name__)


class Output(NamedTuple):
    tables: list[pd.DataFrame]
    lost: Counter[str]
    """Counts of what lies beyond the firmware's capacity."""


class Method:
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
        shape, scaling = config.network, Scaling.fitted(train)
        if shape.scaling != "fitted":
            thesis = shape.scaling == "thesis"
            scaling = (
                Scaling.of_thesis(config.graphs.features) if thesis else Scaling.identity(*scaling.sizes)
            )
        if shape.checkpoint:
            from trackfpga.methods.interaction.importing import load_checkpoint  # PyG is slow to import

            return scaling, Trained(
                load_checkpoint(shape.checkpoint, scaling.sizes, shape.checkpoint_blocks), []
            )
        settings, seed = config.training, config.seed
        return scaling, train_network(
            train, validation, scaling, shape=shape, settings=settings, seed=seed, watch=watch
        )

    def quantize(self, config: Config, segment: Segment, train: Graphs) -> FixedModel:
        return quantize_network(segment.network, segment.scaling, train, config.quantization)

    def predict(self, model: Model, hits: pd.DataFrame, backend: str) -> Output:
        """Return the network's own outputs."""
        graphs = model.graphs(hits)
        scores = score_graphs(model, graphs, backend)
        return Output([edge_table(graphs, {n: own.values for n, own in scores.items()})], all_lost(scores))

    def track(self, model: Model, hits: pd.DataFrame, backend: str) -> Output:
        raise NotImplementedError

    def evaluate(self, model: Model, hits: pd.DataFrame) -> dict[str, Any]:
        """Return the content of `metrics.json`. Noise has the particle_id -1 here."""
        raise NotImplementedError

    def headline(self, config: Config, metrics: Mapping[str, Any]) -> dict[str, float]:
        """Return the few figures that a scan follows: those of the integers, if there are any."""
        scored = {
            f"auc_{name}": metrics[name]["edges"]["auc"] for name in ("torch", "fixed") if name in metrics
        }
        tracks = metrics.get("fixed", metrics["torch"])["tracks"]
        return scored | {name: value for name, value in tracks.items() if name not in ("particles", "tracks")}

    def merit(self, model: Model, validation: Mapping[int, Graphs]) -> float:
        """Return what `tune` raises."""
        return mean_auc(model, validation, backends_of(model)[-1])

    def filters_by_truth(self, model: Model) -> bool:
        return False

    def tell(self, model: Model, lost: Counter[str], had_truth: bool) -> None:
        """Log what a user must know to read the tables."""
        if lost:
            log.warning(
                f"{lost['graphs']} graphs are beyond the capacity of {model.capacity.nodes} nodes and "
                f"{model.capacity.edges} edges: {lost['hits']} hits and {lost['edges']} edges get no score. "
                "Raise `hardware.max_nodes` and `hardware.max_edges` to keep them."
            )


def backends_of(model: Model) -> list[str]:
    """Those that a model is evaluated on."""
    return ["torch", "fixed"] if all(own.integers for own in model.segments.values()) else ["torch"]


def edge_table(graphs: Mapping[int, Graphs], scores: Mapping[int, np.ndarray]) -> pd.DataFrame:
    tables = []
    for number, own in graphs.items():
        tables.append(table := own.edge_hits().assign(score=scores[number]))
        table.insert(1, "segment", number if own.sector is None else own.sector[own.edge_graph])
    return pd.concat(tables).dropna().sort_values(list(table.columns[:-1]), ignore_index=True)


def for_every_hit(wanted: pd.DataFrame, labelled: pd.DataFrame) -> pd.DataFrame:
    """Give each row of `wanted` its `track_id`, or -1.

    An event's tracks count from 0 in their labels' order.
    """
    table = wanted.merge(labelled[labelled.track_id >= 0], how="left")
    track = table.groupby([name for name in table if name != "hit_id"]).ngroup()
    return table.assign(
        track_id=(track - track.groupby(table.event_id).transform("min")).fillna(-1).astype(int)
    )


def quantization_figures(labels: np.ndarray, floating: np.ndarray, fixed: np.ndarray) -> dict[str, float]:
    """Compare integer scores with float ones, leaving out the edges beyond the capacity."""
    scored = ~np.isnan(fixed)
    float_auc, fixed_auc = (
        edge_figures(labels[scored], own[scored], 0.5)["auc"] for own in (floating, fixed)
    )
    return {
        "auc_loss": float_auc - fixed_auc,
        "score_difference": ratio(np.abs(floating - fixed)[scored].sum(), scored.sum()),
    }
