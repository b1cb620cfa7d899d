"""Products, quotients, square roots and curves as pipelines. Each equals its twin in `nn.arithmetic`."""

from collections.abc import Sequence
from itertools import pairwise
from math import isqrt

from trackfpga.hardware.rtl.circuit import Circuit, Wire
from trackfpga.hardware.rtl.lane import Shifted, weighted
from trackfpga.nn.arithmetic import Curve, variance_floor
from trackfpga.nn.formats import Format

EXACT = Format(bits=62, fraction=0, rounds=False)


def exact_sum(circuit: Circuit, terms: Sequence[Shifted], constant: int = 0) -> Wire:
    return weighted(circuit, terms, constant, 0, EXACT)


def partial_products(circuit: Circuit, a: Wire, b: Wire) -> list[Shifted]:
    """Return terms that add up to `a * b`: the wider, for each bit of the narrower that is set."""
    a, b = sorted((a, b), key=lambda wire: -wire.width)
    return [
        (circuit.if_set(b, bit, a, circuit.constant(0)), bit, -1 if b.signed and bit == b.width - 1 else 1)
        for bit in range(b.width)
    ]


def _times(terms: Sequence[Shifted], factor: int) -> list[Shifted]:
    bits = [bit for bit in range(abs(factor).bit_length()) if abs(factor) >> bit & 1]
    return [(wire, shift + bit, sign if factor > 0 else -sign) for wire, shift, sign in terms for bit in bits]


def _take_away(circuit: Circuit, rest: Wire, amount: Wire, most: int) -> tuple[Wire, Wire]:
    """Subtract `amount` if it fits. Return whether it did, and what is left, which is at most `most`."""
    less = circuit.add(rest, 0, amount, 0, subtract=True, low=-amount.high, high=rest.high)
    fits = circuit.if_negative(less, circuit.constant(0), circuit.constant(1))
    return fits, circuit.if_negative(less, rest, less, (0, most))


def divided(
    circuit: Circuit, dividend: Wire, divisor: Wire, fraction: int, integer_bits: int, output: Format
) -> Wire:
    """Long division, a bit a cycle. The quotient is known to lie within ±2**integer_bits.

    The dividend has `fraction` more fractional bits than the divisor, which is 1 or more.
    """
    finer = output.fraction + 1
    bits = max(integer_bits + finer, 0)
    scaled = circuit.narrow(dividend, fraction - finer, EXACT, relu=False)
    # With 2**bits added to the quotient, nothing is below 0.
    raised = circuit.add(scaled, 0, divisor, bits, subtract=False, low=0, high=(divisor.high << bits + 1) - 1)
    rest = circuit.joined((raised, bits + 1, bits + 1 + divisor.width))
    digits = []
    for bit in reversed(range(bits + 1)):
        longer = circuit.joined((rest, 0, rest.width), (raised, bit, bit + 1))
        digit, rest = _take_away(circuit, longer, divisor, divisor.high - 1)
        digits.append((digit, 0, 1))
    return weighted(circuit, [(circuit.joined(*digits), 0, 1)], -(1 << bits), finer, output)


def square_root(circuit: Circuit, square: Wire, most: int) -> Wire:
    """Return the root, rounded down, of a number from 0 to `most`, a bit a cycle."""
    root = rest = circuit.constant(0)
    for done, bit in enumerate(reversed(range(isqrt(most).bit_length()))):
        longer = circuit.joined((rest, 0, rest.width), (square, 2 * bit, 2 * bit + 2))
        trial = circuit.joined((root, 0, done), (circuit.constant(1), 0, 2))
        digit, rest = _take_away(circuit, longer, trial, (4 << done) - 1)
        root = circuit.joined((root, 0, done), (digit, 0, 1))
    return root


def normalized(
    circuit: Circuit, row: Sequence[tuple[Wire, int]], epsilon: float, output: Format
) -> list[Wire]:
    """`row` has each number with its fractional bits."""
    width = len(row)
    fraction = max(own for _, own in row)
    values = [circuit.narrow(wire, own - fraction, EXACT, relu=False) for wire, own in row]
    total = exact_sum(circuit, [(wire, 0, 1) for wire in values])
    squares = exact_sum(circuit, [term for wire in values for term in partial_products(circuit, wire, wire)])
    floor = variance_floor(epsilon, width, fraction)
    terms = _times([(squares, 0, 1)], width) + _times(partial_products(circuit, total, total), -1)
    span = max(wire.high for wire in values) - min(wire.low for wire in values)
    root = square_root(circuit, exact_sum(circuit, terms, floor), (width * span) ** 2 // 4 + floor)
    # No number is over sqrt(width - 1) deviations from the mean, and the root is over half of the true one.
    integer_bits = isqrt(4 * width).bit_length()
    centred = (exact_sum(circuit, [*_times([(wire, 0, 1)], width), (total, 0, -1)]) for wire in values)
    return [divided(circuit, wire, root, 0, integer_bits, output) for wire in centred]


def curve(circuit: Circuit, wire: Wire, fraction: int, lines: Curve, output: Format) -> Wire:
    place = weighted(circuit, [(wire, 0, 1)], 0, fraction, lines.domain)
    line = circuit.joined((place, lines.low_bits, lines.domain.bits))
    half = len(lines.knots) // 2

    def looked_up(values: Sequence[int]) -> Wire:
        """In two's complement, the lines below 0 come last."""
        return circuit.look_up(line, [*values[half:], *values[:half]])

    slope = looked_up([after - before for before, after in pairwise(lines.knots)])
    rise = partial_products(circuit, slope, circuit.joined((place, 0, lines.low_bits)))
    terms = [(looked_up(lines.knots[:-1]), lines.low_bits, 1), *rise]
    return weighted(circuit, terms, 0, lines.fraction + lines.low_bits, output)
