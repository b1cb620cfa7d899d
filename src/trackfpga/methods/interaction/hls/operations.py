"""The types, constants and tables with which the C++ does an operation exactly. Both cores use them."""

from typing import Any

import numpy as np

from trackfpga.hardware.hls.types import exact_format
from trackfpga.methods.interaction.fixed import FixedProgram
from trackfpga.methods.interaction.program import AGGREGATIONS, CURVES, Operation
from trackfpga.nn.arithmetic import common_format, variance_floor
from trackfpga.nn.formats import Format

OPERATORS = {"add": "+", "subtract": "-", "multiply": "*"}


def settings_of(fixed: FixedProgram, own: Operation, most_edges: int) -> dict[str, Any]:
    """Return the `types`, `constants` and `tables` of any operation but a `dense`."""
    if own.kind in AGGREGATIONS:
        settings = _aggregation(fixed, own, most_edges.bit_length())
    elif own.kind in CURVES:
        settings = _curve(fixed, own)
    else:
        settings = _normalization(fixed, own) if own.kind == "normalize" else _binary(fixed, own)
    return {"constants": {}, "tables": {}} | settings


def _aggregation(fixed: FixedProgram, own: Operation, count_bits: int) -> dict[str, Any]:
    message = fixed.common(own.operands[0])
    result = fixed.format_of(own.name)
    total = _rounding_to(
        result, exact_format(message.bits + count_bits * (own.kind != "max"), message.fraction)
    )
    constants = _division(total.bits, count_bits, total.fraction, result)
    quotient = exact_format(constants["dividend_bits"], result.fraction + 1)
    return {"constants": constants, "types": {"total_t": total, "quotient_t": quotient}}


def _binary(fixed: FixedProgram, own: Operation) -> dict[str, Any]:
    a, b = map(fixed.common, own.operands)
    both = common_format([a, b])
    bits, fraction = (
        (a.bits + b.bits, a.fraction + b.fraction)
        if own.kind == "multiply"
        else (both.bits + 1, both.fraction)
    )
    return {"types": {"exact_t": _rounding_to(fixed.format_of(own.name), exact_format(bits, fraction))}}


def _curve(fixed: FixedProgram, own: Operation) -> dict[str, Any]:
    curve = fixed.curves[own.name]
    knots = np.array(curve.knots)
    number = Format.holding(knots, curve.fraction)
    exact = exact_format(number.bits + curve.low_bits, curve.fraction + curve.low_bits)
    types = {
        "given_t": _rounding_to(curve.domain, fixed.common(own.operands[0])),
        "domain_t": curve.domain,
        "along_t": exact_format(curve.low_bits, curve.low_bits, signed=False),
        "exact_t": _rounding_to(fixed.format_of(own.name), exact),
    }
    return {
        "types": types,
        "constants": {"low_bits": curve.low_bits},
        "tables": {"knots": (knots, number)},
    }


def _normalization(fixed: FixedProgram, own: Operation) -> dict[str, Any]:
    value = fixed.common(own.operands[0])
    result = fixed.format_of(own.name)
    floor = np.array([variance_floor(own.epsilon, own.width, value.fraction)])
    centred_bits = value.bits + own.width.bit_length() + 1
    root_bits = max(centred_bits, int(floor[0]).bit_length() // 2 + 2)
    constants = {"n_root_bits": root_bits} | _division(centred_bits, root_bits, 0, result)
    types = {
        "value_t": value,
        "quotient_t": exact_format(constants["dividend_bits"], result.fraction + 1),
    }
    return {
        "constants": constants,
        "types": types,
        "tables": {"epsilon": (floor, Format.holding(floor, 0))},
    }


def _rounding_to(result: Format, exact: Format) -> Format:
    """ap_fixed rounds correctly only from a type that has a bit above the result's last."""
    return exact_format(max(exact.bits, exact.fraction - result.fraction + 2), exact.fraction)


def _division(dividend_bits: int, divisor_bits: int, fraction: int, result: Format) -> dict[str, int]:
    """Return the constants of `divide`, for a dividend with `fraction` more fractional bits."""
    places = result.fraction + 1 - fraction
    shifts = {"left": max(places, 0), "right": max(-places, 0)}
    return {"dividend_bits": dividend_bits + shifts["left"] + 2, "divisor_bits": divisor_bits} | shifts
