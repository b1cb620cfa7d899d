"""The trigger's network for quantization-aware training."""

from torch import nn

from trackfpga.config import Aware
from trackfpga.methods.trigger.fixed import FixedTrigger
from trackfpga.methods.trigger.graphs import heading_of, lanes_of
from trackfpga.methods.trigger.network import TriggerNetwork, TriggerShape, kind_of
from trackfpga.nn.aware import AwareNetwork
from trackfpga.nn.trainable import TrainableBlock


class AwareTrigger(TriggerNetwork, AwareNetwork):
    """Its LUTs are those of all the design's lanes."""

    def __init__(self, fixed: FixedTrigger, settings: Aware) -> None:
        super().__init__(TriggerShape(frames=fixed.frames, network=fixed.shape))
        layers = fixed.frames.layers
        self.blocks = nn.ModuleDict(
            {
                name: TrainableBlock(
                    [fixed.layers(name, layer) for layer in layers],
                    [self._lanes(name, layer) for layer in layers],
                    settings.weight_digits,
                )
                for name in fixed.blocks
            }
        )

    def _lanes(self, block: str, layer: int) -> int:
        side = kind_of(block)
        return 1 if side == "node" else lanes_of(self.frames, layer, heading_of(layer, side))

    def integers(self) -> FixedTrigger:
        blocks = {name: block.integers() for name, block in self.blocks.items()}
        return FixedTrigger(frames=self.frames, shape=self.shape.network, blocks=blocks)
