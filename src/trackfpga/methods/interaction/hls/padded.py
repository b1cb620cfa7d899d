"""Writes an hls4ml project for each core."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from trackfpga.core.templating import render
from trackfpga.hardware.hls.project import write_bench, write_graph

if TYPE_CHECKING:
    from trackfpga.methods.interaction.core import GraphCore

HERE = Path(__file__).parent


def write(cores: Sequence[GraphCore], folder: Path) -> None:
    from trackfpga.methods.interaction.hls.network import Layers, model_graph  # hls4ml is slow to import

    for core in cores:
        calls = Layers(core)
        write_graph(model_graph(core, calls), folder / core.name)
        depths = sorted({len(chain) for chain in core.fixed.program.chains if chain[0].kind == "dense"})
        (folder / core.name / "firmware/nnet_utils/nnet_mlp.h").write_text(
            render(HERE / "nnet_mlp.h.j2", depths=depths, joins=calls.joins)
        )
        bench = render(HERE / "bench.cpp.j2", name=core.name, fixed=core.fixed, capacity=core.capacity)
        write_bench(folder, core, bench)


def unrolled_products(core: GraphCore) -> int:
    """Return how many multiplications the HLS tool must schedule, once it has unrolled the loops.

    The reuse factor does not lower this: it shares multipliers only after the unrolling.
    """
    at_once = core.hardware.hls.directives.rows_at_once
    return sum(
        at_once(getattr(core.capacity, own.rows)) * core.fixed.products(own)
        for own in core.fixed.program.operations
    )
