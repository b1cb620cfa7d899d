"""What training, scoring and storing need of a network."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.core.logistic import expit
from trackfpga.nn.dense import matrices as matrices


class Learner(nn.Module):
    kind: str
    shape: Any
    """A pydantic model, from which `Method.load_network` makes the network again."""

    def batches(self, graphs: Graphs, scaling: Scaling, firsts: np.ndarray) -> Iterator[tuple[Any, ...]]:
        """Yield the arguments and then the truth, for the graphs from each of `firsts` to the next."""
        raise NotImplementedError

    def loss(self, *batch: Any) -> Tensor:
        raise NotImplementedError

    def mean_loss(self, graphs: Graphs, scaling: Scaling) -> float:
        raise NotImplementedError

    def teaching(self, graphs: Graphs) -> np.ndarray:
        """Return the places of the graphs that have something to learn from."""
        raise NotImplementedError

    def tensor(self, array: np.ndarray) -> Tensor:
        """Bring an array to the network's device, and floats to its precision."""
        weights = next(self.parameters())
        return torch.from_numpy(array).to(weights.device, weights.dtype if array.dtype.kind == "f" else None)


class EdgeClassifier(Learner):
    """A float network that scores edges. `forward` takes a batch's arguments, and returns their logits.

    Example:
        >>> segment = model.segments[1]
        >>> len(segment.network.scores(graphs, segment.scaling)) == len(graphs.edges)
        True
    """

    edges_at_once = 4096  # few enough for the activations to stay in the cache

    def penalty(self) -> Tensor | float:
        """What training adds to the cross entropy."""
        return 0.0

    def loss(self, *batch: Any) -> Tensor:
        return cross_entropy(self(*batch[:-1]), batch[-1]) + self.penalty()

    @torch.no_grad()
    def mean_loss(self, graphs: Graphs, scaling: Scaling) -> float:
        logits, labels = (
            torch.from_numpy(own).float() for own in (self.logits(graphs, scaling), graphs.labels)
        )
        return cross_entropy(logits, labels).item() + float(self.penalty())

    def teaching(self, graphs: Graphs) -> np.ndarray:
        return np.flatnonzero(graphs.edge_counts)

    def logits(self, graphs: Graphs, scaling: Scaling) -> np.ndarray:
        """Return the logit of every edge of `graphs`."""
        firsts = np.unique(graphs.edge_offsets[:-1] // self.edges_at_once, return_index=True)[1]
        with torch.inference_mode():
            parts = [self(*inputs).cpu().numpy() for *inputs, _ in self.batches(graphs, scaling, firsts)]
        return np.concatenate([np.empty(0, np.float32), *parts])

    def scores(self, graphs: Graphs, scaling: Scaling) -> np.ndarray:
        """Return the probability that each edge of `graphs` is true."""
        return expit(self.logits(graphs, scaling))


def mlp(inputs: int, units: tuple[int, ...], *, final_relu: bool = False) -> nn.Sequential:
    layers = [
        (nn.Linear(ins, outs), nn.ReLU(True)) for ins, outs in zip((inputs, *units), units, strict=False)
    ]
    return nn.Sequential(*[module for layer in layers for module in layer][: None if final_relu else -1])
