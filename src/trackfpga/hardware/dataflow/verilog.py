"""Writes a graph as Verilog, with the registers and delay lines that its cycles ask for."""

from collections import defaultdict
from textwrap import indent

from trackfpga.hardware.dataflow.graph import Graph, Operand, Wire

LONGEST_LINE = 32
"""A LUT holds so many words."""
SHORTEST_LINE, NARROWEST_LINE = 6, 7
"""A shorter or narrower delay is a shift register. A memory is far quicker to map and to simulate."""


def module_of(graph: Graph) -> str:
    """Return a module whose ports are `clk`, the graph's inputs and its outputs."""
    nodes = graph.live_nodes(list(graph.outputs.values()))
    taps: dict[Wire, set[int]] = defaultdict(set)
    for node in nodes:
        for wire, cycle in node.inputs:
            if wire.rows and cycle is not None:
                taps[wire].add(cycle - wire.cycle)
    lengths: set[int] = set()
    body = [line for wire in graph.inputs.values() for line in _delay_line(wire, taps[wire], lengths)]
    for node in nodes:
        operands = [
            Operand(_tap(wire, cycle - wire.cycle) if wire.rows and cycle is not None else wire.name, wire)
            for wire, cycle in node.inputs
        ]
        body.append(_tables_first(node.verilog(*operands)))
        body += [line for wire in node.outputs for line in _delay_line(wire, taps[wire], lengths)]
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
            indent("\n".join([*_pointers(lengths), *body]), "  "),
            "endmodule\n",
        ]
    )


def lanes_of(graph: Graph) -> list[Graph]:
    """Return the module of each lane that the graph uses, once for each instance."""
    return [node.lane for node in graph.live_nodes(list(graph.outputs.values())) if node.lane]


def _tables_first(text: str) -> str:
    start, found, rest = text.partition("localparam")
    table, _, expression = rest.partition("\n")
    return f"{found}{table}\n{start}{expression}" if found else text


def _tap(wire: Wire, delay: int) -> str:
    return f"{wire.name}_d{delay}" if delay else wire.name


def _delay_line(wire: Wire, taps: set[int], lengths: set[int]) -> list[str]:
    """Single bits start at zero, as they may say that a row is valid. `lengths` gains those of memories."""
    lines, reached, width = [], 0, wire.width
    start = " = 0" * (width == 1)
    for tap in sorted(taps):
        while reached < tap:
            cycles = min(tap - reached, LONGEST_LINE + 1 if reached or not wire.steps else 1)
            source, name = _tap(wire, reached), _tap(wire, reached + cycles)
            reached += cycles
            if cycles == 1:
                lines.append(f"reg [{width - 1}:0] {name}{start}; always @(posedge clk) {name} <= {source};")
            elif cycles < SHORTEST_LINE or width < NARROWEST_LINE:
                top = width * cycles - 1
                lines += [
                    f"reg [{top}:0] {name}_line{start}; wire [{width - 1}:0] {name} = {name}_line[{top} -: {width}];",
                    f"always @(posedge clk) {name}_line <= {{{name}_line[{top - width}:0], {source}}};",
                ]
            else:
                lengths.add(back := (cycles - 1) % LONGEST_LINE)
                lines += [
                    f'(* ram_style = "distributed" *) reg [{width - 1}:0] {name}_line [0:{LONGEST_LINE - 1}];',
                    f"wire [{width - 1}:0] {name}_oldest = {name}_line[back{back}]; reg [{width - 1}:0] {name};",
                    f"always @(posedge clk) begin {name}_line[back0] <= {source}; {name} <= {name}_oldest; end",
                ]
    return lines


def _pointers(lengths: set[int]) -> list[str]:
    """Delay lines are written at `back0`, and read at the place that it had so many cycles before."""
    bits = (LONGEST_LINE - 1).bit_length()
    return [
        f"reg [{bits - 1}:0] back{n} = {-n % LONGEST_LINE}; always @(posedge clk) back{n} <= back{n} + 1;"
        for n in sorted(lengths and lengths | {0})
    ]
