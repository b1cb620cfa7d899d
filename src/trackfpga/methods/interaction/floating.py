"""The trained network in NumPy floats, open at every tensor so that calibration can look in and round."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from trackfpga.core.errors import InputError
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.methods.interaction.fixed import FixedInteraction, read_rows
from trackfpga.methods.interaction.wiring import OUTPUT, SUMS, How, Step, Wiring
from trackfpga.nn.dense import Dense, applied, matrices
from trackfpga.nn.formats import Format

if TYPE_CHECKING:
    from trackfpga.nn.learner import Learner


@dataclass(frozen=True)
class FloatNetwork:
    """A layer is named `<block>.<depth>`, and so is its output."""

    wiring: Wiring
    scaling: Scaling
    layers: dict[str, np.ndarray]
    """Shape (outputs, inputs + 1): the bias is the last column."""

    @classmethod
    def of(cls, network: "Learner", scaling: Scaling) -> Self:
        if not isinstance(network.shape, Wiring):
            raise InputError(
                f"{type(network).__name__} is not an interaction network. Use a run to quantize it."
            )
        layers = {
            f"{block}.{depth}": matrix
            for block in network.shape.steps
            for depth, matrix in enumerate(matrices(getattr(network, block)))
        }
        return cls(network.shape, scaling, layers)

    @property
    def logit(self) -> str:
        return self.last(OUTPUT)

    def names(self, block: str) -> list[str]:
        return [f"{block}.{depth}" for depth in range(len(self.wiring.units[block]))]

    def last(self, tensor: str) -> str:
        """Return the name of a block's last layer; that of an input stays."""
        return self.names(tensor)[-1] if tensor in self.wiring.units else tensor

    def has_relu(self, name: str) -> bool:
        block, _, depth = name.partition(".")
        return bool(depth) and self.wiring.has_relu(block, int(depth))

    def sources(self, name: str) -> list[str]:
        """Return the tensors that a layer reads, side by side."""
        block, _, depth = name.partition(".")
        if int(depth):
            return [f"{block}.{int(depth) - 1}"]
        return [
            "sums" if how in SUMS else self.last(tensor) for tensor, how in self.wiring.steps[block].reads
        ]

    def trace(self, graphs: Graphs, formats: Mapping[str, Format]) -> dict[str, np.ndarray]:
        """Return every tensor, and each layer's rows as `<layer> inputs`. Those in `formats` are rounded."""
        tensors: dict[str, np.ndarray] = {}
        sums = []

        def keep(name: str, values: np.ndarray) -> np.ndarray:
            tensors[name] = formats[name].decode(formats[name].encode(values)) if name in formats else values
            return tensors[name]

        def read(_: str, values: np.ndarray, how: How) -> np.ndarray:
            rows = read_rows(values, how, graphs.edge_index, len(graphs.nodes))
            if how in SUMS:
                rows = keep("sums", rows)
                sums.append(rows)
            return rows

        def block(step: Step, parts: list[np.ndarray], earlier: np.ndarray | None) -> np.ndarray:
            rows = np.hstack(parts)
            for name in self.names(step.name):
                tensors[f"{name} inputs"] = rows
                rows = applied(self.layers[name], rows)
                rows = keep(name, np.maximum(rows, 0) if self.has_relu(name) else rows)
            return rows if earlier is None else keep(name, earlier + rows)

        nodes, edges = map(keep, ("nodes", "edges"), self.scaling.apply(graphs))
        self.wiring.run(nodes, edges, read, block)
        return tensors | {"sums": np.vstack(sums)}

    def equalised(self, graphs: Graphs) -> Self:
        """Return the same function with every channel rescaled to peak at 1, so one format suits a tensor.

        A ReLU commutes with a positive factor, which the next layer's weights take out again. It takes a
        network of one round.
        """
        tensors = self.trace(graphs, {})
        peaks = {name: np.abs(tensors[name]).max(axis=0) for name in ("nodes", "edges", *self.layers)}
        peaks |= {"sums": peaks[self.last("edge_block")], self.logit: np.ones(1)}
        units = {name: np.where(peak > 0, peak, 1) for name, peak in peaks.items()}
        layers = {}
        for name, matrix in self.layers.items():
            # A channel that is never used gets no weights in or out, and so no hardware.
            columns = np.concatenate([*(peaks[source] for source in self.sources(name)), [1]])
            layers[name] = matrix * columns * ((peaks[name] > 0) / units[name])[:, None]
        scaling = Scaling(
            node_centre=self.scaling.node_centre,
            node_unit=(units["nodes"] * self.scaling.node_unit).tolist(),
            edge_unit=(units["edges"] * self.scaling.edge_unit).tolist(),
        )
        return replace(self, scaling=scaling, layers=layers)

    def assemble(
        self, dense: Callable[[str], Dense], nodes: Format, edges: Format, sums: Format
    ) -> FixedInteraction:
        blocks = {block: tuple(map(dense, self.names(block))) for block in self.wiring.steps}
        return FixedInteraction(
            wiring=self.wiring, scaling=self.scaling, nodes=nodes, edges=edges, sums=sums, blocks=blocks
        )
