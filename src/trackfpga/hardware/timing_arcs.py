"""Maps a design so that ABC times every path. Yosys ends its process on an error, so this is a program:

    python timing_arcs.py READ_COMMANDS SYNTH_COMMAND NAME

ABC times only the logic between flip-flops, and cuts each path at a memory, a shift register or a DSP. Here
such cells get timing arcs, boxes with a delay and no area, before the logic is mapped to LUTs.
The counts of the cells end up in NAME.json.
"""

import re
import sys
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from pyosys import libyosys as yosys

ARC = """(* abc9_box, blackbox *)
module timing_arc #(parameter PS = 0, INS = 1, OUTS = 1) (input [INS-1:0] in, output [OUTS-1:0] out);
    specify (in *> out) = PS; endspecify
endmodule
"""
FLIP_FLOP_PS = 303  # its clock-to-output delay, which no path of ABC's includes
_NAMES = map("$timing{}".format, count())


class Timing(NamedTuple):
    """A cell's delays in ps. Each key is a pattern for the names of ports."""

    outputs: str
    clock_to_output: int
    setup: dict[str, int]
    to_output: dict[str, int]


# The worst pins of the 7 series in Yosys's cells_sim.v, where the delays of the LUTs come from too.
TIMINGS = {
    "RAM32M16|RAM64M8": Timing("DO.", 1190, {"WE|ADDRH": 654, "DI.": 461}, {"ADDR[A-G]": 642}),
    "RAMB(18|36)E2": Timing("DOUT.*", 2454, {"ADDR.*|WE.*|EN.*|RST.*": 566, "DIN.*": 737}, {}),
    "SRL16E|SRLC32E": Timing("Q|Q31", 1472, {"D|CE": 173}, {"A.?": 642}),
    # For UltraScale, Yosys uses the multiplier alone, with none of the DSP's registers.
    "DSP48E2": Timing("P", FLIP_FLOP_PS, {}, {"A|B": 2823}),
}


def _ports(cell: Any, pattern: str) -> list[Any]:
    ports = (port for port in cell.connections_ if re.fullmatch(pattern, port.str()[1:]))
    return sorted(ports, key=lambda port: port.str())


def _joined(signals: list[Any]) -> Any:
    joined = yosys.SigSpec()
    for signal in signals:
        joined.append(signal)
    return joined


def _wire(module: Any, bits: int) -> Any:
    return yosys.SigSpec(module.addWire(next(_NAMES), bits))


def _arc(module: Any, ps: int, start: Any, bits: int = 1) -> Any:
    """Return new wires, each of which follows every bit of `start` by `ps`."""
    arc, end = module.addCell(next(_NAMES), "\\timing_arc"), _wire(module, bits)
    for name, value in {"PS": ps, "INS": start.size(), "OUTS": bits}.items():
        arc.setParam(f"\\{name}", yosys.Const(value, 32))
    arc.setPort("\\in", start)
    arc.setPort("\\out", end)
    return end


def _reconnect(cell: Any, ports: list[Any], signal: Any) -> None:
    first = 0
    for port in ports:
        bits = cell.getPort(port).size()
        cell.setPort(port, signal.extract(first, bits))
        first += bits


def add_arcs(module: Any, cell: Any, timing: Timing) -> None:
    def signal_of(pattern: str) -> Any:
        return _joined([cell.getPort(port) for port in _ports(cell, pattern)])

    for pattern, ps in timing.setup.items():
        given = signal_of(pattern)
        _reconnect(cell, _ports(cell, pattern), _arc(module, ps, given, given.size()))
    outputs = signal_of(timing.outputs)
    stored = _wire(module, outputs.size())
    _reconnect(cell, _ports(cell, timing.outputs), stored)
    later = _arc(module, timing.clock_to_output - FLIP_FLOP_PS, stored, outputs.size())
    for pattern, ps in timing.to_output.items():
        if not (given := signal_of(pattern)).is_fully_const():
            later = _arc(module, 0, _joined([later.extract(0, 1), _arc(module, ps, given)]), outputs.size())
    module.connect(outputs, later)


def end_in_flip_flop(module: Any, shift_register: Any) -> None:
    """A shift register's own output is slow, so its last stage becomes the flip-flop beside its LUT."""
    depth = shift_register.getParam("\\DEPTH").as_int()
    last, shifted = module.addCell(next(_NAMES), shift_register), _wire(module, 1)
    for cell, stages, port in ((shift_register, depth - 1, "\\Q"), (last, 1, "\\D")):
        cell.setParam("\\DEPTH", yosys.Const(stages, 32))
        cell.setPort("\\L", yosys.SigSpec(stages - 1, 32))
        cell.setPort(port, shifted)


def main(read: str, synth: str, name: str) -> None:
    design = yosys.Design()

    def cells_of(pattern: str) -> list[tuple[Any, Any]]:
        cells = (cell for module in design.all_selected_modules() for cell in module.selected_cells())
        return [(cell.module, cell) for cell in cells if re.fullmatch(pattern, cell.type.str()[1:])]

    Path(f"{name}_arc.v").write_text(ARC)
    # Yosys itself finds shift registers only after ABC, which would then time flip-flops in their place.
    yosys.run_pass(f"{read}; {synth} -run :map_luts; xilinx_srl -fixed -minlen 3", design)
    for module, cell in cells_of("__XILINX_SHREG_"):
        end_in_flip_flop(module, cell)
    yosys.run_pass(f"techmap -map +/xilinx/cells_map.v; read_verilog -lib -specify {name}_arc.v", design)
    for pattern, timing in TIMINGS.items():
        for module, cell in cells_of(pattern):
            add_arcs(module, cell, timing)
    yosys.run_pass(f"{synth} -nosrl -run map_luts:; tee -q -o {name}.json stat -json", design)


if __name__ == "__main__":
    main(*sys.argv[1:])
