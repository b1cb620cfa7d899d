"""The network that scores candidates, in floating point."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor

from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.methods.online.fixed import CENTRE, HIGHEST_ACTIVATION, HIGHEST_WEIGHT, INPUT_FRACTION
from trackfpga.methods.online.registers import FEATURES, HIDDEN
from trackfpga.nn.learner import EdgeClassifier, mlp


class Shape(BaseModel, frozen=True):
    """The chip fixes it."""

    features: int = FEATURES
    hidden: int = HIDDEN


class Chooser(EdgeClassifier):
    """Its weights and activations keep to the ranges of the chip's."""

    kind = "chooser"

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.layers: Any = mlp(shape.features, (shape.hidden, 1))

    def forward(self, features: Tensor) -> Tensor:
        values = (features - CENTRE) / 2**INPUT_FRACTION
        for layer in self.layers[::2]:
            logits = values @ layer.weight.clamp(-HIGHEST_WEIGHT, HIGHEST_WEIGHT).T + layer.bias
            values = logits.clamp(0, HIGHEST_ACTIVATION)
        return logits.squeeze(1)

    def batches(self, graphs: Graphs, scaling: Scaling, firsts: np.ndarray) -> Iterator[tuple[Any, ...]]:
        features, labels = self.tensor(graphs.edges), torch.from_numpy(graphs.labels)
        for first, end in pairwise(graphs.edge_offsets[[*firsts, len(graphs)]]):
            yield features[first:end], labels[first:end].to(features)
