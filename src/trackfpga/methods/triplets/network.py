"""TrackNN: a plain MLP that scores each triplet by its own features."""

from typing import Any

from pydantic import BaseModel

from trackfpga.methods.triplets.context import SECOND_FEATURES
from trackfpga.methods.triplets.features import FEATURES
from trackfpga.nn.learner import mlp
from trackfpga.nn.perceptron.network import Layers, Perceptron


class Shape(BaseModel, frozen=True):
    hidden: tuple[int, ...]
    second: tuple[int, ...] = ()
    """The hidden layers of the second pass's network, if there is one."""


class TrackNN(Perceptron):
    """It also carries the network of the second pass, which is trained after it and stays in floats."""

    kind = "tracknn"

    def __init__(self, shape: Shape) -> None:
        super().__init__(Layers(hidden=shape.hidden), len(FEATURES))
        self.shape = shape
        if shape.second:
            self.second: Any = mlp(len(SECOND_FEATURES), (*shape.second, 1))
