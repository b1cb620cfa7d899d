"""The trigger's arithmetic. Each detector layer has its own lanes; those of one block take equally long."""

from functools import lru_cache

import numpy as np

from trackfpga.hardware.rtl import loadable
from trackfpga.hardware.rtl.circuit import Circuit, Lane, Wire
from trackfpga.hardware.rtl.lane import dense, total
from trackfpga.methods.trigger.fixed import FixedTrigger
from trackfpga.methods.trigger.graphs import (
    ANGLE_BITS,
    GEOMETRY_FRACTION,
    TUBE_BITS,
    geometry,
    heading_of,
    lanes_of,
)
from trackfpga.methods.trigger.network import kind_of
from trackfpga.nn.dense import Dense
from trackfpga.nn.formats import Format

COMMENTS = {
    "angle": "from a tube to its angle",
    "node": "from {messages, state, angle} to what a hit has learned",
    "output": "from {sender's state, receiver's state, angle, offset} to a logit",
}
MESSAGE_COMMENT = "from {other hit's state, own state, angle, offset} to a message"


@lru_cache(maxsize=4)
def lane_modules(fixed: FixedTrigger, dsp: bool, weights: Format | None) -> dict[str, dict[int, Lane]]:
    """Return the modules by block and detector layer. The block `angle` is the geometry."""
    modules = {}
    for block in ("angle", *fixed.blocks):
        kind, layers = kind_of(block), list(fixed.frames.layers)
        if kind in ("near", "far", "output"):
            layers = [layer for layer in layers if lanes_of(fixed.frames, layer, heading_of(layer, kind))]
        circuits = {layer: _circuit(Circuit(dsp, weights=weights), fixed, block, layer) for layer in layers}
        cycles = 1 + max((wire.cycle for _, wires in circuits.values() for wire in wires), default=0)
        bits = ANGLE_BITS if block == "angle" else fixed.output_of(block).bits
        modules[block] = {
            layer: circuit.lane(
                f"trigger_{block}_{layer}_lane",
                f"Layer {layer}: {COMMENTS.get(kind, MESSAGE_COMMENT)}.",
                wires,
                bits,
                cycles,
                from_registers=kind == "node",  # those behind the lanes of the messages
            )
            for layer, (circuit, wires) in circuits.items()
        }
    return modules


def _circuit(circuit: Circuit, fixed: FixedTrigger, block: str, layer: int) -> tuple[Circuit, list[Wire]]:
    if block == "angle":
        step, start = geometry(layer)
        tube, angle = (
            Format(bits=TUBE_BITS, fraction=0, signed=False),
            Format(bits=ANGLE_BITS, fraction=0, rounds=False, saturates=False),
        )
        scale = 2.0**-GEOMETRY_FRACTION
        line = Dense.rounded(
            np.full((1, 1), step * scale),
            np.full(1, start * scale),
            GEOMETRY_FRACTION,
            GEOMETRY_FRACTION,
            angle,
            relu=False,
        )
        return circuit, dense(circuit, [circuit.input(tube)], line, [tube])
    columns, heard = (
        fixed.columns(block),
        fixed.shape.rounds[int(block[-1])] if block.startswith("node") else (),
    )
    features = fixed.shape.message[-1]
    wires = [circuit.input(column) for column in columns[: len(columns) - len(heard) * features]]
    for side in heard:
        lanes = lanes_of(fixed.frames, layer, heading_of(layer, side))
        messages = [[circuit.input(columns[-1]) for _ in range(features)] for _ in range(lanes)]
        wires += [total(circuit, [message[feature] for message in messages]) for feature in range(features)]
    for weights, inputs in fixed.layers(block, layer):
        wires = loadable.layer(circuit, wires, weights, inputs)
    return circuit, wires
