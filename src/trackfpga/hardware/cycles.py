"""Latency and interval of a core, from simulating its Verilog."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.core.graphs import Capacity
from trackfpga.hardware.bench import run_bench, run_graphs, run_rows
from trackfpga.hardware.core import Core
from trackfpga.methods.interaction.vectors import extreme_rows, random_graphs
from trackfpga.methods.trigger.fixed import FixedLayered
from trackfpga.methods.trigger.rtl.project import CORNERS, crowded_event, run_events
from trackfpga.methods.triplets.fixed import FixedTrackNN
from trackfpga.nn.model import Model

# Enough to fill every buffer, so that the second half shows the rate that can be kept up.
STREAMED_GRAPHS = 200
GRAPHS_IN_TIMELINE = 4


def time_core(core: Core, program: Path) -> dict[str, Any]:
    timed, full = (measure_cycles(program, core, size) for size in (core.timed_graph, core.capacity))
    headline = {key: timed[key] for key in ("latency_cycles", "interval_cycles")}
    return headline | {"timed_graph": timed, "at_capacity": full}


def time_trigger(model: Model, vectors: Path, program: Path) -> dict[str, Any]:
    """The latency is that of an event that fills every slot. The interval is the mean over the test vectors'
    events, sent back to back with no stalls: an event takes as long as its busiest layer has hits.
    """
    frames = model.fixed(FixedLayered).frames
    full = crowded_event(frames, 0, frames.slots, 60, np.random.default_rng(0))
    alone = run_events(program, model, full, np.array([0]), stall_percent=0).cycles
    cycles = run_bench(program, vectors, str(vectors), stall_percent=0).cycles[CORNERS - 1 :]
    events, latencies = cycles[1:], (cycles.labels_last - cycles.hits_first)[1:]
    return {
        "latency_cycles": int(alone.labels_last[0] - alone.hits_first[0]),
        "interval_cycles": round(float(cycles.labels_last.diff().mean()), 2),
        "timed_events": {
            "events": len(events),
            "slots": frames.slots,
            "mean_latency_cycles": round(float(latencies.mean()), 1),
            "worst_latency_cycles": int(latencies.max()),
            "timeline": events.head(GRAPHS_IN_TIMELINE).to_dict("list"),
        },
    }


def time_triplets(model: Model, program: Path) -> dict[str, Any]:
    """The interval is that between words, each with a triplet for every lane."""
    fixed, lanes = model.fixed(FixedTrackNN), model.design.hardware.lanes
    cycles = run_rows(
        program, fixed, extreme_rows(fixed, lanes * STREAMED_GRAPHS), "rtl", stall_percent=0
    ).cycles
    return {
        "latency_cycles": int(cycles.scores_last[0] - cycles.triplets_first[0]),
        "interval_cycles": _interval(cycles),
        "timed_words": {"lanes": lanes, "timeline": cycles.head(GRAPHS_IN_TIMELINE).to_dict("list")},
    }


def _interval(cycles: pd.DataFrame) -> float:
    interval = float(cycles.scores_last.diff().tail(STREAMED_GRAPHS // 2).mean())
    return int(interval) if interval.is_integer() else interval


def measure_cycles(program: Path, core: Core, size: Capacity) -> dict[str, Any]:
    """Stream different graphs of one size back to back, with no stalls.

    The latency is the first graph's, from its first word in to its last word out: later ones may also queue.
    """
    graphs = random_graphs(core.fixed, [size] * STREAMED_GRAPHS)
    cycles = run_graphs(program, core.fixed, graphs, core.name, stall_percent=0).cycles
    return size._asdict() | {
        "latency_cycles": int(cycles.scores_last[0] - cycles.nodes_first[0]),
        "interval_cycles": _interval(cycles),
        "timeline": cycles.head(GRAPHS_IN_TIMELINE).to_dict("list"),
    }
