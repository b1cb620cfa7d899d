"""Logic without state: choices, tables, bit fields and sums."""

import heapq
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from trackfpga.hardware.dataflow.graph import GATE, Operand, Value, Wire, levels, operation
from trackfpga.hardware.expressions import joined, literal
from trackfpga.nn.formats import range_of

MOST_DIGITS = 2
"""A constant factor with more signed digits takes a DSP."""
DSP_FACTOR_BITS = 17


def select(flag: Wire, if_set: Value, if_clear: Value) -> Wire:
    a, b = flag.graph.wire(if_set), flag.graph.wire(if_clear)
    return operation(
        (flag, a, b),
        (min(a.low, b.low), max(a.high, b.high)),
        GATE,
        np.where,
        lambda n, f, x, y: f"{f.bits()} ? {x.bits(0, n)} : {y.bits(0, n)}",
    )


def negative(wire: Wire) -> Wire:
    return wire[wire.width - 1] if wire.signed else wire.graph.wire(0)


def magnitude(wire: Wire) -> Wire:
    """Return the absolute value, less one if `wire` is negative, which spares an adder."""
    if not wire.signed:
        return wire
    low_bits = wire[: wire.width - 1]
    return select(negative(wire), ~low_bits, low_bits)


def any_set(wire: Wire) -> Wire:
    return operation(
        (wire,),
        (0, 1),
        levels(wire.width),
        lambda x: np.asarray(x != 0, np.int64),
        lambda _, x: f"|{x.bits()}",
    )


def fits(wire: Wire, bits: int, *, signed: bool = False) -> Wire:
    """Return whether so many bits hold the value."""
    first = bits - signed
    top = max(wire.width, bits) + 1
    return operation(
        (wire,),
        (0, 1),
        levels(top - first - 1),
        lambda x: np.asarray((x >> first == 0) | (signed & (x >> first == -1)), np.int64),
        lambda _, x: f"~|{x.bits(first, top)}" + f" | &{x.bits(first, top)}" * signed,
    )


def saturated(wire: Wire, bits: int, *, signed: bool = False) -> Wire:
    """Clip to the range of so many bits."""
    low, high = range_of(bits, signed=signed)
    if low <= wire.low and wire.high <= high:
        return wire
    inside = wire.wrapped(bits) if signed else wire[:bits]
    return select(fits(wire, bits, signed=signed), inside, select(negative(wire), low, high))


def rounded(wire: Wire, places: int) -> Wire:
    return wire + (1 << places - 1) >> places if places > 0 else wire >> places


def shifted_down(wire: Wire, places: Wire, bits: int) -> Wire:
    """Return the low bits of `wire >> places`, by multiplexers of four inputs, the longest jumps first."""
    for first in reversed(range(0, places.width, 2)):
        choice = places[first : min(first + 2, places.width)]
        kept = bits + (1 << first) - 1
        options = [wire[(n << first) : (n << first) + kept] for n in range(choice.high + 1)]
        wire = choose(choice, options)
    return wire


def choose(index: Wire, options: Sequence[Wire]) -> Wire:
    """Return `options[index]`, of two or four."""

    def expression(n: int, i: Operand, *rest: Operand) -> str:
        pairs = [
            f"{i.bits(0, 1)} ? {b.bits(0, n)} : {a.bits(0, n)}"
            for a, b in zip(rest[::2], rest[1::2], strict=True)
        ]
        return pairs[0] if len(pairs) == 1 else f"{i.bits(1, 2)} ? ({pairs[1]}) : ({pairs[0]})"

    def function(i: np.ndarray, *rest: Any) -> np.ndarray:
        pairs = [np.where(i & 1, b, a) for a, b in zip(rest[::2], rest[1::2], strict=True)]
        return pairs[0] if len(pairs) == 1 else np.where(i & 2, pairs[1], pairs[0])

    ends = min(option.low for option in options), max(option.high for option in options)
    return operation((index, *options), ends, GATE + 1, function, expression)


def rotated(wires: Sequence[Wire], places: Wire) -> list[Wire]:
    """Return `wires` from the one at `places` onward, and round again. Their count is a power of two."""
    count = len(wires)
    for first in range(0, places.width, 2):
        choice = places[first : min(first + 2, places.width)]
        jumps = [n << first for n in range(choice.high + 1)]
        wires = [choose(choice, [wires[(i + jump) % count] for jump in jumps]) for i in range(count)]
    return list(wires)


def packed(wires: Sequence[Wire]) -> Wire:
    """Join wires, with the first in the lowest bits."""
    return gathered([(wire, bit) for wire in wires for bit in range(wire.width)])


