"""The interaction network of Battaglia et al., as an edge classifier."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing

from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.methods.interaction.program_network import GraphClassifier
from trackfpga.methods.interaction.wiring import SUMS, How, Wiring
from trackfpga.nn.learner import mlp

ACTIVATIONS_AT_ONCE = 1 << 21
"""Of one layer. A larger graph passes a block in pieces."""


class InteractionNetwork(MessagePassing, GraphClassifier):
    """Rounds of message passing, then a logit for each edge. `Wiring` has the equations.

    >>> from trackfpga.config import Network
    >>> sum(weights.numel() for weights in InteractionNetwork(Wiring.of(2, 2, Network(width=6))).parameters())
    275
    """

    kind = "interaction"

    def __init__(self, shape: Wiring) -> None:
        super().__init__(aggr="sum")
        self.shape = shape
        self.widest = max(map(max, shape.units.values()))
        self.edges_at_once = max(2**17 // self.widest, 1)
        for name, units in shape.units.items():
            self.add_module(name, mlp(shape.inputs(name), units, final_relu=name in shape.final_relu))

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        """Return the logits of scaled features, shape (edges,)."""
        propagate: Any = self.propagate
        tensors = {"nodes": x, "edges": edge_attr}

        def read(tensor: str, how: How) -> Tensor:
            values = tensors[tensor]
            if how in SUMS:
                way = edge_index if how == "incoming" else edge_index.flip(0)
                return propagate(way, messages=values, size=(len(x), len(x)))
            return values if how == "own" else values.index_select(0, edge_index[int(how == "receiver")])

        for name, step in self.shape.steps.items():
            rows = torch.cat([read(*own) for own in step.reads if self.shape.width(own[0])], dim=1)
            layers = getattr(self, name)
            most = ACTIVATIONS_AT_ONCE // self.widest
            result = layers(rows) if len(rows) <= most else torch.cat(list(map(layers, rows.split(most))))
            tensors[name] = tensors[step.adds_to] + result if step.adds_to else result
        return result.squeeze(1)

    def message(self, messages: Tensor) -> Tensor:
        return messages

    def logits(self, graphs: Graphs, scaling: Scaling) -> np.ndarray:
        if type(self) is not InteractionNetwork or not next(self.parameters()).is_cpu:
            return super().logits(graphs, scaling)
        return self.logits_without_torch(graphs, scaling)
