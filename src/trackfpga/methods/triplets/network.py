"""TrackNN: a plain MLP that scores each triplet by its own features."""

from trackfpga.methods.triplets.graphs import FEATURES
from trackfpga.nn.perceptron.network import Layers as Layers
from trackfpga.nn.perceptron.network import Perceptron


class TrackNN(Perceptron):
    kind = "tracknn"

    def __init__(self, shape: Layers) -> None:
        super().__init__(shape, len(FEATURES))
