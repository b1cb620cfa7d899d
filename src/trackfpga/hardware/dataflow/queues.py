"""Where a pipeline begins anew: after a wait, or where FIFOs merge several.

Like all that remembers, each is written in NumPy and in Verilog, and the two agree in every cycle.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from trackfpga.core.compiling import compiled
from trackfpga.hardware.dataflow.evaluation import Run, Steps
from trackfpga.hardware.dataflow.graph import (
    Node,
    Operand,
    Rows,
    Wire,
    declared,
    registered,
    rows_of,
)
from trackfpga.hardware.dataflow.state import zeroed_memory
from trackfpga.hardware.expressions import joined

MERGE_CYCLES = 2
"""From a row that finds every FIFO empty to its entry in the merged pipeline."""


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
                zeroed_memory(f"{own}_ram", width, depth, "distributed"),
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
