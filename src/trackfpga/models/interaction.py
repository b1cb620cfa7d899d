"""The interaction network of Battaglia et al., as an edge classifier."""

from collections.abc import Mapping
from typing import Self

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from trackfpga.graphs import Graphs, Scaling

GRAPHS_AT_ONCE = 512  # few enough for the activations to stay in the cache


def _mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, outputs)
    )


class InteractionNetwork(MessagePassing):
    """One round of message passing, then a logit for each edge.

    With node features v and edge features e, for an edge from sender s to receiver r:

        m = edge_block([v_r, v_s, e])
        h = node_block([v, sum of m over the edges that end at the node])
        logit = output_block([h_r, h_s, m])

    >>> sum(weights.numel() for weights in InteractionNetwork(2, 2, width=6).parameters())
    275
    """

    def __init__(self, node_features: int, edge_features: int, width: int) -> None:
        super().__init__(aggr="sum")
        self.sizes = node_features, edge_features
        self.edge_block = _mlp(2 * node_features + edge_features, width, edge_features)
        self.node_block = _mlp(node_features + edge_features, width, node_features)
        self.output_block = _mlp(2 * node_features + edge_features, width, 1)

    @classmethod
    def from_weights(cls, weights: Mapping[str, Tensor]) -> Self:
        """Build the network that a state dict describes."""
        edge_features, width = weights["edge_block.4.weight"].shape
        network = cls(len(weights["node_block.4.weight"]), edge_features, width)
        network.load_state_dict(weights)
        return network

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        """Return the logits of scaled features, shape (edges,)."""
        messages = self.edge_block(_at_edges(x, edge_index, edge_attr))
        sums = self.propagate(edge_index, messages=messages, size=(len(x), len(x)))
        updated = self.node_block(torch.cat([x, sums], dim=1))
        return self.output_block(_at_edges(updated, edge_index, messages)).squeeze(1)

    def message(self, messages: Tensor) -> Tensor:
        return messages

    def logits(self, graphs: Graphs, scaling: Scaling) -> np.ndarray:
        """Return the logit of every edge of `graphs`."""
        parts = [np.empty(0, np.float32)]
        with torch.no_grad():
            for start in range(0, len(graphs), GRAPHS_AT_ONCE):
                some = graphs.take(np.arange(start, min(start + GRAPHS_AT_ONCE, len(graphs))))
                parts.append(self(*as_tensors(some, scaling)).numpy())
        return np.concatenate(parts)

    def scores(self, graphs: Graphs, scaling: Scaling) -> np.ndarray:
        """Return the probability that each edge of `graphs` is true."""
        return expit(self.logits(graphs, scaling).astype(np.float64))


def _at_edges(nodes: Tensor, edge_index: Tensor, edges: Tensor) -> Tensor:
    sender, receiver = edge_index
    return torch.cat([nodes.index_select(0, receiver), nodes.index_select(0, sender), edges], dim=1)


def as_tensors(graphs: Graphs, scaling: Scaling) -> tuple[Tensor, Tensor, Tensor]:
    """Return the network's three arguments."""
    nodes, edges = scaling.apply(graphs)
    return (
        torch.from_numpy(nodes).float(),
        torch.from_numpy(graphs.edge_index),
        torch.from_numpy(edges).float(),
    )
