"""A program for quantization-aware training."""

import numpy as np
from torch import Tensor, nn

from trackfpga.config import Aware
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.methods.interaction.fixed import FixedProgram
from trackfpga.methods.interaction.program import Operation
from trackfpga.methods.interaction.program_network import ProgramRunner
from trackfpga.nn.aware import AwareNetwork
from trackfpga.nn.trainable import TrainableBlock, cast

NODES_AN_EDGE = 0.5
"""A core has about so many node lanes for each edge lane."""
EXACT_IN_FLOATS = ("add", "subtract", "sum", "max")


class AwareProgram(ProgramRunner, AwareNetwork):
    """Its LUTs are those of one edge lane, with its share of the node lanes.

    Rounds that shared their weights have lanes of their own, and so each learns for itself.
    """

    def __init__(self, fixed: FixedProgram, settings: Aware) -> None:
        super().__init__(fixed.program)
        self.fixed = fixed
        self.blocks = nn.ModuleDict()
        for chain in self._mlps():
            lanes = NODES_AN_EDGE if chain[0].rows == "nodes" else 1
            block = TrainableBlock([fixed.mlp(chain)], [lanes], settings.weight_digits)
            self.blocks[f"from_{chain[0].identifier}"] = block
            for own, weights in zip(chain, block.weights, strict=True):
                # A layer that only scales or adds would grow into a full one.
                nonzero = np.count_nonzero(fixed.layers[own.name].weights, axis=1)
                weights.requires_grad_(bool(own.width == 1 or own.inputs <= 2 or nonzero.max() > 2))

    def _mlps(self) -> list[list[Operation]]:
        return [chain for chain in self.shape.chains if chain[0].kind == "dense"]

    def features(self, graphs: Graphs, scaling: Scaling) -> tuple[np.ndarray, np.ndarray]:
        nodes, edges = self.fixed.encode(graphs)
        return self.fixed.nodes.decode(nodes), self.fixed.edges.decode(edges)

    def mlp(self, chain: list[Operation], rows: Tensor) -> Tensor:
        return self.blocks[f"from_{chain[0].identifier}"](rows)

    def operate(self, own: Operation, operands: list[Tensor], edge_index: Tensor, nodes: int) -> Tensor:
        number = self.fixed.format_of(own.name)
        rounded = cast(super().operate(own, operands, edge_index, nodes), number)
        if own.kind in EXACT_IN_FLOATS:
            return rounded
        integers = [
            self.fixed.common(operand).encode(values.detach().cpu().double().numpy())
            for operand, values in zip(own.operands, operands, strict=True)
        ]
        exact = number.decode(self.fixed.apply(own, integers, edge_index.cpu().numpy(), nodes))
        return rounded + (self.tensor(exact) - rounded).detach()

    def integers(self) -> FixedProgram:
        layers = {
            own.name: layer
            for chain, block in zip(self._mlps(), self._blocks(), strict=True)
            for own, layer in zip(chain, block.integers()[0], strict=True)
        }
        return FixedProgram.model_validate(dict(self.fixed) | {"layers": layers})
