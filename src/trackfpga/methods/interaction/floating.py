"""A program in NumPy floats, open at every tensor so that calibration can look in and round."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import ValidationError

from trackfpga.core.errors import InputError
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.core.logistic import expit
from trackfpga.methods.interaction.fixed import FixedProgram, aggregate, read
from trackfpga.methods.interaction.program import (
    AGGREGATIONS,
    CURVES,
    INPUTS,
    Operand,
    Operation,
    Program,
    columns_of,
)
from trackfpga.methods.interaction.wiring import Wiring
from trackfpga.nn.arithmetic import Curve
from trackfpga.nn.dense import Dense, applied
from trackfpga.nn.formats import Format

if TYPE_CHECKING:
    from trackfpga.nn.learner import Learner

Tensors = Mapping[str, np.ndarray]
FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "sigmoid": expit,
    "tanh": np.tanh,
}
CURVE_INTEGER_BITS = {"sigmoid": 3, "tanh": 2}
"""Beyond ±8 and ±4, they are flat to within 7e-4."""


@dataclass(frozen=True)
class FloatNetwork:
    program: Program
    scaling: Scaling
    layers: dict[str, np.ndarray]
    """The matrix of each `dense`, shape (outputs, inputs + 1): the bias is the last column."""
    frozen: Mapping[str, Format] = field(default_factory=dict)
    """The formats that are settled already. With any, the scaling is settled too."""

    @classmethod
    def of(cls, network: "Learner", scaling: Scaling) -> Self:
        if not isinstance(shape := getattr(network, "shape", None), Wiring | Program):
            raise InputError(
                f"{type(network).__name__} is not an interaction network. "
                "Give it to `from_torch`, or use a run to quantize it."
            )
        weights = {name: values.cpu().double().numpy() for name, values in network.state_dict().items()}
        return cls(shape.program, scaling, shape.matrices(weights))

    def is_unsigned(self, tensor: str) -> bool:
        return tensor not in INPUTS and self.program.named[tensor].is_unsigned

    def trace(self, graphs: Graphs, formats: Mapping[str, Format]) -> dict[str, np.ndarray]:
        """Return every tensor. Those that are frozen or in `formats` are rounded."""
        formats = {**formats, **self.frozen}
        tensors: dict[str, np.ndarray] = {}

        def keep(name: str, values: np.ndarray) -> None:
            tensors[name] = formats[name].decode(formats[name].encode(values)) if name in formats else values

        for name, features in zip(INPUTS, self.scaling.apply(graphs), strict=True):
            keep(name, features)
        for own in self.program.operations:
            operands = [read(tensors, operand, graphs.edge_index) for operand in own.operands]
            keep(own.name, self._apply(own, operands, graphs))
        return tensors

    def _apply(self, own: Operation, operands: list[np.ndarray], graphs: Graphs) -> np.ndarray:
        rows = operands[0]
        if own.kind == "dense":
            rows = applied(self.layers[own.name], rows)
            return np.maximum(rows, 0) if own.relu else rows
        if own.kind == "normalize":
            variance = rows.var(axis=1, keepdims=True) + own.epsilon
            return (rows - rows.mean(axis=1, keepdims=True)) / np.sqrt(variance)
        if own.kind in AGGREGATIONS:
            totals, degrees = aggregate(own, rows, graphs.edge_index, len(graphs.nodes))
            return totals / degrees if own.kind == "mean" else totals
        return FUNCTIONS[own.kind](*operands)

    def rescaled(self, peaks: Tensors) -> Self:
        """Return the same function, with the channels of some inputs and layers divided by their `peaks`.

        One format then suits a whole tensor. A positive factor passes a ReLU, an aggregation or a difference
        along the edges, and the next layer's weights take it out again. A channel that any other operation
        reads stays as it is, and one whose peak is 0 gets no weights in or out, and so no hardware.
        """
        program = self.program
        pinned = self._pinned()
        factors = {
            name: np.where(pinned[name], 1.0, peaks.get(name, 1.0)) for name in (*INPUTS, *program.named)
        }

        def factors_of(operand: Operand) -> np.ndarray:
            return np.array([factors[column.tensor][column.place] for column in columns_of(operand)])

        for own in filter(_keeps_scale, program.operations):
            factors[own.name] = factors_of(own.operands[0])
        units = {name: np.where(own > 0, own, 1) for name, own in factors.items()}
        layers = {
            name: matrix
            * np.append(factors_of(program.named[name].operands[0]), 1)
            * ((factors[name] > 0) / units[name])[:, None]
            for name, matrix in self.layers.items()
        }
        scaling = Scaling(
            node_centre=self.scaling.node_centre,
            node_unit=(units["nodes"] * self.scaling.node_unit).tolist(),
            edge_unit=(units["edges"] * self.scaling.edge_unit).tolist(),
        )
        return replace(self, scaling=scaling, layers=layers)

    def _pinned(self) -> dict[str, np.ndarray]:
        """Return the channels whose scale matters."""
        program = self.program
        settled = (program.logit, *(INPUTS if self.frozen else ()))
        pinned = {name: np.full(program.width(name), name in settled) for name in (*INPUTS, *program.named)}
        for own in reversed(program.operations):
            for operand in own.operands if own.kind != "dense" else ():
                for place, column in enumerate(columns_of(operand)):
                    pinned[column.tensor][column.place] |= not _keeps_scale(own) or pinned[own.name][place]
        return pinned

    def assemble(
        self, number: Callable[[str], Format], dense: Callable[[str], Dense], tensors: Tensors
    ) -> FixedProgram:
        """Return the fixed-point model with each tensor's format, and each layer, from these functions."""
        others = (name for name in (*INPUTS, *self.program.named) if name not in self.layers)
        formats = {name: self.frozen.get(name) or number(name) for name in others}
        curves = {
            own.name: Curve.through(FUNCTIONS[own.kind], CURVE_INTEGER_BITS[own.kind], formats[own.name])
            for own in self.program.of_kind(*CURVES)
        }
        try:
            return FixedProgram(
                program=self.program,
                scaling=self.scaling,
                formats=formats,
                layers={name: self._with_frozen_output(name, dense(name)) for name in self.layers},
                curves=curves,
                ranges={name: (own.min(), own.max()) for name, own in tensors.items() if own.size},
            )
        except ValidationError as error:
            cause = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise InputError(
                f"The network cannot be quantized: {cause}. Use fewer bits, or features of like sizes."
            ) from error

    def _with_frozen_output(self, name: str, layer: Dense) -> Dense:
        return layer.model_copy(update={"output": self.frozen.get(name, layer.output)})


def _keeps_scale(own: Operation) -> bool:
    """Whether each channel of the result is in the units of one channel that it reads."""
    channels = {tuple(part._replace(end=None) for part in operand) for operand in own.operands}
    return own.kind in ("add", "subtract", *AGGREGATIONS) and len(channels) == 1
