"""Writes a graph as Verilog, with the registers and delay lines that its cycles ask for."""

from collections import defaultdict
from textwrap import indent
from typing import NamedTuple

from trackfpga.hardware.dataflow.graph import Graph, Operand, Wire

LONGEST_LINE = 32
"""A LUT holds so many words."""
SHORTEST_LINE, NARROWEST_LINE = 6, 7
"""A shorter or narrower delay is a shift register. A memory is far quicker to map and to simulate.

A lane's delays are short, and it has no modules under it.
"""


class _Lines(NamedTuple):
    """The delay lines in memory that a module has asked for."""

    prefix: str
    lengths: set[int]
    widths: set[int]


def to_verilog(graph: Graph) -> tuple[str, str]:
    """Return the graph's module, whose ports are `clk`, its inputs and its outputs, and the modules under it.

    The name of each of those ends in `_lane`. They start and end at registers, so each can be mapped alone.
    """
    widths: set[int] = set()
    lanes = dict.fromkeys(node.lane for node in graph.live_nodes(list(graph.outputs.values())) if node.lane)
    top, *others = (_module(own, _Lines(own.prefix, set(), widths)) for own in (graph, *lanes))
    return top, "\n".join([*others, *(_line_module(graph.prefix, width) for width in sorted(widths))])


def _module(graph: Graph, memories: _Lines) -> str:
    nodes = graph.live_nodes(list(graph.outputs.values()))
    taps: dict[Wire, set[int]] = defaultdict(set)
    for node in nodes:
        for wire, cycle in node.inputs:
            if wire.rows and cycle is not None:
                taps[wire].add(cycle - wire.cycle)
    body = [line for wire in graph.inputs.values() for line in _delay_line(wire, taps[wire], memories)]
    for node in nodes:
        operands = [
            Operand(_tap(wire, cycle - wire.cycle) if wire.rows and cycle is not None else wire.name, wire)
            for wire, cycle in node.inputs
        ]
        body.append(_tables_first(node.verilog(*operands)))
        body += [line for wire in node.outputs for line in _delay_line(wire, taps[wire], memories)]
    body += [f"assign {name} = {wire.name};" for name, wire in graph.outputs.items()]
    ports = ["input wire clk"]
    ports += [f"input wire [{wire.width - 1}:0] {name}" for name, wire in graph.inputs.items()]
    ports += [f"output wire [{wire.width - 1}:0] {name}" for name, wire in graph.outputs.items()]
    return "\n".join(
        [
            indent(graph.comment, "// ", lambda _: True),
            f"module {graph.name} (",
            indent(",\n".join(ports), "  "),
            ");",
            indent("\n".join([*_pointers(memories.lengths), *body]), "  "),
            "endmodule\n",
        ]
    )


def _line_module(prefix: str, width: int) -> str:
    place = f"[{(LONGEST_LINE - 1).bit_length() - 1}:0]"
    return f"""// A delay line in LUT RAM.
module {prefix}_delay_{width}_lane (
  input wire clk,
  input wire {place} newest, oldest,
  input wire [{width - 1}:0] given,
  output reg [{width - 1}:0] delayed
);
  (* ram_style = "distributed" *) reg [{width - 1}:0] words [0:{LONGEST_LINE - 1}];
  always @(posedge clk) words[newest] <= given;
  always @(posedge clk) delayed <= words[oldest];
endmodule
"""


def _tables_first(text: str) -> str:
    start, found, rest = text.partition("localparam")
    table, _, expression = rest.partition("\n")
    return f"{found}{table}\n{start}{expression}" if found else text


def _tap(wire: Wire, delay: int) -> str:
    return f"{wire.name}_d{delay}" if delay else wire.name


def _delay_line(wire: Wire, taps: set[int], memories: _Lines) -> list[str]:
    """Single bits start at zero, as they may say that a row is valid."""
    lines, reached, width = [], 0, wire.width
    start = " = 0" * (width == 1)
    for tap in sorted(taps):
        while reached < tap:
            cycles = min(tap - reached, LONGEST_LINE + 1 if reached or not wire.steps else 1)
            source, name = _tap(wire, reached), _tap(wire, reached + cycles)
            reached += cycles
            if cycles == 1:
                lines.append(f"reg [{width - 1}:0] {name}{start}; always @(posedge clk) {name} <= {source};")
            elif cycles < SHORTEST_LINE or width < NARROWEST_LINE or not memories.prefix:
                top = width * cycles - 1
                lines += [
                    f"reg [{top}:0] {name}_line{start};",
                    f"wire [{width - 1}:0] {name} = {name}_line[{top} -: {width}];",
                    f"always @(posedge clk) {name}_line <= {{{name}_line[{top - width}:0], {source}}};",
                ]
            else:
                memories.lengths.add(back := (cycles - 1) % LONGEST_LINE)
                memories.widths.add(width)
                module = f"{memories.prefix}_delay_{width}_lane"
                lines += [
                    f"wire [{width - 1}:0] {name};",
                    f"{module} {name}_line (clk, back0, back{back}, {source}, {name});",
                ]
    return lines


def _pointers(lengths: set[int]) -> list[str]:
    """Delay lines are written at `back0`, and read at the place that it had so many cycles before."""
    bits = (LONGEST_LINE - 1).bit_length()
    return [
        f"reg [{bits - 1}:0] back{n} = {-n % LONGEST_LINE}; always @(posedge clk) back{n} <= back{n} + 1;"
        for n in sorted(lengths and lengths | {0})
    ]
