"""Input scaling: from lengths and angles to numbers that a small network learns from."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from pydantic import BaseModel

from trackfpga.core.errors import InputError
from trackfpga.core.graphs.columns import Graphs

THESIS_UNITS = {"x": 20.0, "z": 100.0, "theta": 0.1, "iso": 1.0}


class Scaling(BaseModel, frozen=True):
    """Nodes become `(feature - node_centre) / node_unit`, and edges `feature / edge_unit`.

    Each has a number for every feature, in that feature's own unit, such as cm.

    Example:
        >>> nodes, edges = Scaling.fitted(graphs).apply(graphs)
        >>> nodes.std(axis=0).round(3)
        array([1., 1.])
    """

    node_centre: tuple[float, ...]
    node_unit: tuple[float, ...]
    edge_unit: tuple[float, ...]

    @classmethod
    def of_thesis(cls, features: Sequence[str]) -> Self:
        units = tuple(THESIS_UNITS[name] for name in features)
        return cls(node_centre=(0.0,) * len(units), node_unit=units, edge_unit=units)

    @classmethod
    def none(cls) -> Self:
        """For a network that takes the chip's integers as they are."""
        return cls(node_centre=(), node_unit=(), edge_unit=())

    @classmethod
    def identity(cls, nodes: int, edges: int) -> Self:
        return cls(node_centre=(0.0,) * nodes, node_unit=(1.0,) * nodes, edge_unit=(1.0,) * edges)

    @classmethod
    def fitted(cls, graphs: Graphs) -> Self:
        """Standardise the nodes. Edges get the mean size of the true ones, where the fine detail lies."""
        spread = graphs.nodes.std(axis=0, dtype=np.float64)
        step = np.abs(graphs.edges[graphs.labels]).sum(axis=0, dtype=np.float64) / max(graphs.labels.sum(), 1)
        return cls(
            node_centre=graphs.nodes.mean(axis=0, dtype=np.float64).tolist(),
            node_unit=np.where(spread > 0, spread, 1).tolist(),
            edge_unit=np.where(step > 0, step, 1).tolist(),
        )

    def apply(self, graphs: Graphs, dtype: type = np.float64) -> tuple[np.ndarray, np.ndarray]:
        """Return the scaled node and edge features."""
        self.require_fit(graphs)
        nodes = (graphs.nodes - np.array(self.node_centre, dtype)) / np.array(self.node_unit, dtype)
        return nodes, graphs.edges / np.array(self.edge_unit, dtype)

    def scaled(self, graphs: Graphs) -> Graphs:
        """Return the graphs with scaled features, in float32."""
        nodes, edges = self.apply(graphs, np.float32)
        return replace(graphs, nodes=nodes, edges=edges)

    def require_fit(self, graphs: Graphs) -> None:
        if (given := (graphs.nodes.shape[1], graphs.edges.shape[1])) != self.sizes:
            raise InputError(
                "The network takes {} node and {} edge features, but the graphs have {} and {}. "
                "Give graphs like those that it was trained on.".format(*self.sizes, *given)
            )

    @property
    def sizes(self) -> tuple[int, int]:
        """The numbers of node and of edge features."""
        return len(self.node_unit), len(self.edge_unit)
