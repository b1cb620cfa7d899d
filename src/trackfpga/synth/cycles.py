"""Latency and interval of a core, from simulating its Verilog."""

from pathlib import Path
from typing import Any

from trackfpga.convert.bench import run_graphs
from trackfpga.convert.core import Core
from trackfpga.convert.vectors import random_graphs
from trackfpga.graphs import Capacity

# Enough to fill every buffer, so that the second half shows the rate that can be kept up.
STREAMED_GRAPHS = 200
GRAPHS_IN_TIMELINE = 4


def measure_cycles(program: Path, core: Core, size: Capacity) -> dict[str, Any]:
    """Stream different graphs of one size back to back, with no stalls.

    The latency is the first graph's, from its first word in to its last word out: later ones may also queue.
    """
    graphs = random_graphs(core.fixed, [size] * STREAMED_GRAPHS)
    cycles = run_graphs(program, core.fixed, graphs, core.name, stall_percent=0).cycles
    assert cycles is not None
    done, half = cycles.scores_last.to_numpy(), STREAMED_GRAPHS // 2
    interval = float(done[-1] - done[-1 - half]) / half
    return size._asdict() | {
        "latency_cycles": int(done[0] - cycles.nodes_first[0]),
        "interval_cycles": int(interval) if interval.is_integer() else interval,
        "timeline": cycles.head(GRAPHS_IN_TIMELINE).to_dict("list"),
    }
