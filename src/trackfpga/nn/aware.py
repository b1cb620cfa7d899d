"""Quantization-aware training: a fixed-point model as a network whose logits equal its own exactly."""

from pkgutil import resolve_name

import torch
from torch import Tensor

from trackfpga.config import Aware
from trackfpga.nn.fixed import FixedClassifier
from trackfpga.nn.learner import EdgeClassifier
from trackfpga.nn.trainable import TrainableBlock


class AwareNetwork(EdgeClassifier):
    lut_price: float

    def integers(self) -> FixedClassifier:
        """Return the fixed-point model with today's weights."""
        raise NotImplementedError

    def penalty(self) -> Tensor:
        return self.lut_price / 1000 * torch.stack([block.luts() for block in self._blocks()]).sum()

    def choose_precision(self) -> None:
        self.to(torch.float32 if all(block.fits_float32 for block in self._blocks()) else torch.float64)

    def _blocks(self) -> list[TrainableBlock]:
        return [module for module in self.modules() if isinstance(module, TrainableBlock)]


def trainable(fixed: FixedClassifier, settings: Aware) -> AwareNetwork:
    network: AwareNetwork = resolve_name(fixed.aware_network)(fixed, settings)
    network.lut_price = settings.lut_price
    network.choose_precision()
    return network
