"""An interaction network for quantization-aware training."""

import numpy as np
from torch import Tensor

from trackfpga.config import Aware
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.methods.interaction.fixed import FixedInteraction
from trackfpga.methods.interaction.network import InteractionNetwork
from trackfpga.nn.aware import AwareNetwork
from trackfpga.nn.trainable import TrainableBlock, cast

NODES_AN_EDGE = 0.5
"""A core has about so many node lanes for each edge lane."""


class AwareInteraction(InteractionNetwork, AwareNetwork):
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
