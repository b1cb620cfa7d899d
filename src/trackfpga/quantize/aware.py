"""Quantisation-aware training: an integer model as a network whose logits equal its own exactly."""

import numpy as np
import torch
from torch import Tensor, nn

from trackfpga.config import Aware, Layered
from trackfpga.graphs import Graphs, Scaling
from trackfpga.graphs.frames import heading_of, lanes_of
from trackfpga.models import EdgeClassifier, InteractionNetwork, LayeredNetwork
from trackfpga.models.layered import kind_of
from trackfpga.quantize.layered import FixedLayered
from trackfpga.quantize.model import BLOCKS, FixedModel
from trackfpga.quantize.trainable import TrainableBlock, cast

NODES_AN_EDGE = 0.5
"""A core has about so many node lanes for each edge lane."""


class AwareNetwork(EdgeClassifier):
    lut_price: float

    def integers(self) -> FixedModel | FixedLayered:
        """Return the integer model with today's weights."""
        raise NotImplementedError

    def penalty(self) -> Tensor:
        return self.lut_price / 1000 * torch.stack([block.luts() for block in self._blocks()]).sum()

    def choose_precision(self) -> None:
        self.to(torch.float32 if all(block.fits_float32 for block in self._blocks()) else torch.float64)

    def _blocks(self) -> list[TrainableBlock]:
        return [module for module in self.modules() if isinstance(module, TrainableBlock)]


def trainable(fixed: FixedModel | FixedLayered, settings: Aware) -> AwareNetwork:
    network = _Interaction(fixed, settings) if isinstance(fixed, FixedModel) else _Layered(fixed, settings)
    network.lut_price = settings.lut_price
    network.choose_precision()
    return network


class _Interaction(InteractionNetwork, AwareNetwork):
    """Its LUTs are those of one edge lane, with its share of the node lanes."""

    def __init__(self, fixed: FixedModel, settings: Aware) -> None:
        super().__init__(*fixed.scaling.sizes, width=1, both_ways=fixed.both_ways)
        self.fixed = fixed

        def block(name: str | int) -> TrainableBlock:
            on_nodes = name == "node_block" or (isinstance(name, int) and name % 2)
            return TrainableBlock(
                [fixed.layers(name)], [NODES_AN_EDGE if on_nodes else 1], settings.weight_digits
            )

        self.edge_block, self.node_block, self.output_block = map(block, BLOCKS)
        self.later_blocks = nn.ModuleList(map(block, range(len(fixed.later_blocks))))

    def features(self, graphs: Graphs, scaling: Scaling) -> tuple[np.ndarray, np.ndarray]:
        nodes, edges = self.fixed.encode(graphs)
        return self.fixed.nodes.decode(nodes), self.fixed.edges.decode(edges)

    def narrow(self, values: Tensor, tensor: str) -> Tensor:
        return cast(values, getattr(self.fixed, tensor))

    def integers(self) -> FixedModel:
        blocks = {name: getattr(self, name).integers()[0] for name in BLOCKS}
        later = [block.integers()[0] for block in self.later_blocks]
        return FixedModel.model_validate(dict(self.fixed) | blocks | {"later_blocks": later})


class _Layered(LayeredNetwork, AwareNetwork):
    """Its LUTs are those of all the design's lanes."""

    def __init__(self, fixed: FixedLayered, settings: Aware) -> None:
        super().__init__(fixed.frames, Layered())
        self.shape, layers = fixed.shape, fixed.frames.layers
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
        return FixedLayered(frames=self.frames, shape=self.shape, blocks=blocks)
