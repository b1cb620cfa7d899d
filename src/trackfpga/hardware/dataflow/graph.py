"""Wires and their operators. A wire knows its range and its cycle, so widths and registers follow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from trackfpga.hardware.expressions import joined, literal
from trackfpga.nn.formats import bits_for, range_of, signed_bits

CYCLE = 12
"""The steps that fit between two registers. Yosys maps a step to about a quarter of a nanosecond."""
GATE, ADDER = 2, 6
WIDEST = 62
"""Bits of a wire, so that NumPy holds it."""


@dataclass(eq=False)
class Rows:
    """What goes down one pipeline: at most one row a cycle, and nothing ever stalls.

    A wire of these rows has its value `wire.cycle` cycles after its row has entered.
    """

    name: str
    valid: "Wire" = field(init=False)


@dataclass(eq=False)
class Wire:
    """An integer from `low` to `high`. Without `rows` it is a constant, a setting or a write port."""

    graph: "Graph"
    name: str
    low: int
    high: int
    rows: Rows | None = None
    cycle: int = 0
    steps: int = 0
    """How much of its cycle is used up. With 0 it comes straight from a register."""

    @property
    def signed(self) -> bool:
        return self.low < 0

    @property
    def width(self) -> int:
        return bits_for(self.low, self.high)

    @property
    def constant(self) -> bool:
        return not self.name

    def __add__(self, other: "Value") -> "Wire":
        b = self.graph.wire(other)
        if b.constant and not b.low:
            return self
        return _binary(self, "+", b, self.low + b.low, self.high + b.high, ADDER, np.add)

    __radd__ = __add__

    def __sub__(self, other: "Value") -> "Wire":
        b = self.graph.wire(other)
        return _binary(self, "-", b, self.low - b.high, self.high - b.low, ADDER, np.subtract)

    def __neg__(self) -> "Wire":
        return self.graph.wire(0) - self

    def __mul__(self, other: "Value") -> "Wire":
        """It takes a DSP, and a whole cycle."""
        b = self.graph.wire(other)
        ends = [x * y for x in (self.low, self.high) for y in (b.low, b.high)]
        return operation(
            (self, b),
            (min(ends), max(ends)),
            CYCLE,
            np.multiply,
            lambda n, x, y: f"$signed({x.bits(0, n)}) * $signed({y.bits(0, n)})",
        )

    def __lshift__(self, places: int) -> "Wire":
        return self >> -places

    def __rshift__(self, places: int) -> "Wire":
        """It rounds downward."""

        def shifted(value: Any) -> Any:
            return value >> places if places > 0 else value << -places

        ends = shifted(self.low), shifted(self.high)
        return (
            operation((self,), ends, 0, shifted, lambda n, x: x.bits(places, places + n)) if places else self
        )

    def __getitem__(self, span: int | slice) -> "Wire":
        """Return bits of its two's complement, as a number without a sign."""
        first, end = (span, span + 1) if isinstance(span, int) else (span.start or 0, span.stop or self.width)
        mask = (1 << end - first) - 1
        return operation((self,), (0, mask), 0, lambda x: x >> first & mask, lambda _, x: x.bits(first, end))

    def wrapped(self, bits: int) -> "Wire":
        """Return its low bits as a signed number."""
        half = 1 << bits - 1
        return operation(
            (self,),
            (-half, half - 1),
            0,
            lambda x: (x + half & 2 * half - 1) - half,
            lambda n, x: x.bits(0, n),
        )

    def __lt__(self, other: "Value") -> "Wire":
        return _comparison(self, "<", self.graph.wire(other), np.less)

    def __ge__(self, other: "Value") -> "Wire":
        return _comparison(self, ">=", self.graph.wire(other), np.greater_equal)

    def __gt__(self, other: "Value") -> "Wire":
        return self.graph.wire(other) < self

    def __le__(self, other: "Value") -> "Wire":
        return self.graph.wire(other) >= self

    def equals(self, other: "Value") -> "Wire":
        return _comparison(self, "==", self.graph.wire(other), np.equal)

    def __and__(self, other: "Value") -> "Wire":
        return _bitwise(self, "&", self.graph.wire(other), np.bitwise_and)

    def __or__(self, other: "Value") -> "Wire":
        return _bitwise(self, "|", self.graph.wire(other), np.bitwise_or)

    def __xor__(self, other: "Value") -> "Wire":
        return _bitwise(self, "^", self.graph.wire(other), np.bitwise_xor)

    def __invert__(self) -> "Wire":
        ones = (1 << self.width) - 1
        return operation((self,), (0, ones), 0, lambda x: ~x & ones, lambda n, x: f"~{x.bits(0, n)}")

    def __bool__(self) -> bool:
        raise TypeError("A wire has no value while its graph is built. Use `select`, `&` and `|`.")


