"""The interaction network of Battaglia et al., as an edge classifier."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing

from trackfpga.graphs import Graphs, Scaling
from trackfpga.models.classifier import EdgeClassifier


def _mlp(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, width),
        nn.ReLU(True),
        nn.Linear(width, width),
        nn.ReLU(True),
        nn.Linear(width, outputs),
    )


class InteractionNetwork(MessagePassing, EdgeClassifier):
    """Rounds of message passing, then a logit for each edge.

    With node features v and edge features e, for an edge from sender s to receiver r:

        m = edge_block([v_r, v_s, e])
        h = node_block([v, sum of m over the edges that end at the node])
        logit = output_block([h_r, h_s, m])

    With `both_ways`, the node block also gets the sum over the edges that start at the node. Each further
    round has its own two blocks, takes h and m for v and e, and adds its results to them.

    >>> sum(weights.numel() for weights in InteractionNetwork(2, 2, width=6).parameters())
    275
    """

    def __init__(
        self,
        node_features: int,
        edge_features: int,
        width: int,
        *,
        rounds: int = 1,
        latent: int | None = None,
        both_ways: bool = False,
    ) -> None:
        super().__init__(aggr="sum")
        self.sizes, self.both_ways = (node_features, edge_features), both_ways
        self.edges_at_once = 2**17 // width
        node, message = latent or node_features, latent or edge_features

        def blocks(node_inputs: int, edge_inputs: int) -> list[nn.Sequential]:
            sums = message * (1 + both_ways)
            return [
                _mlp(2 * node_inputs + edge_inputs, width, message),
                _mlp(node_inputs + sums, width, node),
            ]

        self.edge_block: Any
        self.node_block: Any
        self.edge_block, self.node_block = blocks(node_features, edge_features)
        self.output_block: Any = _mlp(2 * node + message, width, 1)
        self.later_blocks: Any = nn.ModuleList(
            block for _ in range(rounds - 1) for block in blocks(node, message)
        )

    @classmethod
    def from_weights(cls, weights: Mapping[str, Tensor], sizes: tuple[int, int] | None = None) -> Self:
        """Build the network that a state dict describes. One with a latent size needs its inputs' `sizes`."""
        (message, width), node = weights["edge_block.4.weight"].shape, len(weights["node_block.4.weight"])
        node_features, edge_features = sizes or (node, message)
        network = cls(
            node_features,
            edge_features,
            width,
            rounds=1 + len({name.split(".")[1] for name in weights if name.startswith("later_blocks.")}) // 2,
            latent=None if (node, message) == (node_features, edge_features) else node,
            both_ways=weights["node_block.0.weight"].shape[1] == node_features + 2 * message,
        )
        network.load_state_dict(weights)
        return network

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor) -> Tensor:
        """Return the logits of scaled features, shape (edges,)."""
        messages = self.edge_block(_at_edges(x, edge_index, edge_attr))
        nodes = self.node_block(self._with_sums(x, edge_index, messages))
        blocks: list[Any] = list(self.later_blocks)
        for edge_block, node_block in zip(blocks[::2], blocks[1::2], strict=True):
            messages = self.narrow(messages + edge_block(_at_edges(nodes, edge_index, messages)), "messages")
            nodes = nodes + node_block(self._with_sums(nodes, edge_index, messages))
            nodes = self.narrow(nodes, "updated_nodes")
        return self.output_block(_at_edges(nodes, edge_index, messages)).squeeze(1)

    def _with_sums(self, nodes: Tensor, edge_index: Tensor, messages: Tensor) -> Tensor:
        ways = [edge_index, edge_index.flip(0)] if self.both_ways else [edge_index]
        propagate: Any = self.propagate
        sums = [propagate(way, messages=messages, size=(len(nodes), len(nodes))) for way in ways]
        return torch.cat([nodes, *(self.narrow(total, "sums") for total in sums)], dim=1)

    def narrow(self, values: Tensor, tensor: str) -> Tensor:
        """Where an integer model rounds between its blocks."""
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


def _at_edges(nodes: Tensor, edge_index: Tensor, edges: Tensor) -> Tensor:
    sender, receiver = edge_index
    return torch.cat([nodes.index_select(0, receiver), nodes.index_select(0, sender), edges], dim=1)
