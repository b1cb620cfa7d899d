"""The perceptron for quantization-aware training."""

from trackfpga.config import Aware
from trackfpga.nn.aware import AwareNetwork
from trackfpga.nn.perceptron.fixed import FixedPerceptron
from trackfpga.nn.perceptron.network import Layers, Perceptron
from trackfpga.nn.trainable import TrainableBlock


class AwarePerceptron(Perceptron, AwareNetwork):
    """Its LUTs are those of one lane."""

    def __init__(self, fixed: FixedPerceptron, settings: Aware) -> None:
        super().__init__(Layers(hidden=()), fixed.features)
        self.fixed_kind = type(fixed)
        self.layers = TrainableBlock([fixed.layers], [1], settings.weight_digits)

    def integers(self) -> FixedPerceptron:
        return self.fixed_kind(dense=self.layers.integers()[0])
