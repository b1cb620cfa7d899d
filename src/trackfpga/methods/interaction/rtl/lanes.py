"""The arithmetic of a program: a lane for each of its phases."""

from functools import lru_cache

from trackfpga.hardware.rtl import arithmetic, loadable
from trackfpga.hardware.rtl.circuit import Circuit, Lane, Wire
from trackfpga.hardware.rtl.lane import cast, weighted
from trackfpga.methods.interaction.fixed import FixedProgram
from trackfpga.methods.interaction.program import AGGREGATIONS, CURVES, Column, Operation, columns_of
from trackfpga.methods.interaction.rtl.phases import ONE, Phase, Total, totals_of
from trackfpga.nn.formats import Format

Wires = dict[Column | Total, Wire]


def format_of(fixed: FixedProgram, key: Column | Total, growth: int) -> Format:
    """A total is signed, and an exact sum is `growth` bits wider than a message."""
    if isinstance(key, Column):
        return Format(bits=1, fraction=0, signed=False) if key == ONE else fixed.format_of(key.tensor)
    message = format_of(fixed, key.message, growth)
    return Format(
        bits=message.bits + (not message.signed) + growth * (not key.is_max), fraction=message.fraction
    )


@lru_cache(maxsize=64)  # the cost model asks again for each number of lanes
def phase_lane(
    fixed: FixedProgram, phase: Phase, name: str, growth: int, dsp: bool, deep: bool, weights: Format | None
) -> Lane:
    circuit = Circuit(dsp, deep, weights)
    wires: Wires = {key: circuit.input(format_of(fixed, key, growth)) for key in phase.reads}
    for own in phase.operations:
        results = (_aggregate if own.kind in AGGREGATIONS else _operate)(circuit, fixed, own, wires)
        wires |= {Column(own.name, place): wire for place, wire in enumerate(results)}
    comment = f"One lane of {', '.join(own.name for own in phase.operations)}."
    bits = [fixed.format_of(column.tensor).bits for column in phase.gives]
    return circuit.lane(name, comment, [wires[column] for column in phase.gives], bits)


def _aggregate(circuit: Circuit, fixed: FixedProgram, own: Operation, wires: Wires) -> list[Wire]:
    """Finish the totals that the core has collected."""
    result = fixed.format_of(own.name)
    totals, count = totals_of(own)
    pairs = [(wires[total], format_of(fixed, total._replace(is_max=True), 0)) for total in totals]
    if count is None:
        return [cast(circuit, [wire], message, result) for wire, message in pairs]
    edges = wires[count]
    empty = arithmetic.exact_sum(circuit, [(edges, 0, 1)], -1)  # below 0 if it is
    if own.kind == "max":
        zero = circuit.constant(0)
        return [
            cast(circuit, [circuit.if_negative(empty, zero, wire)], message, result)
            for wire, message in pairs
        ]
    divisor = circuit.if_negative(empty, circuit.constant(1), edges, (1, edges.high))
    return [
        arithmetic.divided(
            circuit, wire, divisor, message.fraction, message.bits - 1 - message.fraction, result
        )
        for wire, message in pairs
    ]


def _operate(circuit: Circuit, fixed: FixedProgram, own: Operation, wires: Wires) -> list[Wire]:
    result = fixed.format_of(own.name)
    operands = [[wires[column] for column in columns_of(operand)] for operand in own.operands]
    if own.kind == "dense":
        return loadable.layer(circuit, operands[0], fixed.layers[own.name], fixed.columns(own.operands[0]))
    a, b = (
        [
            (wire, number.fraction)
            for wire, number in zip(operands[place], fixed.columns(own.operands[place]), strict=True)
        ]
        for place in (0, -1)
    )
    if own.kind in CURVES:
        return [
            arithmetic.curve(circuit, wire, fraction, fixed.curves[own.name], result) for wire, fraction in a
        ]
    if own.kind == "normalize":
        return arithmetic.normalized(circuit, a, own.epsilon, result)
    results = []
    for (x, x_fraction), (y, y_fraction) in zip(a, b, strict=True):
        if own.kind == "multiply":
            fraction = x_fraction + y_fraction
            terms = arithmetic.partial_products(circuit, x, y)
        else:
            fraction = max(x_fraction, y_fraction)
            terms = [
                (x, fraction - x_fraction, 1),
                (y, fraction - y_fraction, 1 if own.kind == "add" else -1),
            ]
        results.append(weighted(circuit, terms, 0, fraction, result))
    return results
