"""All that remembers: memories, settings, histories, waits, and the FIFOs where pipelines merge.

Each is written twice, in NumPy and in Verilog, and the two agree in every cycle. All start from zeros.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from trackfpga.core.compiling import compiled
from trackfpga.hardware.dataflow.evaluation import Run, Steps, Writes
from trackfpga.hardware.dataflow.graph import (
    CYCLE,
    Node,
    Operand,
    Rows,
    Wire,
    declared,
    registered,
    rows_of,
    schedule,
)
from trackfpga.hardware.expressions import joined, literal
from trackfpga.nn.formats import range_of

LUT_RAM_STEPS, BLOCK_RAM_SETUP = 5, 4
MERGE_CYCLES = 2
"""From a row that finds every FIFO empty to its entry in the merged pipeline."""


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


def _zeroed_memory(name: str, width: int, depth: int, style: str) -> str:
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
            _zeroed_memory(ram, word.width, 1 << index.width, "block" if block else "distributed"),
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


def _new_rows(name: str, alike: Sequence[Sequence[Wire]]) -> tuple[Rows, list[Wire]]:
    """Return a pipeline whose fields hold those of each of `alike`."""
    graph, rows = alike[0][0].graph, Rows(name)
    rows.valid = graph.new(0, 1, rows)
    ends = [(min(w.low for w in same), max(w.high for w in same)) for same in zip(*alike, strict=True)]
    return rows, [graph.new(low, high, rows) for low, high in ends]


def _word(operands: Sequence[Operand], fields: Sequence[Wire]) -> str:
    return joined([operand.bits(0, own.width) for operand, own in zip(operands, fields, strict=True)])


def _unpacked(word: str, fields: Sequence[Wire]) -> list[str]:
    ends = accumulate(own.width for own in fields)
    return [
        declared(own, f"{word}[{end - 1}:{end - own.width}]") for own, end in zip(fields, ends, strict=True)
    ]


def wait(enable: Wire, fields: Sequence[Wire], cycles: Wire, name: str) -> tuple[list[Wire], int]:
    """Start a pipeline with the rows that have `enable`, after as many cycles as the setting `cycles` says.

    Return its fields, and what to add to the setting for the whole time from entry to entry. A setting of 0
    is the longest wait.
    """
    start, depth = registered([enable, *fields]), 1 << cycles.width
    rows, outputs = _new_rows(name, [fields])

    def run(run: Run, steps: Steps, enabled: np.ndarray, *values: np.ndarray) -> list[np.ndarray]:
        passing = np.flatnonzero(enabled)
        written = run.cycles(enable, start)[passing]
        borders = np.concatenate([[-1], steps.cycles, [1 << 62]]) + 2  # the address is a register
        taken, entries = [], []
        for first, end, value in zip(borders, borders[1:], np.append(0, steps.values), strict=False):
            delay = (value - 1) % depth + 1
            own = slice(*np.searchsorted(written, [first - delay, end - delay]))
            taken.append(passing[own])
            entries.append(written[own] + delay + 1)
        run.entries[rows] = np.concatenate(entries)
        chosen = np.concatenate(taken)
        return [np.ones_like(chosen), *(own[chosen] for own in values)]

    def verilog(setting: Operand, *operands: Operand) -> str:
        own, record = rows.valid.name, [rows.valid, *outputs]
        width, n = sum(wire.width for wire in record), cycles.width
        return "\n".join(
            [
                _zeroed_memory(f"{own}_ram", width, depth, "distributed"),
                f"reg [{n - 1}:0] {own}_to = 0, {own}_next = 1, {own}_from = 0;",
                f"reg [{width - 1}:0] {own}_word = 0;",
                "always @(posedge clk) begin",
                f"  {own}_next <= {own}_next + 1;",
                f"  {own}_to <= {own}_next;",
                f"  {own}_from <= {own}_next - {setting.bits()};",
                f"  {own}_ram[{own}_to] <= {_word(operands, record)};",
                f"  {own}_word <= {own}_ram[{own}_from];",
                "end",
                *_unpacked(f"{own}_word", record),
            ]
        )

    inputs = [(cycles, None), *((wire, start) for wire in (enable, *fields))]
    enable.graph.nodes.append(Node([rows.valid, *outputs], inputs, run, verilog))
    return outputs, start + 1


class Merged(NamedTuple):
    fields: list[Wire]
    dropped: list[Wire]
    """For each source, a flag on its rows that found no room."""
    cycles: list[int]
    """For each source, the least time from a row's entry there to its entry here."""


