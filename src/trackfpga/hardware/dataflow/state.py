"""What a pipeline remembers: memories, settings and histories.

Each is written twice, in NumPy and in Verilog, and the two agree in every cycle. All start from zeros.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from trackfpga.core.compiling import compiled
from trackfpga.hardware.dataflow.evaluation import Run, Steps, Writes
from trackfpga.hardware.dataflow.graph import (
    CYCLE,
    Node,
    Operand,
    Wire,
    declared,
    registered,
    schedule,
)
from trackfpga.hardware.expressions import joined, literal
from trackfpga.nn.formats import range_of

LUT_RAM_STEPS, BLOCK_RAM_SETUP = 5, 4


@dataclass(eq=False)
class Port(Wire):
    """A write port. From the lowest bit: the enable, the address and the data."""

    address_bits: int = 0


class Region(NamedTuple):
    """The part of a port's writes that one memory takes."""

    first: int
    """Its first address: a multiple of the memory's size, plus its bank."""
    data: slice
    """The bits of the data."""
    bank_bits: int = 0
    """Consecutive addresses go to 2^bank_bits memories in turn."""
    ignored: int = 0
    """So many of the highest bits of the address are not compared."""


def write_port(enable: Wire, address: Wire, data: Wire, cycle: int) -> Port:
    """Return a port that writes each row with `enable`, no sooner than `cycle` after it has entered."""
    graph, wires = enable.graph, (enable, address, data)
    cycle = max(cycle, registered(wires))
    ones = (2 << address.width + data.width) - 1
    port = Port(graph, graph.new(0, 0).name, 0, ones, address_bits=address.width)

    def run(run: Run, enabled: np.ndarray, addresses: np.ndarray, values: np.ndarray) -> list[Writes]:
        return [Writes(*(column[enabled > 0] for column in (run.cycles(enable, cycle), addresses, values)))]

    def verilog(*operands: Operand) -> str:
        return declared(port, joined([operand.bits() for operand in operands]))

    graph.nodes.append(Node([port], [(wire, cycle) for wire in wires], run, verilog))
    return port


def _taken(port: Any, region: Region, index_bits: int) -> tuple[int, int, int]:
    """Return the address bits that are compared, what they must be, and the mask of the data."""
    compared = (1 << port.address_bits - region.ignored) - 1 & ~((1 << index_bits) - 1 << region.bank_bits)
    return compared, region.first & compared, (1 << region.data.stop - region.data.start) - 1


def _write_terms(port: Operand, region: Region, index_bits: int) -> tuple[str, str]:
    """Return in Verilog whether a write is for the region, and its data."""
    compared, wanted, _ = _taken(port.wire, region, index_bits)
    n = port.wire.address_bits  # type: ignore[attr-defined]
    chosen = f"{port.bits(0, 1)} && ({port.bits(1, 1 + n)} & {literal(compared, n)}) == {literal(wanted, n)}"
    return chosen, port.bits(1 + n + region.data.start, 1 + n + region.data.stop)


def zeroed_memory(name: str, width: int, depth: int, style: str) -> str:
    """The chip's memories start at zero unasked, and Yosys is slow to read that they should."""
    return (
        f'(* ram_style = "{style}" *) reg [{width - 1}:0] {name} [0:{depth - 1}];\n'
        f"`ifndef SYNTHESIS\ninitial for (integer i = 0; i < {depth}; i = i + 1) {name}[i] = 0;\n`endif"
    )


