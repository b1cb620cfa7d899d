"""One lane: an MLP with constant weights as shifts and adds, which takes a row each cycle."""

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from trackfpga.core.errors import MissingToolError
from trackfpga.hardware.rtl.circuit import Circuit, Wire
from trackfpga.nn.dense import Dense
from trackfpga.nn.formats import Format

LEAST_DIGITS_FOR_A_DSP = 3
Shifted = tuple[Wire, int, int]
"""A wire, the places by which it is shifted left, and its sign."""


def cast(circuit: Circuit, wires: list[Wire], source: Format, result: Format) -> Wire:
    """Add up wires of the format `source`, and bring the sum into another."""
    sums = _Sums(circuit, wires)
    return sums.cast(sums.inputs, 0, source.fraction, result, relu=False)


def weighted(
    circuit: Circuit,
    terms: Sequence[Shifted],
    constant: int,
    fraction: int,
    result: Format,
    *,
    relu: bool = False,
) -> Wire:
    """Add up terms and a constant that have `fraction` fractional bits, and bring the sum into a format."""
    wires = list(dict.fromkeys(wire for wire, _, _ in terms if not wire.constant))
    sums = _Sums(circuit, wires)
    inputs = dict(zip(wires, sums.inputs, strict=True))
    constant += sum(sign * (wire.low << shift) for wire, shift, sign in terms if wire.constant)
    varying = [inputs[wire].times(shift, sign) for wire, shift, sign in terms if not wire.constant]
    return sums.cast(varying, constant, fraction, result, relu=relu)


def total(circuit: Circuit, wires: list[Wire]) -> Wire:
    """Return the exact sum; that of no wires is 0."""
    sums = _Sums(circuit, wires)
    return sums.total(sums.inputs).wire if wires else circuit.constant(0)


def dense(circuit: Circuit, wires: list[Wire], layer: Dense, inputs: Sequence[Format]) -> list[Wire]:
    weights, biases, fraction = layer.exact_sum(inputs)
    biases = biases + weights @ [wire.low * wire.constant for wire in wires]
    weights = weights * [not wire.constant for wire in wires]
    sums = _Sums(circuit, wires)
    rows = sums.multiplied(weights) if circuit.dsp else sums.products(weights)
    return [
        sums.cast(terms, int(bias), fraction, layer.output, relu=layer.relu)
        for terms, bias in zip(rows, biases, strict=True)
    ]


@dataclass(frozen=True)
class _Term:
    """`sign * (wire << shift)`. The wire equals `factors @ [inputs, 1]`, which gives its exact range."""

    wire: Wire
    factors: np.ndarray
    shift: int = 0
    sign: int = 1

    def times(self, shift: int, sign: int) -> "_Term":
        return replace(self, shift=self.shift + shift, sign=self.sign * sign)


