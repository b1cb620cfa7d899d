"""Writes the project of one streaming core, in the layout that hls4ml links to."""

from __future__ import annotations

import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from trackfpga.core.errors import InputError
from trackfpga.core.templating import render
from trackfpga.hardware import hls
from trackfpga.hardware.bundle.packer import SO_FAR
from trackfpga.hardware.hls.interface import CONSTANT_WEIGHTS
from trackfpga.hardware.hls.project import WIDEST_WORD, write_core, write_link_files
from trackfpga.hardware.hls.types import accumulator
from trackfpga.hardware.rtl.project import write_files
from trackfpga.hardware.rtl.streams import Field, FieldMap, Stream
from trackfpga.methods.interaction.fixed import FixedProgram
from trackfpga.methods.interaction.hls.operations import OPERATORS, settings_of
from trackfpga.methods.interaction.hls.streaming.stages import PIPELINE_ALLOWANCE, Chain, Member, Stage
from trackfpga.methods.interaction.program import AGGREGATIONS, Column, Operation
from trackfpga.methods.interaction.rtl.layout import Layout
from trackfpga.nn.formats import Format

if TYPE_CHECKING:
    from trackfpga.methods.interaction.core import GraphCore

HERE = Path(__file__).parent


class Register(NamedTuple):
    """An argument of the top function that lies on AXI4-Lite."""

    name: str
    address: int
    meaning: str
    writable: bool = False

    @property
    def type(self) -> str:
        return "threshold_t" if self.writable else "reading_t"

    @property
    def argument(self) -> str:
        return f"{self.type} {'' if self.writable else '&'}{self.name}"


REGISTERS = (
    Register("model_id", 0x10, "a checksum of the fixed-point model"),
    Register("threshold", 0x18, "least logit that passes, signed", writable=True),
    Register("events_out", 0x20, "events that have been answered"),
    Register("overflows", 0x28, "those of them with the overflow flag"),
)
"""The tools keep the first four words, and the one after each argument, for their handshakes."""


class Place(NamedTuple):
    """Some bits of a member of `ap_axiu`."""

    signal: str
    first: int
    bits: int


def places_of(stream: Stream) -> dict[str, Place]:
    """Return where each part of a word lies. The overflow flag has no signal in HLS, and joins `tuser`."""
    parts = {part: bits for part, bits in stream.parts.items() if part != "zeros"}
    if stream.dma:
        starts = {part: ("data", span.start) for part, span in stream.spans.items()}
    else:
        starts = {part: (part, 0) for part in parts}
        starts |= {"records": ("data", 0), "overflow": ("user", stream.user_bits)}
    starts["last"] = "last", 0
    return {part: Place(*starts[part], bits) for part, bits in parts.items()}


class Port(NamedTuple):
    stream: Stream
    fields: list[tuple[Member, Field, int]]
    """With the first bit of each in its record."""

    @property
    def name(self) -> str:
        return self.stream.name

    @property
    def places(self) -> dict[str, Place]:
        return places_of(self.stream)

    @property
    def widths(self) -> dict[str, int]:
        """Vivado HLS takes no signal without bits."""
        widths = {"data": self.stream.payload["tdata"], "user": 1, "id": 1}
        for signal, first, bits in self.places.values():
            if signal in widths:
                widths[signal] = max(widths[signal], first + bits)
        return widths


def field_map(core: GraphCore) -> FieldMap:
    """Its words are those of the Verilog core."""
    return core.field_map.outside(core.hardware.interface)


def unmet_keys(core: GraphCore) -> dict[str, str]:
    return {"weights": CONSTANT_WEIGHTS}


def ports_of(core: GraphCore, chain: Chain) -> list[Port]:
    *inputs, output = field_map(core).streams
    ports = []
    for stream, tensor in zip(inputs, ("nodes", "edges"), strict=True):
        features = core.fixed.program.width(tensor)
        members = [chain.member(Column(tensor, place)) for place in range(features)]
        members += [chain.index(field.name) for field in stream.fields[features:]]
        ports.append(Port(stream, list(zip(members, stream.fields, stream.first_bits, strict=True))))
    return [*ports, Port(output, [])]


