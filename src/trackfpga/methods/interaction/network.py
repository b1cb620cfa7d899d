"""The interaction network of Battaglia et al., as an edge classifier."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.nn import MessagePassing

from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.methods.interaction import host
from trackfpga.methods.interaction.wiring import SUMS, How, Step, Wiring
from trackfpga.nn.learner import EdgeClassifier, mlp

ACTIVATIONS_AT_ONCE = 1 << 21
"""Of one layer. A larger graph passes a block in pieces."""


class InteractionNetwork(MessagePassing, EdgeClassifier):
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

        def read(_: str, values: Tensor, how: How) -> Tensor:
            if how in SUMS:
                way = edge_index if how == "incoming" else edge_index.flip(0)
                return self.narrow(propagate(way, messages=values, size=(len(x), len(x))), "sums")
            return values if how == "own" else values.index_select(0, edge_index[int(how == "receiver")])

        def block(step: Step, parts: list[Tensor], earlier: Tensor | None) -> Tensor:
            rows = torch.cat(parts, dim=1)
            layers = getattr(self, step.name)
            most = ACTIVATIONS_AT_ONCE // self.widest
            result = layers(rows) if len(rows) <= most else torch.cat(list(map(layers, rows.split(most))))
            return result if earlier is None else self.narrow(earlier + result, step.name)

        return self.shape.run(x, edge_attr, read, block).squeeze(1)

    def logits(self, graphs: Graphs, scaling: Scaling) -> np.ndarray:
        if type(self) is not InteractionNetwork or not next(self.parameters()).is_cpu:
            return super().logits(graphs, scaling)
        weights = {name: values.numpy() for name, values in self.state_dict().items()}
        return host.logits(self.shape, weights, graphs, scaling)

    def narrow(self, values: Tensor, tensor: str) -> Tensor:
        """Where a fixed-point model rounds between its blocks."""
        return values

    def message(self, messages: Tensor) -> Tensor:
        return messages

    def batches(self, graphs: Graphs, scaling: Scaling, firsts: np.ndarray) -> Iterator[tuple[Any, ...]]:
        arrays = *self.features(graphs, scaling), graphs.edge_index, graphs.labels.astype(np.float32)
        nodes, edges, edge_index, labels = map(self.tensor, arrays)
        for ends in map(list, pairwise([*firsts, len(graphs)])):
            own_nodes, own_edges = slice(*graphs.node_offsets[ends]), slice(*graphs.edge_offsets[ends])
            index = edge_index[:, own_edges] - own_nodes.start
            yield nodes[own_nodes], index, edges[own_edges], labels[own_edges]

    def features(self, graphs: Graphs, scaling: Scaling) -> tuple[np.ndarray, np.ndarray]:
        return scaling.apply(graphs, np.float32)
