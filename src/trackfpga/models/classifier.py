"""What training and scoring need of a network."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import nn

from trackfpga.graphs import Graphs, Scaling


class EdgeClassifier(nn.Module):
    """`forward` takes a batch's arguments, and returns a logit for each edge."""

    edges_at_once = 4096  # few enough for the activations to stay in the cache

    def batches(self, graphs: Graphs, scaling: Scaling, firsts: np.ndarray) -> Iterator[tuple[Any, ...]]:
        """Yield the arguments and then the labels, for the graphs from each of `firsts` to the next."""
        raise NotImplementedError

    def penalty(self) -> torch.Tensor | float:
        """What training adds to the cross entropy."""
        return 0.0

    def tensor(self, array: np.ndarray) -> torch.Tensor:
        """Bring an array to the network's device, and floats to its precision."""
        weights = next(self.parameters())
        return torch.from_numpy(array).to(weights.device, weights.dtype if array.dtype.kind == "f" else None)

    def logits(self, graphs: Graphs, scaling: Scaling) -> np.ndarray:
        """Return the logit of every edge of `graphs`."""
        firsts = np.unique(graphs.edge_offsets[:-1] // self.edges_at_once, return_index=True)[1]
        with torch.inference_mode():
            parts = [self(*inputs).cpu().numpy() for *inputs, _ in self.batches(graphs, scaling, firsts)]
        return np.concatenate([np.empty(0, np.float32), *parts])

    def scores(self, graphs: Graphs, scaling: Scaling) -> np.ndarray:
        """Return the probability that each edge of `graphs` is true."""
        return expit(self.logits(graphs, scaling).astype(np.float64))
