"""A program in fixed point."""

from collections.abc import Mapping
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.methods.interaction.program import (
    AGGREGATIONS,
    CURVES,
    ENDS,
    INPUTS,
    Operand,
    Operation,
    Program,
    columns_of,
)
from trackfpga.methods.interaction.wiring import Wiring
from trackfpga.nn.arithmetic import Curve, common_format, divided, normalized
from trackfpga.nn.dense import Dense, run_mlp
from trackfpga.nn.fixed import FixedClassifier
from trackfpga.nn.formats import Format

MOST_BITS = 62
DEGREE_BITS = 17
"""Sums are made in float64, where they are exact for so many edges at a node."""


class FixedProgram(FixedClassifier, frozen=True):
    """Each operation is exact, and its result is then brought into its format.

    The two exceptions are the lines of a `Curve`, and the square root of `normalize`.
    """

    aware_network = f"{__package__}.aware:AwareProgram"

    kind: Literal["program"] = "program"
    program: Program
    scaling: Scaling
    formats: dict[str, Format]
    """Of the inputs, and of each result but those of `layers`."""
    layers: dict[str, Dense]
    curves: dict[str, Curve] = Field({})
    ranges: dict[str, tuple[float, float]] = Field({})
    """The least and the greatest value of each tensor in floating point, on the calibration graphs."""

    __hash__ = FixedClassifier.__hash__

    @model_validator(mode="before")
    @classmethod
    def _from_blocks(cls, stored: Any) -> Any:
        """An interaction network may be stored as its blocks, with one format for all sums."""
        if not isinstance(stored, Mapping) or stored.get("kind") != "interaction":
            return stored
        program = Wiring.model_validate(stored["wiring"]).program
        layers = {
            f"{block}.{depth}": Dense.model_validate(layer)
            for block, own in stored["blocks"].items()
            for depth, layer in enumerate(own)
        }
        formats: dict[str, Any] = {name: stored[name] for name in INPUTS}
        formats |= {own.name: stored["sums"] for own in program.of_kind("sum")}
        formats |= {own.name: layers[own.operands[1][0].tensor].output for own in program.of_kind("add")}
        return {"program": program, "scaling": stored["scaling"], "formats": formats, "layers": layers}

    @model_validator(mode="after")
    def _integers_fit_int64(self) -> Self:
        for own in self.program.operations:
            if self._exact_bits(own) >= MOST_BITS:
                raise ValueError(f"{own.name} needs more than {MOST_BITS} bits")
        return self

    def _exact_bits(self, own: Operation) -> float:
        if own.kind == "dense":
            return np.log2(self.layers[own.name].reach(self.columns(own.operands[0])) + 1)
        first, last = (self.common(own.operands[place]) for place in (0, -1))
        result = self.format_of(own.name)
        if own.kind == "normalize":
            bits = first.bits + own.width.bit_length()
            return max(2 * bits - 2, bits + result.fraction + 1, 2 * (bits - first.bits + first.fraction) - 8)
        if own.kind == "multiply":
            return first.bits + last.bits + max(result.fraction - first.fraction - last.fraction, 0)
        finest = max(first.fraction, last.fraction, result.fraction + 1)
        bits = max(first.bits - first.fraction, last.bits - last.fraction) + finest + 1
        return bits + (DEGREE_BITS + MOST_BITS - 54) * (own.kind in AGGREGATIONS)

    @property
    def nodes(self) -> Format:
        return self.formats["nodes"]

    @property
    def edges(self) -> Format:
        return self.formats["edges"]

    @property
    def logit(self) -> Format:
        return self.format_of(self.program.logit)

    @property
    def types(self) -> dict[str, str]:
        formats = dict(self.formats)
        for name, layer in self.layers.items():
            formats |= {f"{name} weights": layer.weight_format, name: layer.output}
        return {name: number.ap_type for name, number in formats.items()}

    @property
    def tensors(self) -> pd.DataFrame:
        """Each tensor's type and what that holds, beside its range in calibration, where that was stored."""
        rows = {}
        for name in (*filter(self.program.width, INPUTS), *self.program.named):
            number = self.format_of(name)
            holds = number.decode(np.array([number.low, number.high, 1]))
            rows[name] = number.ap_type, *holds, *self.ranges.get(name, (np.nan, np.nan))
        names = ["type", "lowest", "highest", "step", "lowest_seen", "highest_seen"]
        return pd.DataFrame.from_dict(rows, "index", columns=names)

    def format_of(self, tensor: str) -> Format:
        return self.layers[tensor].output if tensor in self.layers else self.formats[tensor]

    def columns(self, operand: Operand) -> list[Format]:
        return [self.format_of(column.tensor) for column in columns_of(operand)]

    def common(self, operand: Operand) -> Format:
        return common_format([self.format_of(part.tensor) for part in operand])

    def mlp(self, chain: list[Operation]) -> list[tuple[Dense, list[Format]]]:
        """Return a chain's layers, each with the formats of its inputs."""
        return [(self.layers[own.name], self.columns(own.operands[0])) for own in chain]

    def products(self, own: Operation) -> int:
        """Return the multiplications in one row of an operation."""
        if own.kind == "dense":
            return own.width * own.inputs
        return own.width * (own.kind in (*CURVES, "multiply", "mean", "normalize"))

    def encode(self, graphs: Graphs) -> tuple[np.ndarray, np.ndarray]:
        """Return the integer node and edge features that the firmware takes."""
        nodes, edges = self.scaling.apply(graphs)
        return self.nodes.encode(nodes), self.edges.encode(edges)

    def run(self, nodes: np.ndarray, edge_index: np.ndarray, edges: np.ndarray) -> np.ndarray:
        """Return the integer logit of each edge, from integer features."""
        tensors = {"nodes": nodes.astype(np.int64), "edges": edges.astype(np.int64)}
        for chain in self.program.chains:
            own = chain[0]
            operands = [read(tensors, operand, edge_index) for operand in own.operands]
            if own.kind == "dense":
                tensors[chain[-1].name] = run_mlp(self.mlp(chain), operands[0])
                continue
            for values, operand in zip(operands, own.operands, strict=True):
                values <<= [self.common(operand).fraction - one.fraction for one in self.columns(operand)]
            tensors[own.name] = self.apply(own, operands, edge_index, len(nodes))
        return tensors[self.program.logit][:, 0]

    def apply(
        self, own: Operation, operands: list[np.ndarray], edge_index: np.ndarray, nodes: int
    ) -> np.ndarray:
        """Run any operation but a `dense`. Each operand is in its `common` format."""
        result = self.format_of(own.name)
        a, b = operands[0], operands[-1]
        fraction, b_fraction = (self.common(own.operands[place]).fraction for place in (0, -1))
        if own.kind in CURVES:
            return self.curves[own.name].run(a, fraction, result)
        if own.kind == "normalize":
            return normalized(a, fraction, own.epsilon, result)
        if own.kind == "multiply":
            return result.cast(a * b, fraction + b_fraction)
        if own.kind in AGGREGATIONS:
            totals, degrees = aggregate(own, a, edge_index, nodes)
            if own.kind == "mean":
                return divided(totals, degrees, fraction, result)
            return result.cast(totals, fraction)
        finest = max(fraction, b_fraction)
        sign = 1 if own.kind == "add" else -1
        return result.cast((a << finest - fraction) + sign * (b << finest - b_fraction), finest)

    def logits(self, graphs: Graphs) -> np.ndarray:
        nodes, edges = self.encode(graphs)
        return self.run(nodes, graphs.edge_index, edges)


def read(tensors: Mapping[str, np.ndarray], operand: Operand, edge_index: np.ndarray) -> np.ndarray:
    """Return a copy of an operand's parts, side by side."""
    parts = [(tensors[tensor][:, first:stop], end) for tensor, first, stop, end in operand]
    return np.hstack([own.take(edge_index[ENDS.index(end)], axis=0) if end else own for own, end in parts])


def aggregate(
    own: Operation, messages: np.ndarray, edge_index: np.ndarray, nodes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's sum or maximum, and a column with its number of edges, or with 1 if it has none."""
    ends = edge_index[ENDS.index(own.end)]
    if own.kind == "max":
        totals = np.zeros((nodes, own.width), messages.dtype)
        totals[ends] = messages
        np.maximum.at(totals, ends, messages)
    else:
        totals = np.column_stack([np.bincount(ends, column, nodes) for column in messages.T])
    return totals.astype(messages.dtype), np.maximum(np.bincount(ends, minlength=nodes), 1)[:, None]