def write(core: GraphCore, folder: Path) -> None:
    chain = Chain(layout := Layout(core))
    fixed = core.fixed
    top = hls.top_name(core)
    ports = ports_of(core, chain)
    registers = REGISTERS if core.hardware.interface.registers else ()
    streams = [f"hls::stream<{port.name}_t> &{port.name}" for port in ports]

    def results(stage: Stage) -> dict[Member, str]:
        return {
            chain.member(Column(own.name, place)): f"{own.identifier}_out[{place}]"
            for own in stage.operations
            for place in range(own.width)
        }

    values = {
        "top": top,
        "fixed": fixed,
        "layout": layout,
        "chain": chain,
        "ports": ports,
        "registers": registers,
        "arguments": streams + [own.argument for own in registers],
        "constants": core.field_map.constants,
        "widest_port": max(port.widths["data"] for port in ports),
        "operations": {
            own.name: _settings(fixed, own, layout.capacity.edges) for own in fixed.program.operations
        },
        "operators": OPERATORS,
        "results": results,
        "so_far": SO_FAR,
        "reuse_factor": core.hardware.hls.reuse_factor,
        "tag_depth": len(chain.stages) + PIPELINE_ALLOWANCE,  # a process holds at most one graph
    }
    templates = {f"firmware/{name}": name for name in ("rows.h", "weights.h", "stages.h")}
    templates |= {f"firmware/{top}.h": "top.h", f"firmware/{top}.cpp": "top.cpp"}
    templates |= {"host.h": "host.h", f"{top}_bridge.cpp": "bridge.cpp"}
    project = folder / core.name
    write_files(project, {path: render(HERE / f"{name}.j2", **values) for path, name in templates.items()})
    _copy_libraries(project / "firmware")
    write_core(folder, core, render(HERE / "bench.cpp.j2", **values), field_map(core))
    write_link_files(project, _hls4ml_config(core))


def _settings(fixed: FixedProgram, own: Operation, most_edges: int) -> dict[str, Any]:
    """Add `a_t` and `b_t`, the types of the operands."""
    operands = {f"{name}_t": fixed.common(operand) for name, operand in zip("ab", own.operands, strict=False)}
    if own.kind != "dense":
        settings = settings_of(fixed, own, most_edges)
        if own.kind in AGGREGATIONS:
            degree = Format(bits=most_edges.bit_length() + 1, fraction=0, rounds=False, saturates=False)
            operands = {"a_t": settings["types"]["total_t"], "b_t": degree}
        return settings | {"types": operands | settings["types"]}
    layer = fixed.layers[own.name]
    weights, biases, _ = layer.exact_sum([operands["a_t"]] * own.inputs)
    constants = {"n_in": own.inputs, "weight_bits": Format.holding(weights, 0).bits}
    return {
        "constants": constants | {"relu": layer.relu, "is_signed": layer.output.signed},
        "types": operands | {"accum_t": accumulator(layer, fixed.columns(own.operands[0]))},
        "weights": weights.tolist(),
        "biases": biases.tolist(),
    }


def _copy_libraries(firmware: Path) -> None:
    spec = find_spec("hls4ml")  # it is slow to import, and only its copy of the vendor's types is needed
    assert spec and spec.origin
    shutil.copytree(
        Path(spec.origin).parent / "templates/vivado/ap_types", firmware / "ap_types", dirs_exist_ok=True
    )
    shutil.copyfile(HERE / "ap_axi_sdata.h", firmware / "ap_types/ap_axi_sdata.h")
    (firmware / "nnet_utils").mkdir(exist_ok=True)
    for header in (HERE / "nnet_graph_stream.h", HERE.parent / "nnet_row.h"):
        shutil.copyfile(header, firmware / "nnet_utils" / header.name)


def _hls4ml_config(core: GraphCore) -> dict[str, Any]:
    """`predict` takes the arrays of the padded core."""
    nodes, edges = core.capacity
    program = core.fixed.program
    inputs = {"nodes": [nodes, program.node_features], "edge_index": [edges, 2]}
    if program.edge_features:
        inputs["edges"] = [edges, program.edge_features]
    model = {"Precision": core.fixed.logit.ap_type, "ReuseFactor": core.hardware.hls.reuse_factor}
    return {
        "ProjectName": hls.top_name(core),
        "Part": core.hardware.part,
        "ClockPeriod": hls.clock_ns(core.hardware),
        "IOType": "io_stream",
        "HLSConfig": {"Model": model},
        "InputShapes": inputs,
        "OutputShapes": {"logits": [edges, 1]},
    }


def interval_cycles(core: GraphCore) -> int:
    return Chain(Layout(core)).interval_cycles(core.hardware.hls.reuse_factor)


def latency_cycles(core: GraphCore) -> int:
    return Chain(Layout(core)).latency_cycles(core.hardware.hls.reuse_factor)


def require_size(core: GraphCore) -> None:
    chain = Chain(Layout(core))
    widths = {port.name: port.widths["data"] for port in ports_of(core, chain)}
    widths |= {channel.name: sum(member.bits for member in channel.members) + 1 for channel in chain.channels}
    name = max(widths, key=widths.__getitem__)
    if widths[name] > WIDEST_WORD:
        raise InputError(
            f"A word of {name} in {core.name} has {widths[name]:,} bits, and Vitis HLS takes at most "
            f"{WIDEST_WORD:,}. Use fewer lanes, a narrower network, or the back end rtl."
        )