Value = Wire | int


class Operand(NamedTuple):
    """A wire in Verilog, under the name that it has in some cycle."""

    name: str
    wire: Wire

    def bits(self, first: int = 0, end: int | None = None) -> str:
        """Return bits `first` to `end - 1`, with zeros below the wire and its sign above it."""
        wire, width = self.wire, self.wire.width
        end = width if end is None else end
        if wire.constant:
            return literal(wire.low >> first if first >= 0 else wire.low << -first, end - first)
        above, below = end - max(first, width), min(end, 0) - first
        own_first, own_end = max(first, 0), min(end, width)
        parts = []
        if above > 0:
            parts.append(f"{{{above}{{{self.name}[{width - 1}]}}}}" if wire.signed else literal(0, above))
        if own_first < own_end:
            whole = own_end - own_first == width
            parts.append(self.name if whole else f"{self.name}[{own_end - 1}:{own_first}]")
        if below > 0:
            parts.append(literal(0, below))
        return joined(parts[::-1])


@dataclass(eq=False)
class Node:
    """One operation, with both of its readings."""

    outputs: Sequence[Wire]
    inputs: Sequence[tuple[Wire, int | None]]
    """Each wire with the cycle in which it is read. A setting that has None is not looked up by row."""
    run: Callable[..., Sequence[Any]]
    """Takes the `Run` and the inputs' values, and returns the outputs'."""
    verilog: Callable[..., str]
    """Takes an `Operand` for each input, and declares the outputs."""
    lane: "Graph | None" = None


@dataclass(eq=False)
class Graph:
    """A Verilog module."""

    name: str
    comment: str = ""
    prefix: str = ""
    """Of the modules of its lanes."""
    nodes: list[Node] = field(default_factory=list)
    inputs: dict[str, Wire] = field(default_factory=dict)
    outputs: dict[str, Wire] = field(default_factory=dict)
    lanes: dict[Any, "Graph"] = field(default_factory=dict)
    stage: str = "w"
    """New wires are named after it, so that the Verilog can be read."""
    wires: int = 0

    def wire(self, value: Value) -> Wire:
        return value if isinstance(value, Wire) else Wire(self, "", int(value), int(value))

    def tied(self, value: int, bits: int, *, signed: bool = False) -> Wire:
        """Return a constant with room for others, so that one lane can serve them all."""
        wire = self.new(*range_of(bits, signed=signed))
        self.nodes.append(
            Node([wire], [], lambda _: [int(value)], lambda: declared(wire, literal(value, bits)))
        )
        return wire

    def new(self, low: int, high: int, rows: Rows | None = None, cycle: int = 0, steps: int = 0) -> Wire:
        self.wires += 1
        return Wire(self, f"{self.stage}_{self.wires}", int(low), int(high), rows, cycle, steps)

    def input(self, name: str, low: int, high: int, rows: Rows | None = None) -> Wire:
        self.inputs[name] = Wire(self, name, low, high, rows)
        return self.inputs[name]

    def rows(self, name: str) -> Rows:
        """Return rows that come from outside, with the input `<name>_valid`."""
        rows = Rows(name)
        rows.valid = self.input(f"{name}_valid", 0, 1, rows)
        return rows

    def live_nodes(self, wanted: Sequence[Wire]) -> list[Node]:
        """Return, in order, the nodes that `wanted` depends on."""
        needed = set(wanted)
        live = []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.outputs):
                live.append(node)
                needed.update(wire for wire, _ in node.inputs)
                needed.update(wire.rows.valid for wire in node.outputs if wire.rows)
        return live[::-1]


