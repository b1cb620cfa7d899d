"""What the methods that score edges with an interaction network, or with a traced one, share."""

import logging
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from trackfpga.config import Config, Frozen, Network, Training
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.core.graphs.sizing import truncate
from trackfpga.methods.interaction import host
from trackfpga.methods.interaction.calibration import quantize_network, sample_of
from trackfpga.methods.interaction.fixed import FixedProgram
from trackfpga.methods.interaction.precision import precision_counts, review, warn_of_precision
from trackfpga.methods.interaction.program import Program
from trackfpga.methods.interaction.wiring import Wiring
from trackfpga.methods.method import IN_FIXED_POINT, Method, Output, Scores, all_lost, score_graphs
from trackfpga.methods.tables import edge_table
from trackfpga.nn.fixed import FixedModel
from trackfpga.nn.model import Model, Segment
from trackfpga.nn.stored import WithoutTorch
from trackfpga.nn.training import Trained, Watch, fit
from trackfpga.nn.training.loop import UNWATCHED

if TYPE_CHECKING:
    from trackfpga.nn.learner import EdgeClassifier, Learner

log = logging.getLogger(__name__)


def train_network(
    train: Graphs,
    validation: Graphs,
    scaling: Scaling,
    *,
    shape: Network,
    settings: Training,
    seed: int,
    watch: Watch = UNWATCHED,
) -> Trained["EdgeClassifier"]:
    """Train an interaction network, and return that of the best epoch with the losses of all.

    Args:
        train: Graphs with truth.
        validation: Those whose loss picks the best epoch.
        scaling: Of their features.
        shape: The network's widths and rounds.
        settings: The epochs, the batch size and the learning rate.
        seed: Of the first weights and of the order of the graphs.
        watch: A callback for each epoch, and a file to resume from.

    Example:
        >>> options = {"shape": Network(width=3), "settings": Training(epochs=2), "seed": 1}
        >>> network, history = train_network(graphs, graphs, Scaling.fitted(graphs), **options)
        >>> len(history)
        2
    """
    wiring = Wiring.of(*scaling.sizes, shape)
    return fit(lambda: _network(wiring), train, validation, scaling, settings, seed, watch)


def _network(wiring: Wiring) -> "EdgeClassifier":
    from trackfpga.methods.interaction.network import InteractionNetwork  # PyG is slow to import

    return InteractionNetwork(wiring)


def _shape(stored: Mapping[str, Any]) -> Wiring | Program:
    return Program.model_validate(stored) if "operations" in stored else Wiring.model_validate(stored)


class Interaction(Method):
    fixed_kind = FixedProgram

    def load_network(self, shape: Mapping[str, Any]) -> "Learner":
        from trackfpga.methods.interaction.program_network import ProgramNetwork

        stored = _shape(shape)
        return ProgramNetwork(stored) if isinstance(stored, Program) else _network(stored)

    def without_torch(self, shape: Mapping[str, Any]) -> WithoutTorch | None:
        if type(self).load_network is not Interaction.load_network:  # a subclass with a network of its own
            return None
        return partial(host.logits, _shape(shape))

    def fit(self, config: Config, train: Graphs, validation: Graphs, watch: Watch) -> tuple[Scaling, Trained]:
        shape = config.network
        scaling = Scaling.fitted(train)
        if shape.scaling == "thesis":
            scaling = Scaling.of_thesis(config.graphs.features)
        elif shape.scaling == "identity":
            scaling = Scaling.identity(*scaling.sizes)
        if shape.module:
            from trackfpga.methods.interaction.own import fit_own  # torch is slow to import

            return scaling, fit_own(config, train, validation, scaling, watch)
        if shape.checkpoint:
            from trackfpga.methods.interaction.importing import load_checkpoint  # PyG is slow to import

            network = load_checkpoint(shape.checkpoint, scaling.sizes, shape.checkpoint_blocks)
            return scaling, Trained(network, [])
        return scaling, train_network(
            train, validation, scaling, shape=shape, settings=config.training, seed=config.seed, watch=watch
        )

    def quantize(self, config: Config, segment: Segment, train: Graphs) -> FixedModel:
        return quantize_network(segment.network, segment.scaling, train, config.quantization)

    def quantize_frozen(self, config: Config, segment: Segment, train: Graphs, frozen: Frozen) -> FixedModel:
        return quantize_network(segment.network, segment.scaling, train, config.quantization, frozen)

    def review(self, config: Config, segment: Segment, validation: Graphs) -> float:
        if not isinstance(segment.integers, FixedProgram):
            return 0.0
        sample = sample_of(validation)
        return review(segment.integers, sample, segment.scores(sample), config.quantization.max_auc_loss)

    def scores(self, model: Model, graphs: Mapping[int, Graphs], backend: str) -> dict[int, Scores]:
        if backend == "opencl":
            from trackfpga.methods.interaction import opencl

            settings = model.design.hardware.opencl
            return {
                n: Scores.complete(opencl.scores(own, graphs[n], settings))
                for n, own in model.segments.items()
            }
        if backend == "onnx":
            from trackfpga.methods.interaction import onnx

            return {n: Scores.complete(onnx.scores(own, graphs[n])) for n, own in model.segments.items()}
        if backend == "torch" or not model.design.spec.has_capacity:
            return super().scores(model, graphs, backend)
        integers = {n: segment.fixed(FixedProgram) for n, segment in model.segments.items()}
        cuts = {number: truncate(graphs[number], model.capacity) for number in model.segments}
        fitting = {number: cut.graphs for number, cut in cuts.items()}
        if backend == "fixed":
            logits = {number: fixed.logits(fitting[number]) for number, fixed in integers.items()}
        else:
            from trackfpga.methods.interaction.core import simulated_logits  # it imports Amaranth

            logits = simulated_logits(model, fitting, backend)
        scored = {}
        for number, cut in cuts.items():
            values = np.full(len(cut.kept_edges), np.nan)
            values[cut.kept_edges] = integers[number].to_scores(logits[number])
            scored[number] = Scores(values, cut.lost)
        return scored

    def predict(self, model: Model, hits: pd.DataFrame, backend: str) -> Output:
        graphs = model.graphs(hits)
        scores = score_graphs(model, graphs, backend)
        table = edge_table(graphs, {number: own.values for number, own in scores.items()})
        return Output([table], self.caveats(model, graphs, scores, backend))

    def caveats(
        self, model: Model, graphs: Mapping[int, Graphs], scores: Mapping[int, Scores], backend: str
    ) -> Counter[str]:
        """Count what lies beyond the capacity, and in fixed point what lies beyond the formats."""
        counts = all_lost(scores)
        for number, segment in model.segments.items():
            if backend in IN_FIXED_POINT and isinstance(segment.integers, FixedProgram):
                counts += precision_counts(segment.integers, graphs[number], scores[number].values)
        return counts

    def log_caveats(self, model: Model, lost: Counter[str], had_truth: bool) -> None:
        warn_of_precision(lost)
        if lost["graphs"]:
            log.warning(
                f"{lost['graphs']} graphs are beyond the capacity of {model.capacity.nodes} nodes and "
                f"{model.capacity.edges} edges: {lost['hits']} hits and {lost['edges']} edges get no score. "
                "Raise `hardware.max_nodes` and `hardware.max_edges` to keep them."
            )
