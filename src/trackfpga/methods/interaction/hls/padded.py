"""The core of the styles `dataflow` and `pipeline`: hls4ml's layers on a graph padded to the capacity."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from trackfpga.core.errors import InputError
from trackfpga.core.templating import render
from trackfpga.hardware import hls
from trackfpga.hardware.hls.interface import unmet_by_arrays
from trackfpga.hardware.hls.project import WIDEST_PORT, write_core, write_graph
from trackfpga.hardware.rtl.streams import FieldMap
from trackfpga.methods.interaction.hls.operations import OPERATORS
from trackfpga.methods.interaction.program import AGGREGATIONS

if TYPE_CHECKING:
    from trackfpga.methods.interaction.core import GraphCore

HERE = Path(__file__).parent


def write(core: GraphCore, folder: Path) -> None:
    from trackfpga.methods.interaction.hls.network import Layers, model_graph  # hls4ml is slow to import

    calls = Layers(core)
    largest_array = write_graph(model_graph(core, calls), folder / core.name, core)
    values = {
        "forms": sorted({layer["form"] for layer in calls.layers}),
        "depths": sorted({len(chain) for chain in core.fixed.program.chains if chain[0].kind == "dense"}),
        "joins": calls.joins,
        "operators": OPERATORS,
    }
    for name in ("nnet_graph.h", "nnet_mlp.h"):
        (folder / core.name / "firmware/nnet_utils" / name).write_text(render(HERE / f"{name}.j2", **values))
    bench = render(
        HERE / "padded_bench.cpp.j2",
        top=hls.top_name(core),
        fixed=core.fixed,
        capacity=core.capacity,
        has_ids=core.hardware.interface.registers,
    )
    write_core(folder, core, bench, field_map(core), largest_array)


def field_map(core: GraphCore) -> FieldMap:
    """Its ports are arrays, which the bench fills from these words."""
    return core.field_map


def unmet_keys(core: GraphCore) -> dict[str, str]:
    remedy = "Use the back end rtl, or `hardware.hls.style=stream` with no solution"
    return unmet_by_arrays(core.hardware.interface, remedy)


def interval_cycles(core: GraphCore) -> int:
    """Return the trips of the busiest layer's loops. Under `pipeline`, return what the pragma asks for."""
    directives = core.hardware.hls.directives
    if directives.style == "pipeline":
        return directives.reuse_factor
    nodes, edges = (-(-rows // directives.rows_at_once(rows)) for rows in core.capacity)
    cycles = []
    for own in core.fixed.program.operations:
        if own.kind == "sum":
            cycles.append(nodes + core.capacity.edges)
        elif own.kind in AGGREGATIONS:
            cycles.append(sum(core.capacity) + nodes * directives.reuse_factor)
        else:
            cycles.append((nodes if own.rows == "nodes" else edges) * directives.reuse_factor)
    return max(cycles)


def require_size(core: GraphCore) -> None:
    fixed = core.fixed
    nodes, edges = core.capacity
    size = f"at {nodes:,} nodes and {edges:,} edges"
    remedy = "Lower `hardware.max_nodes` and `max_edges`, or set `hardware.hls.style=stream`"
    # The reuse factor does not lower this: it shares multipliers only after the unrolling.
    at_once = core.hardware.hls.directives.rows_at_once
    products = sum(
        at_once(getattr(core.capacity, own.rows)) * fixed.products(own) for own in fixed.program.operations
    )
    if products > (limit := core.hardware.vendor.max_unrolled_products):
        raise InputError(
            f"{core.name} unrolls to {products:,} multiplications {size}, and "
            f"`hardware.vendor.max_unrolled_products` is {limit:,}.\n"
            f"{remedy}, or raise the limit and expect hours."
        )
    ports = {
        "nodes": nodes * fixed.program.node_features * fixed.nodes.bits,
        "edge_index": edges * 2 * nodes.bit_length(),
        "edges": edges * fixed.program.edge_features * fixed.edges.bits,
    }
    if ports[port := max(ports, key=ports.__getitem__)] > WIDEST_PORT:
        raise InputError(
            f"The port `{port}` of {core.name} has {ports[port]:,} bits {size}, "
            f"and the HLS tools take at most {WIDEST_PORT:,}.\n{remedy}."
        )
