"""Builds the stream bench round a mapped netlist, whose cells become the tables of `cells.h`."""

import json
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

from trackfpga.core.errors import InputError
from trackfpga.core.templating import render
from trackfpga.hardware.building import cached_program, compile_cpp
from trackfpga.hardware.nextpnr.mapping import Module
from trackfpga.hardware.rtl.bench import Bench
from trackfpga.hardware.rtl.simulation import bench_files
from trackfpga.hardware.rtl.streams import FieldMap

TOP = "netlist"
LOW, HIGH = 0, 1
GATE_INPUTS = 5
WRITE_MODES = ("NORMAL", "WRITETHROUGH", "READBEFOREWRITE")


class Gate(NamedTuple):
    output: int
    inputs: tuple[int, ...]
    table: int


def build(module: Module, field_map: FieldMap) -> Bench:
    """Return the bench that checks a core's Verilog, with its mapped `module` in place of that."""
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as folder:
        (model := Path(folder, f"V{TOP}.h")).write_text(_Tables(module).header())
        files = {model.name: model, "cells.h": Path(__file__).with_name("cells.h")}
        files |= bench_files(field_map, TOP, Path(folder))
        flags = ["-std=c++17", "-O2", "-DVERILATOR_BENCH", "bench.cpp"]
        return Bench(cached_program("netlist", files, lambda work: compile_cpp(work, flags)), field_map)


class _Cell:
    def __init__(self, content: dict[str, Any], spare: int) -> None:
        self.parameters = {name: value.strip() for name, value in content["parameters"].items()}
        self.connections = {port: _nets(bits) for port, bits in content["connections"].items()}
        self.spare = spare

    def number(self, parameter: str) -> int:
        return int(self.parameters.get(parameter, "0").replace("x", "0"), 2)

    def reads(self, *ports: str) -> list[int]:
        return [net for port in ports for net in self.connections.get(port) or [LOW]]

    def drives(self, *ports: str) -> list[int]:
        return [net for port in ports for net in self.connections.get(port) or [self.spare]]


