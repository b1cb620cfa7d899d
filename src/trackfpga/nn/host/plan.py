"""A network as instructions, in phases that take turns on the nodes and on the edges."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.core.graphs.columns import offsets_of
from trackfpga.nn.host import loop
from trackfpga.nn.host.tiles import LANES

EDGES_AT_ONCE = 2048
"""Whole graphs are taken until they have so many, so that what lives between phases stays in the cache."""
OPERANDS = ("target", "source", "constants", "base", "senders", "receivers")
ON_ROWS = {"multiply": loop.MULTIPLY, "sigmoid": loop.SIGMOID, "tanh": loop.TANH, "normalize": loop.NORMALIZE}


@dataclass
class _Tensor:
    width: int
    phase: int
    """In which it can first be read."""
    whole: bool = False
    """Whether it outlives its phase."""
    values: np.ndarray | None = None
    """Of a constant."""


class Term(NamedTuple):
    """A tensor's own rows, or its rows at one end of each edge, with their weights in a layer."""

    tensor: int
    end: int | None
    """0 for the sender, and 1 for the receiver."""
    weights: np.ndarray
    """Shape (outputs, inputs)."""


class Plan:
    """Each method adds an operation, and returns the number of its tensor. `nodes` and `edges` come first."""

    def __init__(self, scaling: Scaling) -> None:
        self.scaling = scaling
        self._tensors: list[_Tensor] = []
        self._instructions: list[tuple[int, dict[str, int]]] = []
        self.nodes = self._features(loop.NODES, scaling.node_centre, scaling.node_unit)
        self.edges = self._features(loop.EDGES, [0] * len(scaling.edge_unit), scaling.edge_unit)

    def dense(self, terms: Sequence[Term], bias: np.ndarray, *, relu: bool = False) -> int:
        """The products of a term at the edges' ends are made once for each node, and then gathered."""
        senders, receivers, own = ([term for term in terms if term.end == end] for end in (0, 1, None))
        gathered = {
            name: self._products(at_end, self._constant(np.zeros((loop.BLOCK, len(bias)))))
            for name, at_end in (("senders", senders), ("receivers", receivers))
            if at_end
        }
        own = own or [Term(self._new(_Tensor(0, phase=1)), None, np.empty((len(bias), 0)))]
        return self._products(own, self._constant(np.tile(bias, (loop.BLOCK, 1))), relu=relu, **gathered)

    def on_rows(self, kind: str, a: int, b: int | None = None, *, epsilon: float = 0) -> int:
        """`kind` is add, subtract, multiply, sigmoid, tanh or normalize."""
        width = self._tensors[a].width
        if b is not None and kind != "multiply":
            return self._products([Term(b, None, np.eye(width) * (1 if kind == "add" else -1))], a)
        constants = self._constant(np.array([[epsilon]]))
        return self._result(ON_ROWS[kind], width, source=a, base=a if b is None else b, constants=constants)

    def aggregate(self, kind: str, messages: int, end: int) -> int:
        """Take the sum, mean or max of each node's edges, of which it is the `end`."""
        totals = self._collect(loop.MAX if kind == "max" else loop.SUM, messages, end)
        if kind == "sum":
            return totals
        ones = self.dense([Term(messages, None, np.zeros((1, self._tensors[messages].width)))], np.ones(1))
        code = loop.DIVIDE if kind == "mean" else loop.UNLESS_EMPTY
        return self._result(
            code, self._tensors[totals].width, source=totals, base=self.aggregate("sum", ones, end)
        )

    def _collect(self, code: int, messages: int, end: int) -> int:
        phase = self._tensors[messages].phase
        target = self._new(_Tensor(self._tensors[messages].width, phase + 1, whole=True))
        start = self._constant(np.array([[-np.inf if code == loop.MAX else 0]]))
        self._instructions.append((phase - 1, {"code": loop.FILL, "target": target, "constants": start}))
        self._instructions.append((phase, {"code": code, "target": target, "source": messages, "end": end}))
        return target

    def logits(self, output: int, graphs: Graphs) -> np.ndarray:
        """Return the first column of `output`, for every edge of `graphs`."""
        self.scaling.require_fit(graphs)
        firsts = np.unique(graphs.edge_offsets[:-1] // EDGES_AT_ONCE, return_index=True)[1]
        bounds = [own[[*firsts, -1]].astype(np.int64) for own in (graphs.node_offsets, graphs.edge_offsets)]
        tensors, memory = self._memory([int(np.diff(own).max(initial=0)) for own in bounds])
        features = [np.require(own, np.float32, ["C", "W"]) for own in (graphs.nodes, graphs.edges)]
        edge_index = np.require(graphs.edge_index, np.int64, ["C", "W"])
        logits = np.empty(len(graphs.edges), np.float32)
        loop.run(*self._table(output), tensors, memory, *features, edge_index, *bounds, logits)
        return logits

    def _features(self, code: int, centre: Sequence[float], unit: Sequence[float]) -> int:
        scaling = self._constant(np.array([centre, 1 / np.array(unit)]))
        target = self._new(_Tensor(len(unit), phase=int(code == loop.EDGES)))
        self._instructions.append(
            (int(code == loop.EDGES), {"code": code, "target": target, "constants": scaling})
        )
        return target

    def _products(self, terms: list[Term], base: int, **last: int) -> int:
        width = self._tensors[base].width
        for left, (source, _, block) in zip(reversed(range(len(terms))), terms, strict=True):
            fields = {"source": source, "constants": self._constant(block.T)}
            base = self._result(loop.DENSE, width, base=base, **fields, **({} if left else last))
        return base

    def _result(self, code: int, width: int, **fields: int) -> int:
        read = {name: self._tensors[fields[name]] for name in OPERANDS if name in fields}
        read = {name: tensor for name, tensor in read.items() if tensor.values is None}
        phase = max(tensor.phase + (name in ("senders", "receivers")) for name, tensor in read.items())
        for tensor in read.values():
            tensor.whole |= tensor.phase < phase
        target = self._new(_Tensor(width, phase))
        self._instructions.append((phase, {"code": code, "target": target, **fields}))
        return target

    def _constant(self, values: np.ndarray) -> int:
        return self._new(_Tensor(values.shape[1], 0, values=values))

    def _new(self, tensor: _Tensor) -> int:
        self._tensors.append(tensor)
        return len(self._tensors) - 1

    def _table(self, output: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the instructions, and where each phase starts."""
        last = self._tensors[output].phase, {"code": loop.LOGITS, "target": output}
        ordered = sorted([*self._instructions, last], key=lambda instruction: instruction[0])
        rows = [
            tuple(fields.get(name, loop.NONE if name in OPERANDS else 0) for name in loop.FIELDS)
            for _, fields in ordered
        ]
        return np.array(rows, loop.INSTRUCTION), offsets_of(np.bincount([phase for phase, _ in ordered]))

    def _memory(self, most: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Lay out the tensors for chunks of so many nodes and edges, and fill in the constants."""
        rows = []
        size = 0
        for tensor in self._tensors:
            height = loop.BLOCK + tensor.whole * most[tensor.phase % 2]
            plane = LANES * (height if tensor.values is None else len(tensor.values))
            rows.append((size, tensor.width, plane, tensor.whole))
            size += plane * -(-tensor.width // LANES)
        memory = np.zeros(size + LANES, np.float32)
        memory = memory[-memory.ctypes.data // memory.itemsize % LANES :]  # a row in two cache lines is slow
        for tensor, (start, _, plane, _) in zip(self._tensors, rows, strict=True):
            for lane in range(0, tensor.width, LANES):
                if tensor.values is not None:
                    columns = tensor.values[:, lane : lane + LANES]
                    memory[start + lane // LANES * plane :][:plane].reshape(-1, LANES)[
                        :, : columns.shape[1]
                    ] = columns
        return np.array(rows, loop.TENSOR), memory
