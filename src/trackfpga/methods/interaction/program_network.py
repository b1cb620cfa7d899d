"""A program as a torch module, which stands in for the module that it was traced from."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.methods.interaction import host
from trackfpga.methods.interaction.program import AGGREGATIONS, ENDS, Operand, Operation, Program
from trackfpga.nn.learner import EdgeClassifier

FUNCTIONS: dict[str, Any] = {
    "add": torch.add,
    "subtract": torch.sub,
    "multiply": torch.mul,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}


class GraphClassifier(EdgeClassifier):
    """`forward` takes `x, edge_index, edge_attr`, with scaled features."""

    def batches(self, graphs: Graphs, scaling: Scaling, firsts: np.ndarray) -> Iterator[tuple[Any, ...]]:
        arrays = *self.features(graphs, scaling), graphs.edge_index, graphs.labels.astype(np.float32)
        nodes, edges, edge_index, labels = map(self.tensor, arrays)
        for ends in map(list, pairwise([*firsts, len(graphs)])):
            own_nodes, own_edges = slice(*graphs.node_offsets[ends]), slice(*graphs.edge_offsets[ends])
            index = edge_index[:, own_edges] - own_nodes.start
            yield nodes[own_nodes], index, edges[own_edges], labels[own_edges]

    def features(self, graphs: Graphs, scaling: Scaling) -> tuple[np.ndarray, np.ndarray]:
        return scaling.apply(graphs, np.float32)

    def logits_without_torch(self, graphs: Graphs, scaling: Scaling) -> np.ndarray:
        weights = {name: values.cpu().numpy() for name, values in self.state_dict().items()}
        return host.logits(self.shape, weights, graphs, scaling)


class ProgramRunner(GraphClassifier):
    def __init__(self, shape: Program) -> None:
        super().__init__()
        self.shape = shape
        self.edges_at_once = max(2**17 // max(own.width for own in shape.operations), 1)

    def forward(self, x: Tensor, edge_index: Tensor, edge_attr: Tensor | None = None) -> Tensor:
        """Return the logits, shape (edges,)."""
        tensors: dict[str, Any] = {"nodes": x, "edges": edge_attr}

        def read(operand: Operand) -> Tensor:
            parts = [(tensors[tensor][:, first:stop], end) for tensor, first, stop, end in operand]
            rows = [own.index_select(0, edge_index[ENDS.index(end)]) if end else own for own, end in parts]
            return torch.cat(rows, dim=1)

        for chain in self.shape.chains:
            own = chain[0]
            operands = list(map(read, own.operands))
            if own.kind == "dense":
                tensors[chain[-1].name] = self.mlp(chain, operands[0])
            else:
                tensors[own.name] = self.operate(own, operands, edge_index, len(x))
        return tensors[self.shape.logit].squeeze(1)

    def mlp(self, chain: list[Operation], rows: Tensor) -> Tensor:
        raise NotImplementedError

    def operate(self, own: Operation, operands: list[Tensor], edge_index: Tensor, nodes: int) -> Tensor:
        rows = operands[0]
        if own.kind == "normalize":
            return nn.functional.layer_norm(rows, [own.width], eps=own.epsilon)
        if own.kind not in AGGREGATIONS:
            return FUNCTIONS[own.kind](*operands)
        empty = rows.new_zeros(nodes, own.width)
        ends = edge_index[ENDS.index(own.end)]
        if own.kind == "sum":
            return empty.index_add(0, ends, rows)
        how = "amax" if own.kind == "max" else "mean"
        return empty.scatter_reduce(0, ends[:, None].expand_as(rows), rows, how, include_self=False)


class ProgramNetwork(ProgramRunner):
    kind = "program"

    def __init__(self, shape: Program) -> None:
        super().__init__(shape)
        self.layers = nn.ModuleDict(
            {own.identifier: nn.Linear(own.inputs, own.width) for own in shape.of_kind("dense")}
        ).float()  # whatever the user's default

    @classmethod
    def of(cls, program: Program, matrices: Mapping[str, np.ndarray]) -> Self:
        with torch.random.fork_rng(devices=[]):
            network = cls(program)
        for own in program.of_kind("dense"):
            matrix = torch.from_numpy(matrices[own.name])
            network.layers[own.identifier].load_state_dict({"weight": matrix[:, :-1], "bias": matrix[:, -1]})
        return network

    def mlp(self, chain: list[Operation], rows: Tensor) -> Tensor:
        for own in chain:
            rows = self.layers[own.identifier](rows)
            rows = rows.relu() if own.relu else rows
        return rows

    def logits(self, graphs: Graphs, scaling: Scaling) -> np.ndarray:
        return self.logits_without_torch(graphs, scaling)
