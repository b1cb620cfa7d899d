"""Layers whose weights are in registers. Their logic depends on the number formats alone."""

import zlib
from collections.abc import Iterable, Sequence

import numpy as np

from trackfpga.config import Interface
from trackfpga.core.errors import InputError
from trackfpga.hardware.registers import Register
from trackfpga.hardware.rtl.arithmetic import partial_products
from trackfpga.hardware.rtl.circuit import Circuit, Lane, Setting, Wire
from trackfpga.hardware.rtl.lane import Shifted, dense, weighted
from trackfpga.nn.dense import Dense
from trackfpga.nn.formats import Format

WORD_BITS = 32
MEANINGS = {"weights": "by lane, layer, output and input", "biases": "by lane, layer and output"}


def weight_format(interface: Interface) -> Format | None:
    return Format.of_ap_type(interface.weights) if interface.weights else None


def layer(circuit: Circuit, wires: list[Wire], own: Dense, inputs: Sequence[Format]) -> list[Wire]:
    """Like `dense`, but with a multiplier for every weight if the circuit loads its weights."""
    if not (number := circuit.weights):
        return dense(circuit, wires, own, inputs)
    # The sum has a bit more than the output, so rounding a bias down to its scale changes no result.
    fraction = max(max(one.fraction for one in inputs) + number.fraction, own.output.fraction + 1)
    products = max(one.bits - one.fraction for one in inputs) + number.bits - number.fraction
    integer_bits = max(products, own.output.bits - own.output.fraction) + 1
    bits = min(integer_bits + fraction, WORD_BITS)
    bias_format = Format(bits=bits, fraction=bits - integer_bits)
    biases = np.floor(np.ldexp(own.bias_format.decode(np.array(own.biases)), fraction)) / 2.0**fraction

    results = []
    for row, bias in zip(own.weight_format.decode(np.array(own.weights)), biases, strict=True):
        terms = [(circuit.setting(Setting("biases", bias_format, bias)), fraction - bias_format.fraction, 1)]
        for wire, given, value in zip(wires, inputs, row, strict=True):
            product = _product(circuit, wire, circuit.setting(Setting("weights", number, value)))
            finer = fraction - given.fraction - number.fraction
            terms += [(term, shift + finer, sign) for term, shift, sign in product]
        results.append(weighted(circuit, terms, 0, fraction, own.output, relu=own.relu))
    return results


def _product(circuit: Circuit, wire: Wire, weight: Wire) -> list[Shifted]:
    if circuit.dsp and not wire.constant:
        return [(circuit.multiply(wire, weight), 0, 1)]
    return partial_products(circuit, wire, weight)


def layout_id(lanes: Iterable[Lane]) -> int:
    """Return 32 bits that are the same for two models if the weights of one suit the other's core."""
    return zlib.crc32("".join(lane.verilog for lane in lanes).encode())


def tables(lanes: Iterable[Lane]) -> dict[Register, list[int]]:
    """Return the registers that these lanes read, with the model's words. They must hold it exactly."""
    settings = [own for lane in lanes for own in lane.settings]
    if not settings:
        raise InputError("This core has no weights to load. Leave `hardware.interface.weights` unset.")
    inexact = {own.register for own in settings if not _is_exact(own.number, own.value)}
    if "weights" in inexact:
        raise InputError(
            "The registers cannot hold this model's weights exactly. "
            f"Set `hardware.interface.weights` to {_holding(settings)}, or to a type that contains it."
        )
    if inexact:
        raise InputError(
            "A bias is too large or too fine for its register. Give `hardware.interface.weights` more "
            "integer bits if it is narrow, or else fewer, or quantize to fewer bits."
        )
    found = {}
    for name, meaning in MEANINGS.items():
        own = [setting for setting in settings if setting.register == name]
        register = Register(name, max(one.number.bits for one in own), meaning, len(own), signed=True)
        found[register] = [round(one.value * 2.0**one.number.fraction) for one in own]
    return found


def _is_exact(number: Format, value: float) -> bool:
    steps = value * 2.0**number.fraction
    return steps % 1 == 0 and number.low <= steps <= number.high


def _holding(settings: Sequence[Setting]) -> str:
    weights = np.array([own.value for own in settings if own.register == "weights"])
    fraction = max(weight.as_integer_ratio()[1] for weight in weights).bit_length() - 1
    bits = Format.holding(np.ldexp(weights, fraction), fraction).bits
    return f"ap_fixed<{bits},{bits - fraction}>"
