"""Lanes: modules that a graph uses many times, so that they are built, compiled and mapped once."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from trackfpga.hardware.dataflow.evaluation import Run, evaluate
from trackfpga.hardware.dataflow.graph import (
    Graph,
    Node,
    Operand,
    Wire,
    declared,
    held,
    registered,
    rows_of,
)
from trackfpga.hardware.dataflow.state import Port
from trackfpga.nn.formats import range_of


def lane(function: Callable[..., list[Wire]]) -> Callable[..., list[Wire]]:
    """Make a function from wires to wires a module. Its keyword arguments are numbers, and select a variant.

    Its inputs come straight from registers and so do its outputs, so it can be timed on its own.
    """

    @wraps(function)
    def instance(*wires: Wire, **numbers: int) -> list[Wire]:
        graph = wires[0].graph
        key = function, tuple(map(_shape, wires)), tuple(numbers.items())
        if key not in graph.lanes:
            graph.lanes[key] = _traced(function, graph, wires, numbers)
        module = graph.lanes[key]
        rows, start = rows_of(wires), registered(wires)
        inner = list(module.outputs.values())
        outputs = [graph.new(wire.low, wire.high, rows, start + wire.cycle) for wire in inner]

        def run(outer: Run, *values: Any) -> list[Any]:
            own = Run({rows_of(inner): outer.entries[rows] + start})
            return evaluate(module, own, dict(zip(module.inputs.values(), values, strict=True)), inner)

        def verilog(*operands: Operand) -> str:
            given = [
                own.bits(0, port.width) for own, port in zip(operands, module.inputs.values(), strict=True)
            ]
            ports = ", ".join(["clk", *given, *(wire.name for wire in outputs)])
            return "\n".join([*map(declared, outputs), f"{module.name} {outputs[0].name}_lane ({ports});"])

        inputs = [(wire, start if wire.rows else None) for wire in wires]
        graph.nodes.append(Node(outputs, inputs, run, verilog, module))
        return outputs

    return instance


def _shape(wire: Wire) -> tuple[Any, ...]:
    return wire.width, wire.signed, bool(wire.rows), getattr(wire, "address_bits", None)


def _traced(function: Callable[..., list[Wire]], parent: Graph, wires: Any, numbers: dict[str, int]) -> Graph:
    kind = function.__name__.strip("_")
    variant = sum(key[0] is function for key in parent.lanes)
    arguments = ", ".join(f"{name}={value}" for name, value in numbers.items())
    module = Graph(
        f"{parent.prefix}_{kind}_{variant}_lane", f"{kind}({arguments})\n{inspect.getdoc(function)}"
    )
    rows = module.rows("row")
    module.inputs.clear()  # whether a row is valid is its parent's concern
    bound = inspect.signature(function).bind(*wires, **numbers)
    names = []
    for name, given in bound.arguments.items():
        names += [f"in_{name}{n}" for n in range(len(given))] if isinstance(given, tuple) else [f"in_{name}"]
    for name, wire in zip(names, wires, strict=False):
        module.input(name, *range_of(wire.width, signed=wire.signed), wire.rows and rows)
        if isinstance(wire, Port):
            module.inputs[name] = Port(module, name, 0, wire.high, address_bits=wire.address_bits)
    results = function(*module.inputs.values(), **numbers)
    module.outputs = {f"out{n}": held(wire) for n, wire in enumerate(results)}
    return module
