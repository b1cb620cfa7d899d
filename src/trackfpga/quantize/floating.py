"""The trained network in NumPy floats, open at every tensor so that calibration can look in and round."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from trackfpga.graphs import Graphs, Scaling
from trackfpga.models import InteractionNetwork
from trackfpga.quantize.formats import Format
from trackfpga.quantize.model import BLOCKS, Block

LAYERS = {block: tuple(f"{block}.{depth}" for depth in range(3)) for block in BLOCKS}
MESSAGES, UPDATED, LOGIT = (LAYERS[block][-1] for block in BLOCKS)

# Each layer's name is also that of its output. These are the tensors that it reads, side by side.
SOURCES: dict[str, tuple[str, ...]] = {
    "edge_block.0": ("nodes", "nodes", "edges"),
    "node_block.0": ("nodes", "sums"),
    "output_block.0": (UPDATED, UPDATED, MESSAGES),
} | {names[depth]: (names[depth - 1],) for names in LAYERS.values() for depth in (1, 2)}


def has_relu(tensor: str) -> bool:
    return any(tensor in names[:-1] for names in LAYERS.values())


@dataclass(frozen=True)
class FloatNetwork:
    scaling: Scaling
    layers: dict[str, np.ndarray]
    """Shape (outputs, inputs + 1): the bias is the last column."""

    @classmethod
    def of(cls, network: InteractionNetwork, scaling: Scaling) -> Self:
        layers = {
            name: np.column_stack([linear.weight.detach().double(), linear.bias.detach().double()])
            for block in BLOCKS
            for name, linear in zip(LAYERS[block], getattr(network, block)[::2], strict=True)
        }
        return cls(scaling, layers)

    def trace(self, graphs: Graphs, formats: Mapping[str, Format]) -> dict[str, np.ndarray]:
        """Return every tensor, and each layer's rows as `<layer> inputs`. Those in `formats` are rounded."""
        tensors: dict[str, np.ndarray] = {}

        def keep(name: str, values: np.ndarray) -> np.ndarray:
            tensors[name] = formats[name].decode(formats[name].encode(values)) if name in formats else values
            return tensors[name]

        def run(block: Block, *parts: np.ndarray) -> np.ndarray:
            rows = np.hstack(parts)
            for name in LAYERS[block]:
                tensors[f"{name} inputs"] = rows
                rows = rows @ self.layers[name][:, :-1].T + self.layers[name][:, -1]
                rows = keep(name, np.maximum(rows, 0) if has_relu(name) else rows)
            return rows

        sender, receiver = graphs.edge_index
        nodes, edges = map(keep, ("nodes", "edges"), self.scaling.apply(graphs))
        messages = run("edge_block", nodes.take(receiver, 0), nodes.take(sender, 0), edges)
        sums = np.column_stack([np.bincount(receiver, column, len(nodes)) for column in messages.T])
        updated = run("node_block", nodes, keep("sums", sums))
        run("output_block", updated.take(receiver, 0), updated.take(sender, 0), messages)
        return tensors

    def equalised(self, graphs: Graphs) -> Self:
        """Return the same function with every channel rescaled to peak at 1, so one format suits a tensor.

        A ReLU commutes with a positive factor, which the next layer's weights take out again.
        """
        tensors = self.trace(graphs, {})
        peaks = {name: np.abs(tensors[name]).max(axis=0) for name in ("nodes", "edges", *self.layers)}
        peaks |= {"sums": peaks[MESSAGES], LOGIT: np.ones(1)}
        units = {name: np.where(peak > 0, peak, 1) for name, peak in peaks.items()}
        layers = {}
        for name, matrix in self.layers.items():
            # A channel that is never used gets no weights in or out, and so no hardware.
            columns = np.concatenate([*(peaks[source] for source in SOURCES[name]), [1]])
            layers[name] = matrix * columns * ((peaks[name] > 0) / units[name])[:, None]
        scaling = Scaling(
            node_centre=self.scaling.node_centre,
            node_unit=(units["nodes"] * self.scaling.node_unit).tolist(),
            edge_unit=(units["edges"] * self.scaling.edge_unit).tolist(),
        )
        return type(self)(scaling, layers)
