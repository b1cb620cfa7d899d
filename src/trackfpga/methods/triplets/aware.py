"""TrackNN for quantization-aware training."""

from trackfpga.config import Aware
from trackfpga.methods.triplets.fixed import FixedTrackNN
from trackfpga.methods.triplets.network import Layers, TrackNN
from trackfpga.nn.aware import AwareNetwork
from trackfpga.nn.trainable import TrainableBlock


class AwareTrackNN(TrackNN, AwareNetwork):
    """Its LUTs are those of one lane."""

    def __init__(self, fixed: FixedTrackNN, settings: Aware) -> None:
        super().__init__(Layers(hidden=()))
        self.layers = TrainableBlock([fixed.layers], [1], settings.weight_digits)

    def integers(self) -> FixedTrackNN:
        return FixedTrackNN(dense=self.layers.integers()[0])
