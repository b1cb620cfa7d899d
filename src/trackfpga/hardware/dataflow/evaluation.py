"""Runs a graph in NumPy. A wire has a value for each row, so idle cycles cost nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from trackfpga.hardware.dataflow.graph import Graph, Rows, Wire


class Writes(NamedTuple):
    """The value of a write port: all that it writes, in order. A read sees the writes of earlier cycles."""

    cycles: np.ndarray
    addresses: np.ndarray
    data: np.ndarray


class Steps(NamedTuple):
    """The value of a setting. It is 0 up to the first of `cycles`, and has a new value after each."""

    cycles: np.ndarray
    values: np.ndarray

    def at(self, cycles: np.ndarray) -> np.ndarray | int:
        values = np.append(0, self.values)
        if not len(cycles):
            return 0
        first, last = np.searchsorted(self.cycles, cycles[[0, -1]])
        return int(values[first]) if first == last else values[np.searchsorted(self.cycles, cycles)]


@dataclass
class Run:
    entries: dict[Rows, np.ndarray]
    """The cycle in which each row enters its pipeline, rising."""

    def cycles(self, wire: Wire, cycle: int | None = None) -> np.ndarray:
        """Return the cycle in which `wire` has each row's value, or `cycle` after each has entered."""
        assert wire.rows
        return self.entries[wire.rows] + (wire.cycle if cycle is None else cycle)


def evaluate(graph: Graph, run: Run, given: Mapping[Wire, Any], wanted: Sequence[Wire]) -> list[Any]:
    """Return the values of `wanted`. `given` has those of the inputs, and `run` gains the inner pipelines."""
    nodes = graph.live_nodes(wanted)
    values = {rows.valid: np.ones(len(own), np.int64) for rows, own in run.entries.items()} | dict(given)
    last_reader = {wire: node for node in nodes for wire, _ in node.inputs}
    kept = set(wanted)
    for node in nodes:
        inputs = []
        for wire, cycle in node.inputs:
            value = wire.low if wire.constant else values[wire]
            if cycle is not None and isinstance(value, Steps):
                value = value.at(run.cycles(node.outputs[0], cycle))
            inputs.append(value)
        values.update(zip(node.outputs, node.run(run, *inputs), strict=True))
        for wire, _ in node.inputs:
            if last_reader[wire] is node and wire not in kept:
                values.pop(wire, None)
    return [values[wire] for wire in wanted]
