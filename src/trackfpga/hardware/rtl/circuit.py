"""A pipelined integer circuit that writes its own Verilog. It places a register wherever a cycle is full."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from trackfpga.hardware.expressions import literal
from trackfpga.nn.formats import Format, bits_for


def steps_per_cycle(deep: bool) -> int:
    """An adder or a clamp is one step. Two in a row take about 3 ns on UltraScale+, and 7.5 ns on an ECP5."""
    return 1 if deep else 2


@dataclass(frozen=True, eq=False)
class Wire:
    """An integer from `low` to `high`, ready `time` steps after the circuit's inputs."""

    name: str
    low: int
    high: int
    time: int
    cycle: int = 0
    """The cycle in which it is computed; inputs belong to the first."""
    static: bool = False
    """Whether it holds still, and so needs no delay."""

    def age(self, cycle: int) -> int:
        """Return how many registers it has passed by `cycle`."""
        return 0 if self.static else cycle - self.cycle

    @property
    def signed(self) -> bool:
        return self.low < 0

    @property
    def width(self) -> int:
        return bits_for(self.low, self.high)

    @property
    def constant(self) -> bool:
        return self.low == self.high


@dataclass
class _Statement:
    expression: str
    luts: float
    reads: list[tuple[Wire, int]]
    """Each operand, and how many registers lie between."""


class Setting(NamedTuple):
    """A word of a table of registers, and the real number that the model has for it."""

    register: str
    number: Format
    value: float


@dataclass(frozen=True, eq=False)
class Lane:
    """A Verilog module with the ports `clk`, `in` and `out`."""

    name: str
    verilog: str
    output_bits: int
    cycles: int
    luts: int
    """An estimate: one for each bit that passes an adder or a clamp."""
    settings: tuple[Setting, ...] = ()
    """What `in` has above the row, straight from its registers."""