class _Tables:
    def __init__(self, module: Module) -> None:
        self.ports = module["ports"]
        wires = [bits for cell in module["cells"].values() for bits in cell["connections"].values()]
        wires += [port["bits"] for port in self.ports.values()]
        self.spare = 1 + max(net for bits in wires for net in _nets(bits))
        self.nets = self.spare + 1
        self.high = [HIGH]
        self.logic: list[tuple[Gate, Sequence[int], Sequence[int]]] = []
        """Each gate, with the nets that it reads and those that it drives."""
        self.flip_flops: list[Gate] = []
        self.lut_rams: list[tuple[list[int], list[int]]] = []
        self.multipliers: list[list[int]] = []
        self.block_rams: list[list[Any]] = []
        adders = {
            "LUT4": self._lut,
            "CCU2C": self._carry,
            "TRELLIS_FF": self._flip_flop,
            "TRELLIS_DPR16X4": self._lut_ram,
            "MULT18X18D": self._multiplier,
            "DP16KD": self._block_ram,
        }
        for cell in module["cells"].values():
            adders[cell["type"]](_Cell(cell, self.spare))

    def header(self) -> str:
        drivers = {net: place for place, (_, _, driven) in enumerate(self.logic) for net in driven}
        needs = {
            place: [drivers[net] for net in read if net in drivers]
            for place, (_, read, _) in enumerate(self.logic)
        }
        order = list(TopologicalSorter(needs).static_order())
        moved = {place: new for new, place in enumerate(order)}
        tables: dict[str, tuple[str, Sequence[Any]]] = {
            "gates": ("Gate", [self.logic[place][0] for place in order]),
            "flip_flops": ("Gate", self.flip_flops),
            "lut_rams": ("LutRam", [[*nets, *map(moved.get, gates)] for nets, gates in self.lut_rams]),
            "multipliers": ("Multiplier", self.multipliers),
            "block_rams": ("BlockRam", self.block_rams),
        }
        return render(
            Path(__file__).with_name("model.h.j2"),
            top=TOP,
            ports=self.ports,
            port_nets={name: _braced(_nets(port["bits"])) for name, port in self.ports.items()},
            nets=self.nets,
            high=_braced(self.high),
            tables={name: (kind, rows and _braced(rows)) for name, (kind, rows) in tables.items()},
        )

    def _gate(self, output: int, inputs: Sequence[int], table: int) -> int:
        self.logic.append((Gate(output, _padded(inputs, GATE_INPUTS, LOW), table), inputs, [output]))
        return len(self.logic) - 1

    def _lut(self, cell: _Cell) -> None:
        self._gate(cell.drives("Z")[0], cell.reads(*"ABCD"), cell.number("INIT"))

    def _carry(self, cell: _Cell) -> None:
        between = self.nets
        self.nets += 1
        carries = [*cell.reads("CIN"), between, *cell.drives("COUT")]
        for half in (0, 1):
            inputs = [*cell.reads(*(f"{port}{half}" for port in "ABCD")), carries[half]]
            injects = cell.parameters[f"INJECT1_{half}"] == "YES"
            total, carry = _carry_tables(cell.number(f"INIT{half}"), injects)
            self._gate(cell.drives(f"S{half}")[0], inputs, total)
            self._gate(carries[half + 1], inputs, carry)

    def _flip_flop(self, cell: _Cell) -> None:
        settings = cell.parameters
        if settings.get("SRMODE") == "ASYNC" or settings["CLKMUX"] != "CLK":
            raise InputError("A netlist is simulated only if all its registers change on the rising edge.")
        (output,) = cell.drives("Q")
        sets = settings["REGSET"] == "SET"
        table = _flip_flop_table(settings["CEMUX"], settings["LSRMUX"] == "INV", sets)
        self.flip_flops.append(Gate(output, (*cell.reads("DI", "CE", "LSR"), output, LOW), table))
        self.high += [output] * sets

    def _lut_ram(self, cell: _Cell) -> None:
        words = cell.number("INITVAL")
        gates = [
            self._gate(
                output, cell.reads("RAD"), sum((words >> 4 * row + bit & 1) << row for row in range(16))
            )
            for bit, output in enumerate(cell.drives("DO"))
        ]
        self.lut_rams.append((cell.reads("WRE", "WAD", "DI"), gates))

    def _multiplier(self, cell: _Cell) -> None:
        operands = cell.reads("SIGNEDA", "SIGNEDB", *_bus("A", 18), *_bus("B", 18))
        product = cell.drives(*_bus("P", 36))
        self.logic.append((Gate(LOW, (LOW,) * GATE_INPUTS, len(self.multipliers)), operands, product))
        self.multipliers.append(operands + product)

    def _block_ram(self, cell: _Cell) -> None:
        """At 36 bits, port A only writes and port B only reads, and each takes the data pins of both."""
        ports = []
        for side in "AB":
            width = cell.number(f"DATA_WIDTH_{side}")
            sides = "AB" if width == 36 else side
            written = cell.reads(*(pin for own in sides for pin in _bus(f"DI{own}", 18)))
            found = cell.drives(*(pin for own in sides for pin in _bus(f"DO{own}", 18)))
            mode = WRITE_MODES.index(cell.parameters.get(f"WRITEMODE_{side}", "NORMAL"))
            control = cell.reads(f"CE{side}", f"WE{side}", f"RST{side}", *_bus(f"AD{side}", 14))
            ports.append([width, mode, *control, *_padded(written, 36, LOW), *_padded(found, 36, self.spare)])
        # Each parameter has sixteen words of 18 bits, 20 bits apart.
        rows = (cell.number(f"INITVAL_{row:02X}") for row in range(64))
        words = (row >> 20 * word & (1 << 18) - 1 for row in rows for word in range(16))
        self.block_rams.append([ports, "".join(f"{word:018b}"[::-1] for word in words)])


@cache
def _carry_tables(lut: int, injects: bool) -> tuple[int, int]:
    """Return the sum and the carry of half a CCU2C, whose inputs are A, B, C, D and the carry in."""

    def total(a: int, b: int, c: int, d: int, carry: int) -> int:
        return (lut >> (a | b << 1 | c << 2 | d << 3) & 1) ^ (carry and not injects)

    def carry_out(a: int, b: int, c: int, d: int, carry: int) -> int:
        propagates = total(a, b, c, d, 0)
        return carry if propagates else not injects and lut >> (a | b << 1) & 1

    return _table(total), _table(carry_out)


@cache
def _flip_flop_table(enabling: str, inverts_reset: bool, sets: bool) -> int:
    def stored(given: int, enable: int, reset: int, held: int, _: int) -> int:
        enabled = {"CE": enable, "INV": not enable, "1": True, "0": False}[enabling]
        return sets if reset != inverts_reset else given if enabled else held

    return _table(stored)


def _table(function: Callable[..., int]) -> int:
    rows = range(1 << GATE_INPUTS)
    return sum(function(*(row >> bit & 1 for bit in range(GATE_INPUTS))) << row for row in rows)


def _nets(bits: Sequence[int | str]) -> list[int]:
    """Yosys numbers nets from 2, and writes constants as text."""
    return [bit if isinstance(bit, int) else int(bit == "1") for bit in bits]


def _bus(name: str, bits: int) -> list[str]:
    return [f"{name}{bit}" for bit in range(bits)]


def _padded(nets: Sequence[int], length: int, filler: int) -> tuple[int, ...]:
    return (*nets, *[filler] * (length - len(nets)))


def _braced(rows: Sequence[Any]) -> str:
    return json.dumps(rows).translate(str.maketrans("[]", "{}"))