def gathered(bits: Sequence[tuple[Wire, int]]) -> Wire:
    """Join single bits, each a wire and a place in it, with the first in the lowest."""
    wires = list(dict.fromkeys(wire for wire, _ in bits))
    runs: list[list[int]] = []
    for wire, bit in bits:
        if runs and runs[-1][::2] == [wires.index(wire), bit]:
            runs[-1][2] += 1
        else:
            runs.append([wires.index(wire), bit, bit + 1])
    starts = [0, *accumulate(end - first for _, first, end in runs)]

    def function(*values: Any) -> Any:
        result = 0
        for (source, first, end), start in zip(runs, starts, strict=False):
            result = result | (values[source] >> first & (1 << end - first) - 1) << start
        return result

    return operation(
        wires,
        (0, (1 << len(bits)) - 1),
        0,
        function,
        lambda _, *operands: joined([operands[source].bits(first, end) for source, first, end in runs]),
    )


def table(index: Wire, values: Any) -> Wire:
    """Return `values[index]`, a constant table in LUTs. An index beyond it gives its last value."""
    values = np.asarray(values, np.int64)
    values = np.pad(values, (0, max((1 << index.width) - len(values), 0)), "edge")[: 1 << index.width]

    def expression(n: int, i: Operand) -> str:
        stride = (n - 1).bit_length()
        content = sum((int(value) & (1 << n) - 1) << (place << stride) for place, value in enumerate(values))
        name = f"{result.name}_TABLE"
        place = joined([literal(0, stride), i.bits()]) if stride else i.bits()
        size = len(values) << stride
        # The table is declared before the statement that reads it.
        return f"localparam [{size - 1}:0] {name} = {literal(content, size)};\n{name}[{place} +: {n}]"

    steps = GATE + 1 + 2 * max(index.width - 6, 0)
    result = operation((index,), (values.min(), values.max()), steps, values.__getitem__, expression)
    return result


def reduced(wires: Iterable[Wire], function: Callable[[Wire, Wire], Wire]) -> Wire:
    """Combine wires two at a time, the earliest first, which gives the shallowest tree."""
    heap = sorted((wire.cycle, wire.steps, order, wire) for order, wire in enumerate(wires))
    while len(heap) > 1:
        (*_, a), (*_, order, b) = heapq.heappop(heap), heapq.heappop(heap)
        both = function(a, b)
        heapq.heappush(heap, (both.cycle, both.steps, order, both))
    return heap[0][-1]


def total(wires: Iterable[Wire]) -> Wire:
    return reduced(wires, Wire.__add__)


def full_adder(a: Wire, b: Wire, c: Wire) -> tuple[Wire, Wire]:
    """Add the bits of three words, place by place. Return the sums and the carries."""

    def gate(function: Callable[..., Any], expression: str) -> Wire:
        ends = 0, (1 << max(a.width, b.width, c.width)) - 1
        return operation(
            (a, b, c),
            ends,
            GATE + 1,
            function,
            lambda n, *x: expression.format(*(own.bits(0, n) for own in x)),
        )

    sums = gate(lambda x, y, z: x ^ y ^ z, "{0} ^ {1} ^ {2}")
    return sums, gate(lambda x, y, z: x & y | (x | y) & z, "{0} & {1} | ({0} | {1}) & {2}")


def count(flags: Sequence[Wire]) -> Wire:
    """Return how many flags are set. A LUT counts six."""
    ones = np.bitwise_count(np.arange(64))
    return total(table(packed(flags[first : first + 6]), ones) for first in range(0, len(flags), 6))


def linear(terms: Iterable[tuple[Wire, float]], constant: float = 0, tolerance: float = 0.5) -> Wire:
    """Return the rounded sum of wires times real factors. Over its range, a term errs by about `tolerance`.

    A factor that two signed digits give that well takes shifts and adds, and any other a DSP.
    """
    guard = 2
    added: list[Wire] = []
    subtracted: list[Wire] = []
    terms = list(terms)
    for wire, factor in terms:
        digits = _digits(factor, tolerance / max(-wire.low, wire.high, 1))
        if len(digits) > MOST_DIGITS:
            fraction = min(-min(place for _, place in digits), DSP_FACTOR_BITS - int(np.frexp(factor)[1]) - 1)
            added.append(wire * round(factor * 2.0**fraction) >> fraction - guard)
            continue
        for sign, place in digits:
            (added if sign > 0 else subtracted).append(wire << place + guard)
    lost = (len(added) - len(subtracted)) / 4  # by rounding each term downward
    offset = terms[0][0].graph.wire(round((constant + 0.5) * 2**guard + lost - 0.5))
    result = total([*added, offset])
    return (result - total(subtracted) if subtracted else result) >> guard


def _digits(factor: float, tolerance: float) -> list[tuple[int, int]]:
    """Return signs and powers of two that add up to `factor`, within `tolerance`."""
    digits = []
    while abs(factor) > tolerance:
        place = int(np.floor(np.log2(abs(factor) * 4 / 3)))
        digits.append((1 if factor > 0 else -1, place))
        factor -= digits[-1][0] * 2.0**place
    return digits
