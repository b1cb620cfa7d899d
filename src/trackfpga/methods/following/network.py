"""The network that judges candidates."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.methods.following.features import FEATURES
from trackfpga.nn.perceptron.network import Layers as Layers
from trackfpga.nn.perceptron.network import Perceptron

STEPS = 16
"""For each batch of events, since one has thousands of candidates."""


class Judge(Perceptron):
    def __init__(self, shape: Layers) -> None:
        super().__init__(shape, len(FEATURES))

    def batches(self, graphs: Graphs, scaling: Scaling, firsts: np.ndarray) -> Iterator[tuple[Any, ...]]:
        # Candidates come from easy to hard, so each step takes some from all over.
        for features, labels in super().batches(graphs, scaling, firsts):
            yield from (
                (features[step::STEPS], labels[step::STEPS]) for step in range(min(STEPS, len(labels)))
            )