@dataclass
class Circuit:
    dsp: bool = False
    """Whether its products may take DSPs."""
    deep: bool = False
    """Whether a register follows every step."""
    weights: Format | None = None
    """That of the registers which hold its layers' weights, unless those are constants."""
    settings: list[Setting] = field(default_factory=list)
    setting_bits: int = 0
    statements: dict[Wire, _Statement] = field(default_factory=dict)
    input_bits: int = 0

    def input(self, number: Format) -> Wire:
        """Take the next bits of the `in` port."""
        first, self.input_bits = self.input_bits, self.input_bits + number.bits
        return self._wire(
            number.low, number.high, 0, _Statement(f"row[{self.input_bits - 1}:{first}]", 0, [])
        )

    def setting(self, own: Setting) -> Wire:
        """Take the next bits of `in` above the row."""
        first, self.setting_bits = self.setting_bits, self.setting_bits + own.number.bits
        wire = Wire(f"{own.register}{len(self.settings)}", own.number.low, own.number.high, 0, static=True)
        self.settings.append(own)
        self.statements[wire] = _Statement(f"settings[{self.setting_bits - 1}:{first}]", 0, [])
        return wire

    def constant(self, value: int) -> Wire:
        return Wire("", value, value, 0)

    def add(
        self, a: Wire, a_shift: int, b: Wire, b_shift: int, *, subtract: bool, low: int, high: int
    ) -> Wire:
        """Return `(a << a_shift) ± (b << b_shift)`, which the caller knows to lie from `low` to `high`."""
        result = self._planned(low, high, max(a.time, b.time) + 1)
        if result.constant:
            return self.constant(low)
        width = result.width
        # Below the higher operand, bits pass without an adder, unless they are to be negated.
        passing = min(b_shift if subtract or not a_shift else a_shift, width - 1)
        left, right = (
            _bits(w, result.cycle, passing - s, width - s) for w, s in ((a, a_shift), (b, b_shift))
        )
        expression = f"{left} {'-' if subtract else '+'} {right}"
        if passing:
            expression = f"{{{expression}, {_bits(a if b_shift else b, result.cycle, 0, passing)}}}"
        luts = _adder_luts(a, a_shift, b, b_shift, subtract, width)
        return self._wire(low, high, result.time, _Statement(expression, luts, _reads(result.cycle, a, b)))

    def multiply(self, a: Wire, b: Wire) -> Wire:
        """Return `a * b`. A DSP takes a whole cycle."""
        steps = steps_per_cycle(self.deep)
        start = -(-max(a.time, b.time) // steps) * steps
        ends = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
        result = self._planned(min(ends), max(ends), start + steps)
        operands = (_bits(wire, result.cycle, 0, result.width) for wire in (a, b))
        expression = " * ".join(f"$signed({operand})" for operand in operands)
        statement = _Statement(expression, 0, _reads(result.cycle, a, b))
        return self._wire(result.low, result.high, result.time, statement)

    def narrow(self, value: Wire, dropped: int, number: Format, *, relu: bool) -> Wire:
        """Drop `dropped` low bits (append zeros if negative), and apply the overflow rule of `number`."""
        low, high = ((end >> dropped if dropped >= 0 else end << -dropped) for end in (value.low, value.high))
        floor = max(number.low, 0) if relu else number.low
        wraps = not number.saturates and (low < number.low or high > number.high)
        if value.constant:
            return self.constant(max(int(number.limit(low)), floor))
        if wraps:
            low, high = number.low, number.high
        below, above = low < floor, high > number.high
        low, high = (min(max(end, floor), number.high) for end in (low, high))
        result = self._planned(low, high, value.time + (below or above))
        if result.constant:
            return self.constant(result.low)

        def bits(first: int, end: int) -> str:
            return _bits(value, result.cycle, dropped + first, dropped + end)

        top = number.bits if wraps else max(value.width - dropped, number.bits + 1)
        magnitude = number.bits - number.signed
        negative = bits(top - 1, top) if wraps else _bits(value, result.cycle, value.width, value.width + 1)
        expression = bits(0, result.width)
        if above:
            too_high = f"!{negative} && |{bits(magnitude, top)}"
            expression = f"{too_high} ? {literal(number.high, result.width)} : {expression}"
        if below:
            too_low = f"{negative} && ~&{bits(magnitude, top)}" if floor else negative
            expression = f"{too_low} ? {literal(floor, result.width)} : {expression}"
        luts = result.width + 1 if below or above else 0
        return self._wire(
            result.low, result.high, result.time, _Statement(expression, luts, _reads(result.cycle, value))
        )

    def if_set(self, test: Wire, bit: int, a: Wire, b: Wire, within: tuple[int, int] | None = None) -> Wire:
        """Return `a` if a bit of `test` is set, and else `b`. The caller may know a tighter range."""
        low, high = within or (min(a.low, b.low), max(a.high, b.high))
        result = self._planned(low, high, max(test.time, a.time, b.time) + 1)
        if test.constant:
            return a if test.low >> bit & 1 else b
        if result.constant:
            return self.constant(low)
        choices = " : ".join(_bits(wire, result.cycle, 0, result.width) for wire in (a, b))
        expression = f"{_bits(test, result.cycle, bit, bit + 1)} ? {choices}"
        luts = result.width / 2 if a.constant or b.constant else result.width  # a gate often joins an adder
        return self._wire(
            low, high, result.time, _Statement(expression, luts, _reads(result.cycle, test, a, b))
        )

    def if_negative(self, test: Wire, a: Wire, b: Wire, within: tuple[int, int] | None = None) -> Wire:
        return self.if_set(test, test.width, a, b, within)

    def joined(self, *parts: tuple[Wire, int, int]) -> Wire:
        """Return the bits `first` to `end - 1` of each wire as one unsigned number, the highest first."""
        parts = tuple(part for part in parts if part[1] < part[2])
        wires = [wire for wire, _, _ in parts]
        result = self._planned(
            0, (1 << sum(end - first for _, first, end in parts)) - 1, max(own.time for own in wires)
        )
        expression = ", ".join(_bits(wire, result.cycle, first, end) for wire, first, end in parts)
        statement = _Statement(f"{{{expression}}}", 0, _reads(result.cycle, *wires))
        return self._wire(0, result.high, result.time, statement)

    def look_up(self, index: Wire, values: Sequence[int]) -> Wire:
        """Return `values[index]`, from a table of a LUT a bit for every 64 values."""
        result = self._planned(min(values), max(values), index.time + 1)
        if result.constant:
            return self.constant(result.low)
        address = _bits(index, result.cycle, 0, index.width)
        tables = (
            literal(sum((value >> bit & 1) << place for place, value in enumerate(values)), len(values))
            for bit in reversed(range(result.width))
        )
        expression = ", ".join(f"|({table} >> {address} & {literal(1, len(values))})" for table in tables)
        statement = _Statement(
            f"{{{expression}}}", result.width * len(values) / 64, _reads(result.cycle, index)
        )
        return self._wire(result.low, result.high, result.time, statement)

    def lane(
        self,
        name: str,
        comment: str,
        outputs: Sequence[Wire],
        bits: int | Sequence[int],
        cycles: int = 1,
        *,
        from_registers: bool = False,
    ) -> Lane:
        """Return the logic that `outputs` need; they lie side by side on the `out` port, `bits` each.

        The lane registers its input, unless that comes straight `from_registers`, and leaves the last
        register to its parent. No path then crosses its ports, so it can be mapped and timed on its own.
        Its logic takes at least `cycles`.
        """
        widths = [bits] * len(outputs) if isinstance(bits, int) else bits
        last = max(cycles - 1, *(wire.cycle for wire in outputs))
        delays = dict(_reads(last, *outputs))
        for wire in reversed(self.statements):
            for operand, delay in self.statements[wire].reads if wire in delays else ():
                delays[operand] = max(delay, delays.get(operand, 0))
        latency = last + (not from_registers)
        used = [wire for wire in self.statements if wire in delays]
        lines = [
            f"// {comment}",
            f"// `out` follows `in` by {latency} cycles. A name that ends in _N is its wire N cycles later.",
            f"module {name} (",
            "    input  wire clk,",
            f"    input  wire [{self.input_bits + self.setting_bits - 1}:0] in,",
            f"    output wire [{sum(widths) - 1}:0] out",
            ");",
        ]
        row = f"[{self.input_bits - 1}:0] row"
        given = f"in[{self.input_bits - 1}:0]" if self.settings else "in"
        lines.append(f"    wire {row} = {given};" if from_registers else f"    reg  {row};")
        registers = [] if from_registers else [f"        row <= {given};"]
        if self.settings:
            lines.append(
                f"    wire [{self.setting_bits - 1}:0] settings = in[{self.input_bits}+:{self.setting_bits}];"
            )
        for wire in used:
            lines.append(f"    wire [{wire.width - 1}:0] {wire.name} = {self.statements[wire].expression};")
            for delay in range(1, delays[wire] + 1):
                lines.append(f"    reg  [{wire.width - 1}:0] {_delayed(wire, delay)};")
                registers.append(f"        {_delayed(wire, delay)} <= {_delayed(wire, delay - 1)};")
        packed = ", ".join(
            _bits(wire, last, 0, own) for wire, own in zip(outputs[::-1], widths[::-1], strict=True)
        )
        lines += [
            "    always @(posedge clk) begin",
            *registers,
            "    end",
            f"    assign out = {{{packed}}};",
            "endmodule",
        ]
        luts = round(sum(self.statements[wire].luts for wire in used))
        return Lane(name, "\n".join(lines) + "\n", sum(widths), latency, luts, tuple(self.settings))

    def _planned(self, low: int, high: int, time: int) -> Wire:
        """Return a wire that has no name and no statement yet."""
        return Wire("", low, high, time, max(time - 1, 0) // steps_per_cycle(self.deep))

    def _wire(self, low: int, high: int, time: int, statement: _Statement) -> Wire:
        wire = replace(self._planned(low, high, time), name=f"w{len(self.statements)}")
        self.statements[wire] = statement
        return wire


def _adder_luts(a: Wire, a_shift: int, b: Wire, b_shift: int, subtract: bool, width: int) -> float:
    """One LUT where both operands have a bit, and an inverter where only a subtracted one has."""
    if a.constant or b.constant:
        return b.width if subtract and a.constant else (a if b.constant else b).width / 2
    a_top, b_top = a_shift + a.width, b_shift + b.width
    shorter_is_signed = a.signed if a_top < b_top else b.signed
    top = max(a_top, b_top) if shorter_is_signed or (subtract and b_top > a_top) else min(a_top, b_top)
    return max(min(top, width) - (b_shift if subtract else max(a_shift, b_shift)), 0)


def _reads(cycle: int, *wires: Wire) -> list[tuple[Wire, int]]:
    return [(wire, wire.age(cycle)) for wire in wires if not wire.constant]


def _delayed(wire: Wire, delay: int) -> str:
    return f"{wire.name}_{delay}" if delay else wire.name


def _bits(wire: Wire, cycle: int, first: int, end: int) -> str:
    """Return bits `first` to `end - 1` of a wire as seen in `cycle`: zeros below it, its sign above it."""
    if wire.constant:
        return literal(wire.low >> first if first >= 0 else wire.low << -first, end - first)
    name = _delayed(wire, wire.age(cycle))
    above, below = end - max(first, wire.width), min(end, 0) - first
    own_first, own_end = max(first, 0), min(end, wire.width)
    parts = []
    if above > 0:
        sign = f"{name}[{wire.width - 1}]"
        parts.append(
            literal(0, above) if not wire.signed else f"{{{above}{{{sign}}}}}" if above > 1 else sign
        )
    if own_first < own_end:
        parts.append(name if own_end - own_first == wire.width else f"{name}[{own_end - 1}:{own_first}]")
    if below > 0:
        parts.append(literal(0, below))
    return parts[0] if len(parts) == 1 else f"{{{', '.join(parts)}}}"
