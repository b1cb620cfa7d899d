"""`FixedModel`: the interaction network in integers."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, model_validator
from scipy.special import expit

from trackfpga.graphs import Graphs, Scaling
from trackfpga.quantize.formats import Format

Block = Literal["edge_block", "node_block", "output_block"]
BLOCKS: tuple[Block, ...] = ("edge_block", "node_block", "output_block")


class Dense(BaseModel, frozen=True):
    """`relu(cast(weights @ inputs + biases))`. The sum is exact, and is rounded once."""

    weights: tuple[tuple[int, ...], ...]
    """Shape (outputs, inputs)."""
    weight_format: Format
    biases: tuple[int, ...]
    bias_format: Format
    output: Format
    relu: bool

    def exact_sum(self, inputs: Sequence[Format]) -> tuple[np.ndarray, np.ndarray, int]:
        """Return the weights and biases shifted to one scale, and the fractional bits of that scale."""
        products = np.array([column.fraction + self.weight_format.fraction for column in inputs])
        fraction = max(int(products.max()), self.bias_format.fraction)
        weights = np.array(self.weights, np.int64) << fraction - products
        return weights, np.array(self.biases, np.int64) << fraction - self.bias_format.fraction, fraction

    def run(self, rows: np.ndarray, inputs: Sequence[Format]) -> np.ndarray:
        weights, biases, fraction = self.exact_sum(inputs)
        outputs = self.output.cast(rows @ weights.T + biases, fraction)
        return np.maximum(outputs, 0) if self.relu else outputs


class FixedModel(BaseModel, frozen=True):
    """Integer weights, and the width, rounding and overflow rule of every tensor.

    It follows `InteractionNetwork`. The sum of messages at a node is exact, and is then cast to `sums`.
    """

    scaling: Scaling
    nodes: Format
    edges: Format
    sums: Format
    edge_block: tuple[Dense, ...]
    node_block: tuple[Dense, ...]
    output_block: tuple[Dense, ...]

    @model_validator(mode="after")
    def _sums_fit_int64(self) -> Self:
        for block in BLOCKS:
            for layer, inputs in self.layers(block):
                weights, biases, _ = layer.exact_sum(inputs)
                reach = np.abs(weights) @ [2.0**column.bits for column in inputs] + np.abs(biases)
                if reach.max() >= 2.0**62:
                    raise ValueError(f"a sum in {block} needs more than 62 bits")
        return self

    @property
    def messages(self) -> Format:
        return self.edge_block[-1].output

    @property
    def updated_nodes(self) -> Format:
        return self.node_block[-1].output

    @property
    def logit(self) -> Format:
        return self.output_block[-1].output

    @property
    def types(self) -> dict[str, str]:
        """The C++ type of each tensor, by its name."""
        formats = {"nodes": self.nodes, "edges": self.edges, "sums": self.sums}
        for block in BLOCKS:
            for depth, layer in enumerate(getattr(self, block)):
                formats |= {f"{block}.{depth} weights": layer.weight_format, f"{block}.{depth}": layer.output}
        return {name: number.ap_type for name, number in formats.items()}

    def columns(self, block: Block) -> list[Format]:
        """Return the format of each input of a block."""
        nodes, edges = len(self.scaling.node_unit), len(self.scaling.edge_unit)
        messages, updated = len(self.edge_block[-1].biases), len(self.node_block[-1].biases)
        return {
            "edge_block": [self.nodes] * 2 * nodes + [self.edges] * edges,
            "node_block": [self.nodes] * nodes + [self.sums] * messages,
            "output_block": [self.updated_nodes] * 2 * updated + [self.messages] * messages,
        }[block]

    def layers(self, block: Block) -> list[tuple[Dense, list[Format]]]:
        """Return a block's layers, each with the formats of its inputs."""
        layers = getattr(self, block)
        inputs = [self.columns(block)] + [[layer.output] * len(layer.biases) for layer in layers[:-1]]
        return list(zip(layers, inputs, strict=True))

    def encode(self, graphs: Graphs) -> tuple[np.ndarray, np.ndarray]:
        """Return the integer node and edge features that the firmware takes."""
        nodes, edges = self.scaling.apply(graphs)
        return self.nodes.encode(nodes), self.edges.encode(edges)

    def run(self, nodes: np.ndarray, edge_index: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """Return the integer logit of each edge, from integer features."""
        sender, receiver = edge_index
        messages = self._run_block("edge_block", nodes[receiver], nodes[sender], edges)
        sums = np.zeros((len(nodes), messages.shape[1]), np.int64)
        np.add.at(sums, receiver, messages)
        updated = self._run_block("node_block", nodes, self.sums.cast(sums, self.messages.fraction))
        return self._run_block("output_block", updated[receiver], updated[sender], messages)[:, 0]

    def logits(self, graphs: Graphs) -> np.ndarray:
        """Return the integer logit of every edge of `graphs`."""
        nodes, edges = self.encode(graphs)
        return self.run(nodes, graphs.edge_index, edges)

    def to_scores(self, logits: np.ndarray) -> np.ndarray:
        """Return the probabilities of integer logits. The host does this; the chip only cuts on the logit."""
        return expit(self.logit.decode(logits))

    def logit_cut(self, threshold: float) -> int:
        """Return the lowest integer logit whose score reaches `threshold`; `logit.high + 1` if none does."""
        logits = range(self.logit.low, self.logit.high + 1)
        return logits.start + bisect_left(logits, threshold, key=lambda n: float(self.to_scores(np.array(n))))

    def _run_block(self, block: Block, *parts: np.ndarray) -> np.ndarray:
        rows = np.hstack(parts)
        for layer, inputs in self.layers(block):
            rows = layer.run(rows, inputs)
        return rows
