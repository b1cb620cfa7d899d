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

    @classmethod
    def rounded(
        cls,
        weights: np.ndarray,
        biases: np.ndarray,
        weight_fraction: int,
        bias_fraction: int,
        output: Format,
        *,
        relu: bool,
    ) -> Self:
        """Round real weights and biases to so many fractional bits, in the narrowest formats."""
        weights = np.rint(np.ldexp(weights, weight_fraction)).astype(np.int64)
        biases = np.rint(np.ldexp(biases, bias_fraction)).astype(np.int64)
        return cls(
            weights=weights.tolist(),
            weight_format=Format.holding(weights, weight_fraction),
            biases=biases.tolist(),
            bias_format=Format.holding(biases, bias_fraction),
            output=output,
            relu=relu,
        )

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


def with_inputs(layers: Sequence[Dense], columns: list[Format]) -> list[tuple[Dense, list[Format]]]:
    """Pair an MLP's layers with the formats of their inputs."""
    inputs = [columns] + [[layer.output] * len(layer.biases) for layer in layers[:-1]]
    return list(zip(layers, inputs, strict=True))


def run_mlp(layers: Sequence[tuple[Dense, list[Format]]], rows: np.ndarray) -> np.ndarray:
    for layer, inputs in layers:
        rows = layer.run(rows, inputs)
    return rows


class Logits:
    """What every integer model does with its logits."""

    @property
    def logit(self) -> Format:
        raise NotImplementedError

    def to_scores(self, logits: np.ndarray) -> np.ndarray:
        """Return the probabilities of integer logits. The host does this; the chip only cuts on the logit."""
        return expit(self.logit.decode(logits))

    def logit_cut(self, threshold: float) -> int:
        """Return the lowest integer logit whose score reaches `threshold`; `logit.high + 1` if none does."""
        logits = range(self.logit.low, self.logit.high + 1)
        return logits.start + bisect_left(logits, threshold, key=lambda n: float(self.to_scores(np.array(n))))


class FixedModel(BaseModel, Logits, frozen=True):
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
    both_ways: bool = False
    later_blocks: tuple[tuple[Dense, ...], ...] = ()
    """The edge and the node block of each further round. They end in the first round's formats."""

    @model_validator(mode="after")
    def _sums_fit_int64(self) -> Self:
        for block in (*BLOCKS, *range(len(self.later_blocks))):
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

    def columns(self, block: str | int) -> list[Format]:
        """Return the format of each input of a block: one of `BLOCKS`, or a later one by its number."""
        nodes, edges = [self.nodes] * self.scaling.sizes[0], [self.edges] * self.scaling.sizes[1]
        messages = [self.messages] * len(self.edge_block[-1].biases)
        updated = [self.updated_nodes] * len(self.node_block[-1].biases)
        sums = [self.sums] * len(messages) * (1 + self.both_ways)
        if isinstance(block, int):
            return updated + sums if block % 2 else 2 * updated + messages
        return {
            "edge_block": 2 * nodes + edges,
            "node_block": nodes + sums,
            "output_block": 2 * updated + messages,
        }[block]

    def layers(self, block: str | int) -> list[tuple[Dense, list[Format]]]:
        """Return a block's layers, each with the formats of its inputs."""
        layers = self.later_blocks[block] if isinstance(block, int) else getattr(self, block)
        return with_inputs(layers, self.columns(block))

    def encode(self, graphs: Graphs) -> tuple[np.ndarray, np.ndarray]:
        """Return the integer node and edge features that the firmware takes."""
        nodes, edges = self.scaling.apply(graphs)
        return self.nodes.encode(nodes), self.edges.encode(edges)

    def run(self, nodes: np.ndarray, edge_index: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """Return the integer logit of each edge, from integer features."""
        sender, receiver = edge_index

        def on_edges(block: str | int, nodes: np.ndarray, edges: np.ndarray) -> np.ndarray:
            return run_mlp(self.layers(block), np.hstack([nodes[receiver], nodes[sender], edges]))

        def on_nodes(block: str | int, nodes: np.ndarray, messages: np.ndarray) -> np.ndarray:
            sums = np.zeros((1 + self.both_ways, len(nodes), messages.shape[1]), np.int64)
            for total, end in zip(sums, (receiver, sender), strict=False):
                np.add.at(total, end, messages)
            return run_mlp(
                self.layers(block), np.hstack([nodes, *self.sums.cast(sums, self.messages.fraction)])
            )

        messages = on_edges("edge_block", nodes, edges)
        nodes = on_nodes("node_block", nodes, messages)
        for block in range(0, len(self.later_blocks), 2):
            messages = self.messages.limit(messages + on_edges(block, nodes, messages))
            nodes = self.updated_nodes.limit(nodes + on_nodes(block + 1, nodes, messages))
        return on_edges("output_block", nodes, messages)[:, 0]

    def logits(self, graphs: Graphs) -> np.ndarray:
        """Return the integer logit of every edge of `graphs`."""
        nodes, edges = self.encode(graphs)
        return self.run(nodes, graphs.edge_index, edges)
