"""The perceptron in floating point."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor

from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.nn.learner import EdgeClassifier, mlp
from trackfpga.nn.perceptron.fixed import FEATURE


class Layers(BaseModel, frozen=True):
    hidden: tuple[int, ...]


class Perceptron(EdgeClassifier):
    kind = "perceptron"

    def __init__(self, shape: Layers, features: int) -> None:
        super().__init__()
        self.shape = shape
        self.layers: Any = mlp(features, (*shape.hidden, 1))

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features.to(next(self.parameters()).dtype) / 2**FEATURE.fraction).squeeze(1)

    def batches(self, graphs: Graphs, scaling: Scaling, firsts: np.ndarray) -> Iterator[tuple[Any, ...]]:
        features, labels = self.tensor(graphs.edges), self.tensor(graphs.labels.astype(np.float32))
        for first, end in pairwise(graphs.edge_offsets[[*firsts, len(graphs)]]):
            yield features[first:end], labels[first:end]

    def logits(self, graphs: Graphs, scaling: Scaling) -> np.ndarray:
        return self.logits_of(graphs.edges)

    @torch.inference_mode()
    def logits_of(self, features: np.ndarray) -> np.ndarray:
        return (
            torch.cat([self(rows) for rows in self.tensor(features).split(self.edges_at_once)]).cpu().numpy()
        )