class _Sums:
    """Weighted sums of one set of wires."""

    def __init__(self, circuit: Circuit, wires: list[Wire]) -> None:
        self.circuit = circuit
        *units, self.one = np.eye(len(wires) + 1, dtype=np.int64)
        self.inputs = [_Term(wire, unit) for wire, unit in zip(wires, units, strict=True)]
        self.ends = np.array([[wire.low for wire in wires] + [1], [wire.high for wire in wires] + [1]])

    def multiplied(self, weights: np.ndarray) -> list[list[_Term]]:
        """Like `products`, but a weight that would take several adders takes a multiplier."""
        signed_digits = np.bitwise_count(np.abs(weights) ^ 3 * np.abs(weights))
        costly = signed_digits >= LEAST_DIGITS_FOR_A_DSP
        rows = self.products(weights * ~costly)
        for row, column in np.argwhere(costly):
            weight = int(weights[row, column])
            zeros = (weight & -weight).bit_length() - 1
            odd = abs(weight) >> zeros
            term = self.inputs[column]
            product = self.circuit.multiply(term.wire, self.circuit.constant(odd))
            rows[row] = [*rows[row], _Term(product, term.factors * odd, zeros, weight // abs(weight))]
        return rows

    def products(self, weights: np.ndarray) -> list[list[_Term]]:
        """Return the terms of each row of `weights @ inputs`. alkaid finds the sub-sums that rows share."""
        try:
            from alkaid.cmvm import cmvm_solve  # slow to import
        except ImportError as error:
            raise MissingToolError(
                "`rtl` needs the Python package alkaid, whose Linux wheels are for x86-64 with glibc 2.27 "
                "or later.\nRun `pip install 'alkaid>=0.8.2,<0.9'`, which elsewhere compiles it from C++."
            ) from error

        if not weights.any():
            return [[] for _ in weights]
        ranges = [(float(term.wire.low), float(term.wire.high), 1.0) for term in self.inputs]
        stages = cmvm_solve(
            np.ascontiguousarray(weights.T, np.float32),
            qintervals=ranges,
            hard_dc=0,
            decompose_dc=-1,
            search_all_decompose_dc=False,
        )
        rows = [[term] for term in self.inputs]
        for stage in stages:
            rows = self._replay(stage, rows)
        return rows

    def _replay(self, stage: Any, rows: list[list[_Term]]) -> list[list[_Term]]:
        """Build only the sub-sums that are used twice. The rest stay loose terms, for `total` to order."""
        uses = Counter([*stage.out_idxs, *(operand for op in stage.ops for operand in op.addr)])

        @cache
        def terms(index: int) -> list[_Term]:
            op = stage.ops[index]
            if op.addr:
                sign = -1 if op.opcode == 1 else 1
                loose = terms(op.addr[0]) + [term.times(op.data[0], sign) for term in terms(op.addr[1])]
            else:
                loose = [term.times(stage.inp_shifts[op.data[0]], 1) for term in rows[op.data[0]]]
            return [self.total(loose)] if uses[index] > 1 and loose else loose

        return [
            [term.times(shift, -1 if negated else 1) for term in terms(index)] if index >= 0 else []
            for index, shift, negated in zip(stage.out_idxs, stage.out_shifts, stage.out_negs, strict=True)
        ]

    def cast(self, terms: list[_Term], bias: int, fraction: int, number: Format, *, relu: bool) -> Wire:
        """Add up terms that have `fraction` fractional bits, and bring the sum into the format `number`."""
        bias += number.rounding_term(fraction)
        if bias or all(term.sign < 0 for term in terms):
            zeros = (
                (bias & -bias).bit_length() - 1 if bias else min((term.shift for term in terms), default=0)
            )
            terms = [*terms, _Term(self.circuit.constant(bias >> zeros), self.one * (bias >> zeros), zeros)]
        total = self.total(terms)
        return self.circuit.narrow(total.wire, fraction - number.fraction - total.shift, number, relu=relu)

    def total(self, terms: list[_Term]) -> _Term:
        """Add the earliest terms first, for a shallow tree, and the smallest of those, for narrow adders."""

        def ranked(term: _Term, order: int) -> tuple[int, int, int, _Term]:
            return term.wire.time, term.shift + term.wire.width, order, term

        heap = sorted(ranked(term, order) for order, term in enumerate(terms))
        while len(heap) > 1:
            (*_, a), (*_, order, b) = heapq.heappop(heap), heapq.heappop(heap)
            heapq.heappush(heap, ranked(self._add(a, b), order))
        return heap[0][-1]

    def _add(self, a: _Term, b: _Term) -> _Term:
        if a.sign < b.sign:
            a, b = b, a
        shift = min(a.shift, b.shift)
        factors = (a.factors << a.shift - shift) + a.sign * b.sign * (b.factors << b.shift - shift)
        low, high = np.sort(self.ends * factors, axis=0).sum(axis=1).tolist()
        wire = self.circuit.add(
            a.wire, a.shift - shift, b.wire, b.shift - shift, subtract=a.sign != b.sign, low=low, high=high
        )
        return _Term(wire, factors, shift, a.sign)
