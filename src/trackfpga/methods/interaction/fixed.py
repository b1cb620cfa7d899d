"""The interaction network in fixed point."""

from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.methods.interaction.wiring import OUTPUT, SUMS, How, Step, Wiring
from trackfpga.nn.dense import Dense, run_mlp, with_inputs
from trackfpga.nn.fixed import FixedClassifier
from trackfpga.nn.formats import Format


class FixedInteraction(FixedClassifier, frozen=True):
    """The sum of messages at a node is exact, and is then cast to `sums`.

    The blocks of later rounds end in the first round's formats, and their additions obey its overflow rule.
    """

    aware_network = f"{__package__}.aware:AwareInteraction"

    kind: Literal["interaction"] = "interaction"
    wiring: Wiring
    scaling: Scaling
    nodes: Format
    edges: Format
    sums: Format
    blocks: dict[str, tuple[Dense, ...]]

    __hash__ = FixedClassifier.__hash__

    @model_validator(mode="after")
    def _sums_fit_int64(self) -> Self:
        for block in self.wiring.steps:
            if any(layer.reach(inputs) >= 2.0**62 for layer, inputs in self.layers(block)):
                raise ValueError(f"a sum in {block} needs more than 62 bits")
        return self

    @property
    def logit(self) -> Format:
        return self.format_of(OUTPUT)

    @property
    def types(self) -> dict[str, str]:
        formats = {"nodes": self.nodes, "edges": self.edges, "sums": self.sums}
        for block, layers in self.blocks.items():
            for depth, layer in enumerate(layers):
                formats |= {f"{block}.{depth} weights": layer.weight_format, f"{block}.{depth}": layer.output}
        return {name: number.ap_type for name, number in formats.items()}

    def format_of(self, tensor: str) -> Format:
        """`tensor` is a block, `nodes`, `edges` or `sums`."""
        return self.blocks[tensor][-1].output if tensor in self.blocks else getattr(self, tensor)

    def columns(self, block: str) -> list[Format]:
        """Return the format of each input of a block."""
        return [
            self.sums if how in SUMS else self.format_of(tensor)
            for tensor, how in self.wiring.steps[block].reads
            for _ in range(self.wiring.width(tensor))
        ]

    def layers(self, block: str) -> list[tuple[Dense, list[Format]]]:
        """Return a block's layers, each with the formats of its inputs."""
        return with_inputs(self.blocks[block], self.columns(block))

    def products(self, block: str) -> int:
        return sum(np.size(layer.weights) for layer in self.blocks[block])

    def encode(self, graphs: Graphs) -> tuple[np.ndarray, np.ndarray]:
        """Return the integer node and edge features that the firmware takes."""
        nodes, edges = self.scaling.apply(graphs)
        return self.nodes.encode(nodes), self.edges.encode(edges)

    def run(self, nodes: np.ndarray, edge_index: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """Return the integer logit of each edge, from integer features."""

        def read(tensor: str, values: np.ndarray, how: How) -> np.ndarray:
            rows = read_rows(values, how, edge_index, len(nodes))
            return self.sums.cast(rows, self.format_of(tensor).fraction) if how in SUMS else rows

        def block(step: Step, parts: list[np.ndarray], earlier: np.ndarray | None) -> np.ndarray:
            result = run_mlp(self.layers(step.name), np.hstack(parts))
            return result if earlier is None else self.format_of(step.name).limit(earlier + result)

        return self.wiring.run(nodes, edges, read, block)[:, 0]

    def logits(self, graphs: Graphs) -> np.ndarray:
        nodes, edges = self.encode(graphs)
        return self.run(nodes, graphs.edge_index, edges)


def read_rows(values: np.ndarray, how: How, edge_index: np.ndarray, nodes: int) -> np.ndarray:
    """Gather or sum in NumPy."""
    ends = edge_index[int(how in ("receiver", "incoming"))]
    if how not in SUMS:
        return values if how == "own" else values.take(ends, axis=0)
    # bincount adds in float64, which is exact for messages of 24 bits.
    return np.column_stack([np.bincount(ends, column, nodes) for column in values.T]).astype(values.dtype)