def merge(sources: Sequence[tuple[Wire, Sequence[Wire]]], depth: int, clear: Wire, name: str) -> Merged:
    """Start a pipeline with the rows of several, each given as a flag for those to take, and its fields.

    Each source has a FIFO of `depth`, a power of two. In a cycle, the first that has a row passes it on.
    A cycle in which the setting `clear` is high empties them all.
    """
    graph = clear.graph
    starts = [registered([enable, *fields]) for enable, fields in sources]
    rows, outputs = _new_rows(name, [fields for _, fields in sources])
    dropped = [
        graph.new(0, 1, rows_of([own]), start + 1) for (own, _), start in zip(sources, starts, strict=True)
    ]
    size = 1 + len(outputs)

    def run(run: Run, cleared: Steps, *values: Any) -> list[np.ndarray]:
        flags = values[::size]
        offered = [
            run.cycles(own, start)[f > 0] for (own, _), start, f in zip(sources, starts, flags, strict=True)
        ]
        offsets = np.cumsum([0, *map(len, offered)])
        clears = np.concatenate(
            [np.empty(0, np.int64)]
            + [
                np.arange(a, b) + 1
                for a, b, high in zip(cleared.cycles, cleared.cycles[1:], cleared.values, strict=False)
                if high
            ]
        )
        order, run.entries[rows], lost = _arbitrate(np.concatenate(offered), offsets, depth, clears)
        fields = [
            np.concatenate(
                [np.broadcast_to(own, f.shape)[f > 0] for own, f in zip(values[n::size], flags, strict=True)]
            )[order]
            for n in range(1, size)
        ]
        losses = [np.zeros_like(f) for f in flags]
        for loss, f, own in zip(losses, flags, np.split(lost, offsets[1:-1]), strict=True):
            loss[f > 0] = own
        return [np.ones_like(order), *fields, *losses]

    def verilog(cleared: Operand, *operands: Operand) -> str:
        own, n = rows.valid.name, (depth - 1).bit_length()
        width = sum(wire.width for wire in outputs)
        lines, heads = [], []
        earlier = "1'b0"
        for number, loss in enumerate(dropped):
            offer, *fields = operands[number * size : (number + 1) * size]
            fifo = f"{own}_fifo{number}"
            lines += [
                f'(* ram_style = "distributed" *) reg [{width - 1}:0] {fifo} [0:{depth - 1}];',
                f"reg [{n - 1}:0] {fifo}_to = 0, {fifo}_from = 0;",
                f"reg [{depth - 1}:0] {fifo}_filled = 0;  // a one for each row",
                f"wire {fifo}_push = {offer.bits()} && !{fifo}_filled[{depth - 1}];",
                f"wire {fifo}_pop = {fifo}_filled[0] && !({earlier});",
                declared(loss, "0", "reg"),
                "always @(posedge clk) begin",
                f"  if ({fifo}_push) {fifo}[{fifo}_to] <= {_word(fields, outputs)};",
                f"  if ({fifo}_push) {fifo}_to <= {fifo}_to + 1;",
                f"  if ({fifo}_pop) {fifo}_from <= {fifo}_from + 1;",
                f"  if ({fifo}_push != {fifo}_pop)",
                f"    {fifo}_filled <= {fifo}_pop ? {fifo}_filled >> 1 : ~(~{fifo}_filled << 1);",
                f"  if ({cleared.bits()}) {{{fifo}_to, {fifo}_from, {fifo}_filled}} <= 0;",
                f"  {loss.name} <= {offer.bits()} && !{fifo}_push;",
                "end",
            ]
            heads.append((f"{fifo}_filled[0]", f"{fifo}[{fifo}_from]"))
            earlier += f" || {fifo}_filled[0]"
        head = "".join(f"{filled} ? {word} : " for filled, word in heads[:-1]) + heads[-1][1]
        return "\n".join(
            [
                *lines,
                declared(rows.valid, "0", "reg"),
                f"reg [{width - 1}:0] {own}_word;",
                f"always @(posedge clk) {own} <= {earlier};",
                f"always @(posedge clk) {own}_word <= {head};",
                *_unpacked(f"{own}_word", outputs),
            ]
        )

    inputs = [
        (wire, start) for (own, fields), start in zip(sources, starts, strict=True) for wire in (own, *fields)
    ]
    graph.nodes.append(Node([rows.valid, *outputs, *dropped], [(clear, None), *inputs], run, verilog))
    return Merged(outputs, dropped, [start + MERGE_CYCLES for start in starts])


@compiled
def _arbitrate(
    offered: np.ndarray, offsets: np.ndarray, depth: int, clears: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows that pass, in order, their cycles of entry, and a flag on those that found no room."""
    sources = len(offsets) - 1
    following = offsets[:-1].copy()
    fifos = np.zeros((sources, depth), np.int64)
    oldest, filled = np.zeros(sources, np.int64), np.zeros(sources, np.int64)
    order, entries, lost = np.empty_like(offered), np.empty_like(offered), np.zeros_like(offered)
    passed = clear = cycle = 0
    while True:
        if not filled.any():
            cycle = never = 1 << 62
            for source in range(sources):
                if following[source] < offsets[source + 1]:
                    cycle = min(cycle, offered[following[source]])
            if cycle == never:
                return order[:passed], entries[:passed], lost
        granted = False
        for source in range(sources):
            had = filled[source]
            if had and not granted:
                granted = True
                order[passed], entries[passed] = fifos[source, oldest[source]], cycle + 1
                passed += 1
                oldest[source] = (oldest[source] + 1) % depth
                filled[source] -= 1
            row = following[source]
            if row < offsets[source + 1] and offered[row] == cycle:
                following[source] += 1
                lost[row] = had == depth
                if had < depth:
                    fifos[source, (oldest[source] + filled[source]) % depth] = row
                    filled[source] += 1
        while clear < len(clears) and clears[clear] < cycle:
            clear += 1
        if clear < len(clears) and clears[clear] == cycle:
            filled[:] = 0
        cycle += 1
