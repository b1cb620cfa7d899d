"""The arithmetic of an interaction network: a lane for each of its blocks."""

from functools import lru_cache

from trackfpga.hardware.rtl.circuit import Circuit, Lane
from trackfpga.hardware.rtl.lane import cast, dense
from trackfpga.methods.interaction.fixed import FixedInteraction
from trackfpga.methods.interaction.wiring import SUMS
from trackfpga.nn.formats import Format


@lru_cache(maxsize=64)  # the cost model asks again for each number of lanes
def block_lane(fixed: FixedInteraction, block: str, name: str, growth: int, dsp: bool) -> Lane:
    """Return one lane of `block`.

    It takes exact sums, `growth` bits wider than a message, and narrows them.
    """
    circuit, step, parts = Circuit(dsp), fixed.wiring.steps[block], {}
    for tensor, how in step.reads:
        number = fixed.format_of(tensor)
        if how in SUMS:
            number = Format(bits=number.bits + (not number.signed) + growth, fraction=number.fraction)
        wires = [circuit.input(number) for _ in range(fixed.wiring.width(tensor))]
        parts[tensor, how] = (
            [cast(circuit, [one], number, fixed.sums) for one in wires] if how in SUMS else wires
        )
    wires = [wire for part in parts.values() for wire in part]
    for layer, inputs in fixed.layers(block):
        wires = dense(circuit, wires, layer, inputs)
    if step.adds_to:
        pairs = zip(parts[step.adds_to, "own"], wires, strict=True)
        wires = [cast(circuit, list(pair), layer.output, layer.output) for pair in pairs]
    inputs_named = ", ".join(f"{tensor} ({how})" for tensor, how in reversed(step.reads))
    return circuit.lane(name, f"One lane of {block}, from {{{inputs_named}}}.", wires, layer.output.bits)