def read(port: Wire, region: Region, index: Wire, *, block: bool = False) -> Wire:
    """Add a memory with a word for each value of `index`, and return that. `block` asks for block RAM."""
    compared, wanted, mask = _taken(port, region, index.width)
    cycle, steps = schedule(
        [index], BLOCK_RAM_SETUP if block else LUT_RAM_STEPS + 2 * max(index.width - 6, 0)
    )
    word = index.graph.new(0, mask, index.rows, cycle + block, CYCLE if block else steps)

    def run(run: Run, writes: Writes, indices: np.ndarray) -> list[np.ndarray]:
        layout = compared, wanted, region.bank_bits, 1 << index.width
        return [_replay(*writes, *layout, run.cycles(index, cycle), indices) >> region.data.start & mask]

    def verilog(written: Operand, at: Operand) -> str:
        chosen, data = _write_terms(written, region, index.width)
        ram, first = f"{word.name}_ram", 1 + region.bank_bits
        place = written.bits(first, first + index.width)
        lines = [
            zeroed_memory(ram, word.width, 1 << index.width, "block" if block else "distributed"),
            f"always @(posedge clk) if ({chosen}) {ram}[{place}] <= {data};",
        ]
        found = f"{ram}[{at.bits()}]"
        if block:
            return "\n".join(
                [*lines, declared(word, kind="reg"), f"always @(posedge clk) {word.name} <= {found};"]
            )
        return "\n".join([*lines, declared(word, found)])

    index.graph.nodes.append(Node([word], [(port, None), (index, cycle)], run, verilog))
    return word


@compiled
def _replay(
    cycles: np.ndarray,
    addresses: np.ndarray,
    data: np.ndarray,
    compared: int,
    wanted: int,
    bank_bits: int,
    depth: int,
    read_cycles: np.ndarray,
    indices: np.ndarray,
) -> np.ndarray:
    words = np.zeros(depth, np.int64)
    found = np.empty(len(indices), np.int64)
    write = 0
    for row in range(len(indices)):
        while write < len(cycles) and cycles[write] < read_cycles[row]:
            if addresses[write] & compared == wanted:
                words[addresses[write] >> bank_bits & depth - 1] = data[write]
            write += 1
        found[row] = words[indices[row]]
    return found


def setting(port: Wire, address: int, bits: int, *, signed: bool = False) -> Wire:
    """Return a register that `port` writes. An operation sees the value that it has in its own cycle."""
    low, high = range_of(bits, signed=signed)
    value = port.graph.new(low, high)

    def run(_: Run, writes: Writes) -> list[Steps]:
        own = writes.addresses == address
        return [Steps(writes.cycles[own], (writes.data[own] - low & (1 << bits) - 1) + low)]

    def verilog(written: Operand) -> str:
        chosen, data = _write_terms(written, Region(address, slice(0, bits)), 0)
        return f"{declared(value, '0', 'reg')}\nalways @(posedge clk) if ({chosen}) {value.name} <= {data};"

    port.graph.nodes.append(Node([value], [(port, None)], run, verilog))
    return value


def history(
    enable: Wire, fields: Sequence[Wire], depth: int, readers: Sequence[Wire]
) -> list[list[list[Wire]]]:
    """Keep the `fields` of the last rows that had `enable`.

    Return them, by reader, age and field, as each reader's row sees them in that reader's cycle.
    """
    graph = enable.graph
    cycle, _ = schedule([enable, *fields], 2)
    seen = [
        [
            [graph.new(min(f.low, 0), max(f.high, 0), reader.rows, reader.cycle) for f in fields]
            for _ in range(depth)
        ]
        for reader in readers
    ]
    outputs = [wire for own in seen for entry in own for wire in entry]

    def run(run: Run, enabled: np.ndarray, *values: np.ndarray) -> list[np.ndarray]:
        kept = [np.append(np.zeros(depth, np.int64), own[enabled > 0]) for own in values]
        written = run.cycles(enable, cycle)[enabled > 0]
        newest = [np.searchsorted(written, run.cycles(reader)) + depth - 1 for reader in readers]
        return [own[rows - age] for rows in newest for age in range(depth) for own in kept]

    def verilog(enabled: Operand, *operands: Operand) -> str:
        lines, moves = [], []
        newer = [operand.bits(0, wire.width) for operand, wire in zip(operands, seen[0][0], strict=True)]
        for age, entry in enumerate(seen[0]):
            lines += [declared(wire, "0", "reg") for wire in entry]
            moves += [f"  {wire.name} <= {source};" for wire, source in zip(entry, newer, strict=True)]
            newer = [wire.name for wire in entry]
            lines += [
                declared(wire, name) for own in seen[1:] for wire, name in zip(own[age], newer, strict=True)
            ]
        return "\n".join([*lines, f"always @(posedge clk) if ({enabled.bits()}) begin", *moves, "end"])

    graph.nodes.append(Node(outputs, [(wire, cycle) for wire in (enable, *fields)], run, verilog))
    return seen