def rows_of(wires: Sequence[Wire]) -> Rows:
    found = {wire.rows for wire in wires if wire.rows}
    if len(found) != 1:
        raise ValueError(f"An operation needs wires of one pipeline, and has those of {len(found)}.")
    return found.pop()


def schedule(wires: Sequence[Wire], steps: int) -> tuple[int, int]:
    """Return the first cycle with room for so many steps after `wires`, and the steps then used."""
    cycle = max(wire.cycle for wire in wires)
    used = steps + max(wire.steps for wire in wires if wire.cycle == cycle)
    return (cycle, used) if used <= CYCLE else (cycle + 1, steps)


def registered(wires: Sequence[Wire]) -> int:
    """Return the first cycle in which all of `wires` come straight from registers."""
    return max(wire.cycle + (wire.steps > 0) for wire in wires)


def declared(wire: Wire, expression: str = "", kind: str = "wire") -> str:
    return f"{kind} [{wire.width - 1}:0] {wire.name}{' = ' if expression else ''}{expression};"


def operation(
    wires: Sequence[Wire],
    ends: tuple[int, int],
    steps: int,
    function: Callable[..., Any],
    expression: Callable[..., str],
) -> Wire:
    """Add logic that has no state. `expression` takes the result's width, and an `Operand` for each wire."""
    graph = wires[0].graph
    if all(wire.constant for wire in wires):
        return graph.wire(int(function(*(wire.low for wire in wires))))
    cycle, used = schedule(wires, steps)
    result = graph.new(*ends, rows_of(wires), cycle, used)
    if result.width > WIDEST:
        raise ValueError(f"{result.name} has {result.width} bits, and a wire at most {WIDEST}.")
    graph.nodes.append(
        Node(
            [result],
            [(wire, cycle) for wire in wires],
            lambda _, *values: [function(*values)],
            lambda *operands: declared(result, expression(result.width, *operands)),
        )
    )
    return result


def delayed(wire: Wire, cycle: int) -> Wire:
    """Return `wire` as it is in a later cycle."""
    result = wire.graph.new(wire.low, wire.high, wire.rows, cycle, wire.steps * (cycle == wire.cycle))
    wire.graph.nodes.append(
        Node([result], [(wire, cycle)], lambda _, x: [x], lambda x: declared(result, x.bits()))
    )
    return result


def held(wire: Wire) -> Wire:
    """Return `wire` straight from a register. It cuts a path that is slower than its steps say."""
    return delayed(wire, registered([wire]))


def levels(inputs: int) -> int:
    """Return the steps of a tree of LUTs that reduces so many bits."""
    return GATE * int(np.ceil(np.log(max(inputs, 2)) / np.log(6) - 1e-9))


def _binary(a: Wire, sign: str, b: Wire, low: int, high: int, steps: int, function: Any) -> Wire:
    narrow = max(a.width, b.width) <= 3
    return operation(
        (a, b),
        (low, high),
        min(steps, GATE + 1) if narrow else steps,
        function,
        lambda n, x, y: f"{x.bits(0, n)} {sign} {y.bits(0, n)}",
    )


def _bitwise(a: Wire, sign: str, b: Wire, function: Any) -> Wire:
    if a.signed or b.signed:
        raise ValueError("Bitwise operators take wires without a sign.")
    width = (min if sign == "&" else max)(a.width, b.width)
    return _binary(a, sign, b, 0, (1 << width) - 1, 1, function)


def _comparison(a: Wire, sign: str, b: Wire, function: Any) -> Wire:
    n = signed_bits(min(a.low, b.low), max(a.high, b.high))
    bits = sum(wire.width for wire in (a, b) if not wire.constant)
    return operation(
        (a, b),
        (0, 1),
        levels(bits) + 1 if sign == "==" or bits <= 6 else ADDER,
        lambda x, y: np.asarray(function(x, y), np.int64),
        lambda _, x, y: f"$signed({x.bits(0, n)}) {sign} $signed({y.bits(0, n)})",
    )
