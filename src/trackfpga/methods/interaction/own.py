"""A user's class, named by `network.module`: it is trained or loaded as it is, and then traced."""

import inspect
import logging
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from trackfpga.config import Config, Network
from trackfpga.core.errors import InputError
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.core.plugins import find_network
from trackfpga.methods.interaction.program_network import GraphClassifier
from trackfpga.methods.interaction.tracing import call, evaluating, failure, trace
from trackfpga.nn.training import Trained, Watch, fit
from trackfpga.nn.weights import fill, read_weights

CHECKED_GRAPHS = 5
LEAST_PROBABILITY = 1e-7

log = logging.getLogger(__name__)


class OwnNetwork(GraphClassifier):
    def __init__(self, module: nn.Module, gives_scores: bool) -> None:
        super().__init__()
        self.module = module
        self.gives_scores = gives_scores

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        # It may work in place, and the same features serve every epoch.
        result = call(self.module, x.clone(), edge_index, edge_attr.clone() if edge_attr.shape[1] else None)
        return result.logit(LEAST_PROBABILITY) if self.gives_scores else result

    def logits(self, graphs: Graphs, scaling: Scaling) -> np.ndarray:
        with evaluating(self):
            return super().logits(graphs, scaling)


def fit_own(config: Config, train: Graphs, validation: Graphs, scaling: Scaling, watch: Watch) -> Trained:
    """Return the traced network, which needs the class no more."""
    shape = config.network
    examples = _examples(validation, scaling)
    if shape.width != Network().width and "width" not in _parameters(shape) - shape.arguments.keys():
        log.warning(f"`network.width` does not reach {shape.module}. Set or vary its `network.arguments`.")

    def start() -> OwnNetwork:
        """What cannot be traced is refused before any training."""
        module = _instance(shape, scaling)
        return OwnNetwork(module, trace(module, examples).gives_scores)

    history: list[dict[str, float]] = []
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)  # for dropout
        if shape.checkpoint:
            module = start().module
            remedy = f"Give weights of {shape.module}, and the `network.arguments` of their training."
            fill(module, read_weights(shape.checkpoint), shape.checkpoint, remedy)
        else:
            trained, history = fit(start, train, validation, scaling, config.training, config.seed, watch)
            module = trained.module
    return Trained(trace(module, examples).network, history)


def _examples(graphs: Graphs, scaling: Scaling) -> list[Any]:
    few = graphs.take(np.flatnonzero(graphs.edge_counts)[:CHECKED_GRAPHS])
    return list(map(scaling.scaled(few).to_pyg, range(len(few))))


def _parameters(shape: Network) -> set[str]:
    return set(inspect.signature(find_network(str(shape.module))).parameters)


def _instance(shape: Network, scaling: Scaling) -> nn.Module:
    kind = find_network(str(shape.module))
    known = dict(zip(("node_features", "edge_features", "width"), (*scaling.sizes, shape.width), strict=True))
    try:
        return kind(**{name: known[name] for name in known.keys() & _parameters(shape)} | shape.arguments)
    except Exception as error:  # It is the user's code, so anything can go wrong.
        raise InputError(
            f"{failure(kind.__name__, error)} Correct `network.arguments`, or the class."
        ) from error
