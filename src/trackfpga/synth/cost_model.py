"""The cost model: an `rtl` core's cycles and LUTs, without running a tool."""

import math
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.convert import trigger
from trackfpga.convert.core import Core, cores_of
from trackfpga.convert.rtl.layout import Layout
from trackfpga.convert.trigger.words import words_of
from trackfpga.errors import InputError
from trackfpga.graphs.frames import LAST_WORD, read_out
from trackfpga.model import Model
from trackfpga.synth.figures import FIGURES, combine
from trackfpga.synth.parts import PARTS

MARGIN = 1.15
"""The model is trusted to this factor."""
LEAST_LUTS_A_CORE = 400
"""The queues, tables and counters of the smallest core, with no network at all."""
ESTIMATED = ("latency_cycles", "interval_cycles", "lut")


def estimate(model: Model, hits: pd.DataFrame | None = None) -> dict[str, Any]:
    """Return the keys of `synth.json`. The cycles are exact, `lut` is an estimate, and the rest is null.

    The trigger's interval depends on the events, and is null without `hits`.
    """
    cores = (
        [_estimate_trigger(model, hits)]
        if model.on_chip
        else list(map(estimate_core, cores_of(model).values()))
    )
    return {"part": model.design.hardware.part, "timed_graph": cores[0].get("timed_graph")} | combine(cores)


def _estimate_trigger(model: Model, hits: pd.DataFrame | None) -> dict[str, Any]:
    design, interval = trigger.Design(model.layered, model.threshold(0)), None
    if hits is not None:
        words = words_of(read_out(hits, design.frames), np.unique(hits.event_id))
        # An event cannot end until the frame before it has; that frame may have started early.
        waits = np.minimum(words, design.frames.slots) - np.maximum(words - LAST_WORD - 1, 0)
        interval = float(np.maximum(words, np.roll(waits, 1)).mean())
    return dict.fromkeys(FIGURES) | {
        "top": f"{design.name}_core",
        "latency_cycles": design.latency,
        "interval_cycles": interval,
        "lut": sum(design.block_luts.values()),
        "blocks": {name: {"lut": luts} for name, luts in design.block_luts.items()},
        "evidence": dict.fromkeys(ESTIMATED, "model"),
    }


def estimate_core(core: Core) -> dict[str, Any]:
    c = Layout(core)
    nodes, edges = c.words(c.timed_graph)
    lanes = {"edge_block": c.lanes, "node_block": c.node_lanes, "output_block": c.lanes}
    blocks = {
        block.replace("block", "lane"): lanes[block] * lane.luts for block, lane in c.lane_modules.items()
    }
    blocks["memory_and_control"] = _memory_and_control(c)
    return dict.fromkeys(FIGURES) | {
        "top": f"{core.name}_core",
        # Each of the four phases waits for the last result of the one before, and all four overlap.
        "latency_cycles": 2 * (nodes + edges) + c.to_sum + c.to_updated + c.to_logit + 1,
        "interval_cycles": max(nodes, edges),
        "lut": sum(blocks.values()),
        "blocks": {name: {"lut": luts} for name, luts in blocks.items()},
        "evidence": dict.fromkeys(ESTIMATED, "model"),
        "timed_graph": c.timed_graph._asdict(),
    }


def refuse_oversized(model: Model) -> None:
    """Spare a synthesis run whose answer is known."""
    hardware = model.design.hardware
    if hardware.must_fit and (luts := estimate(model)["lut"]) > MARGIN * PARTS[hardware.part].lut:
        raise InputError(
            f"The design needs about {luts:,} LUTs by the cost model, and {hardware.part} has "
            f"{PARTS[hardware.part].lut:,}. Lower `hardware.lanes` or the network's size, "
            "or set `hardware.must_fit=false`."
        )


def _memory_and_control(c: Layout) -> int:
    """Follows core.v.j2 part by part."""
    depth, sums, pair = c.depth_bits, c.message_features * c.sum_bits, 2 * c.node_index
    tables = (
        _table(c.node, c.node_lanes, 2 * c.lanes, c.node_index, depth["node_table"])
        + _table(sums, c.lanes, c.node_lanes, c.edge_count, depth["sum_table"])
        + _table(c.updated, c.node_lanes, 2 * c.lanes, c.node_index, depth["updated_table"])
    )
    queues = (
        _memory(c.node_lanes * (c.edge_count + c.node), depth["node_queue"])
        + _memory(c.lanes * (1 + pair + c.message), depth["edge_queue"])
        + _memory(c.lanes * (2 + c.fixed.logit.bits), depth["score_queue"])
    )
    prefix = sum(
        (c.fixed.messages.bits + level + 1) * sum(lane >> level & 1 for lane in range(c.lanes))
        for level in range(c.prefix_levels)
    )
    adders = c.message_features * prefix + (c.lanes + c.node_lanes) * sums
    delays = c.lanes * (2 + pair)
    control = 6 * 5 * max(depth.values())  # about five counters for each of the six memories
    return round(tables + queues + adders + delays + control)


def _memory(width: int, depth_bits: int) -> float:
    """Eight LUTs hold 32 words of 14 bits, or 64 words of 7. Deeper memories are banks of those."""
    banks = 1 << max(depth_bits - 6, 0)
    return 8 * math.ceil(width / (14 if depth_bits <= 5 else 7)) * banks + width * _multiplexer(banks)


def _multiplexer(choices: int) -> float:
    """A LUT chooses among four, and the wider stages are free."""
    return math.ceil(choices / 4) if choices > 1 else 0


def _table(width: int, lanes: int, ports: int, index_bits: int, depth_bits: int) -> float:
    divider = (depth_bits + lanes.bit_length()) * 2 ** max(index_bits - 6, 0) if lanes & lanes - 1 else 0
    return ports * (_memory(lanes * width, depth_bits) + width * _multiplexer(lanes) + divider + depth_bits)
