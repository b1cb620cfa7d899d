"""Quantisation-aware training: an integer model as a network whose logits equal its own exactly."""

import numpy as np
import torch
from torch import Tensor, nn

from trackfpga.config import Aware
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.methods.interaction.fixed import FixedInteraction
from trackfpga.methods.interaction.network import InteractionNetwork
from trackfpga.methods.trigger.fixed import FixedLayered
from trackfpga.methods.trigger.graphs import heading_of, lanes_of
from trackfpga.methods.trigger.network import LayeredNetwork, LayeredShape, kind_of
from trackfpga.methods.triplets.fixed import FixedTrackNN
from trackfpga.methods.triplets.network import Layers, TrackNN
from trackfpga.nn.fixed import FixedClassifier
from trackfpga.nn.learner import EdgeClassifier
from trackfpga.nn.trainable import TrainableBlock, cast

NODES_AN_EDGE = 0.5
"""A core has about so many node lanes for each edge lane."""


class AwareNetwork(EdgeClassifier):
    lut_price: float

    def integers(self) -> FixedClassifier:
        """Return the integer model with today's weights."""
        raise NotImplementedError

    def penalty(self) -> Tensor:
        return self.lut_price / 1000 * torch.stack([block.luts() for block in self._blocks()]).sum()

    def choose_precision(self) -> None:
        self.to(torch.float32 if all(block.fits_float32 for block in self._blocks()) else torch.float64)

    def _blocks(self) -> list[TrainableBlock]:
        return [module for module in self.modules() if isinstance(module, TrainableBlock)]


def trainable(fixed: FixedClassifier, settings: Aware) -> AwareNetwork:
    network = {"interaction": _Interaction, "layered": _Layered, "tracknn": _TrackNN}[fixed.kind](
        fixed, settings
    )
    network.lut_price = settings.lut_price
    network.choose_precision()
    return network


class _Interaction(InteractionNetwork, AwareNetwork):
    """Its LUTs are those of one edge lane, with its share of the node lanes."""

    def __init__(self, fixed: FixedInteraction, settings: Aware) -> None:
        super().__init__(fixed.wiring)
        self.fixed = fixed
        for name, step in fixed.wiring.steps.items():
            lanes = NODES_AN_EDGE if step.rows == "nodes" else 1
            setattr(self, name, TrainableBlock([fixed.layers(name)], [lanes], settings.weight_digits))

    def features(self, graphs: Graphs, scaling: Scaling) -> tuple[np.ndarray, np.ndarray]:
        nodes, edges = self.fixed.encode(graphs)
        return self.fixed.nodes.decode(nodes), self.fixed.edges.decode(edges)

    def narrow(self, values: Tensor, tensor: str) -> Tensor:
        return cast(values, self.fixed.format_of(tensor))

    def integers(self) -> FixedInteraction:
        blocks = {name: getattr(self, name).integers()[0] for name in self.fixed.blocks}
        return FixedInteraction.model_validate(dict(self.fixed) | {"blocks": blocks})


class _TrackNN(TrackNN, AwareNetwork):
    """Its LUTs are those of one lane."""

    def __init__(self, fixed: FixedTrackNN, settings: Aware) -> None:
        super().__init__(Layers(hidden=()))
        self.layers = TrainableBlock([fixed.layers], [1], settings.weight_digits)

    def integers(self) -> FixedTrackNN:
        return FixedTrackNN(dense=self.layers.integers()[0])


class _Layered(LayeredNetwork, AwareNetwork):
    """Its LUTs are those of all the design's lanes."""

    def __init__(self, fixed: FixedLayered, settings: Aware) -> None:
        super().__init__(LayeredShape(frames=fixed.frames, network=fixed.shape))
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

    def integers(self) -> FixedLayered:
        blocks = {name: block.integers() for name, block in self.blocks.items()}
        return FixedLayered(frames=self.frames, shape=self.shape.network, blocks=blocks)
