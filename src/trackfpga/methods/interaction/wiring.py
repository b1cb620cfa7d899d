"""How the blocks of an interaction network are joined, and the program that this makes."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from trackfpga.config import Network
from trackfpga.methods.interaction.program import ENDS, Kind, Operand, Operation, Part, Program, Rows

How = Literal["own", "receiver", "sender", "incoming", "outgoing"]
"""A row of the same node or edge, of one end of the edge, or the sum over the node's edges."""
SUMS = ("incoming", "outgoing")
OUTPUT = "output_block"


class Step(NamedTuple):
    """One MLP on every node or edge. Its name is also that of its result."""

    name: str
    rows: Rows
    reads: tuple[tuple[str, How], ...]
    """The tensors that lie side by side in its input."""
    adds_to: str | None = None


class Wiring(BaseModel, frozen=True):
    """With node features v and edge features e, for an edge from sender s to receiver r:

        v, e = node_encoder(v), edge_encoder(e)                    where there are encoders
        m = edge_block([v_r, v_s, e])
        h = node_block([v, sum of m over the edges that end at the node])
        logit = output_block([h_r, h_s, m])

    With `both_ways`, the node block also gets the sum over the edges that start at the node. Each further
    round has its own two blocks, takes h and m for v and e, and adds its results to them.
    """

    node_features: int
    edge_features: int
    units: dict[str, tuple[int, ...]]
    """Of each block's layers. Later rounds have `edge_block2`, `node_block2`, and so on."""
    final_relu: tuple[str, ...] = ()
    """The blocks that end in a ReLU."""
    both_ways: bool = False

    @classmethod
    def of(cls, node_features: int, edge_features: int, shape: Network) -> Self:
        hidden = (shape.width, shape.width)
        encoder = shape.encoder_units
        node, message = (
            shape.latent or (encoder[-1] if encoder else n or node_features)
            for n in (node_features, edge_features)
        )
        blocks = {"edge_block": shape.edge_units or (*hidden, message)}
        blocks["node_block"] = shape.node_units or (*hidden, node)
        encoders = ("node_encoder", "edge_encoder")[: 1 + bool(edge_features)] if encoder else ()
        units = dict.fromkeys(encoders, encoder) | blocks
        units[OUTPUT] = (*(shape.output_units or hidden), 1)
        units |= {
            f"{name}{number}": own for number in range(2, shape.rounds + 1) for name, own in blocks.items()
        }
        return cls(
            node_features=node_features,
            edge_features=edge_features,
            units=units,
            final_relu=tuple(name for name in units if shape.final_relu and name != OUTPUT),
            both_ways=shape.both_ways,
        )

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @property
    def rounds(self) -> int:
        return sum(name.startswith("edge_block") for name in self.units)

    @cached_property
    def steps(self) -> dict[str, Step]:
        """In the order in which they run. The inputs are the tensors `nodes` and `edges`."""
        steps = []
        nodes = "nodes"
        edges = "edges"
        if "node_encoder" in self.units:
            nodes = "node_encoder"
            steps.append(Step(nodes, "nodes", (("nodes", "own"),)))
        if "edge_encoder" in self.units:
            edges = "edge_encoder"
            steps.append(Step(edges, "edges", (("edges", "own"),)))

        def on_edges(name: str, adds_to: str | None) -> Step:
            return Step(name, "edges", ((nodes, "receiver"), (nodes, "sender"), (edges, "own")), adds_to)

        for later in ["", *map(str, range(2, self.rounds + 1))]:
            steps.append(on_edges(f"edge_block{later}", edges if later else None))
            edges = steps[-1].name
            reads: tuple[tuple[str, How], ...] = ((nodes, "own"), (edges, "incoming"), (edges, "outgoing"))
            steps.append(
                Step(f"node_block{later}", "nodes", reads[: 2 + self.both_ways], nodes if later else None)
            )
            nodes = steps[-1].name
        return {step.name: step for step in (*steps, on_edges(OUTPUT, None))}

    def width(self, tensor: str) -> int:
        inputs = {"nodes": self.node_features, "edges": self.edge_features}
        return inputs[tensor] if tensor in inputs else self.units[tensor][-1]

    def inputs(self, block: str) -> int:
        return sum(self.width(tensor) for tensor, _ in self.steps[block].reads)

    @cached_property
    def program(self) -> Program:
        """A layer is named `<block>.<depth>`."""
        operations: list[Operation] = []
        results = {"nodes": "nodes", "edges": "edges"}

        def add(name: str, kind: Kind, rows: Rows, width: int, *operands: Operand, **more: Any) -> Part:
            operations.append(
                Operation(name=name, kind=kind, rows=rows, width=width, operands=operands, **more)
            )
            return Part(name, 0, width)

        def read(block: str, tensor: str, how: How) -> Part:
            part = Part(results[tensor], 0, self.width(tensor))
            if how not in SUMS:
                return part if how == "own" else part._replace(end=how)  # type: ignore[arg-type]
            name = block.replace("node_block", "sums" if how == "incoming" else "sums_sent")
            return add(name, "sum", "nodes", part.stop, (part,), end=ENDS[how == "incoming"])

        for block, step in self.steps.items():
            parts = tuple(read(block, tensor, how) for tensor, how in step.reads if self.width(tensor))
            for depth, width in enumerate(self.units[block]):
                relu = depth + 1 < len(self.units[block]) or block in self.final_relu
                parts = (add(f"{block}.{depth}", "dense", step.rows, width, parts, relu=relu),)
            if step.adds_to:
                parts = (
                    add(
                        f"{block}.added", "add", step.rows, width, (read(block, step.adds_to, "own"),), parts
                    ),
                )
            results[block] = parts[0].tensor
        return Program(
            node_features=self.node_features, edge_features=self.edge_features, operations=tuple(operations)
        )

    def matrices(self, weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Return the matrix of each layer in the state dict of an `InteractionNetwork`, bias last."""
        return {
            f"{block}.{depth}": np.column_stack(
                [weights[f"{block}.{2 * depth}.{key}"] for key in ("weight", "bias")]
            )
            for block, units in self.units.items()
            for depth in range(len(units))
        }
