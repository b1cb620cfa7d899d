"""The cost model: an `rtl` core's cycles and LUTs, without running a tool."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.config.parts import PARTS
from trackfpga.core.errors import InputError
from trackfpga.hardware.core import Core, cores_of
from trackfpga.hardware.figures import FIGURES, combine, kernel_figures
from trackfpga.methods.interaction.rtl.layout import Layout
from trackfpga.methods.trigger import rtl as trigger
from trackfpga.methods.trigger.fixed import FixedLayered
from trackfpga.methods.trigger.graphs import LAST_WORD, read_out
from trackfpga.methods.trigger.rtl.words import words_of
from trackfpga.methods.triplets.rtl import project as triplets
from trackfpga.nn.model import Model

MARGIN = 1.15
"""The model is trusted to this factor."""
LEAST_LUTS_A_CORE = 400
"""The queues, tables and counters of the smallest core, with no network at all."""
ESTIMATED = ("latency_cycles", "interval_cycles", "lut")


def estimate(model: Model, hits: pd.DataFrame | None = None) -> dict[str, Any]:
    """Return the keys of `synth.json`. The cycles are exact, `lut` is an estimate, and the rest is null.

    The trigger's interval depends on the events, and is null without `hits`. A transformer gets `bram` alone.
    """
    if model.design.method == "transformer":
        return kernel_figures(model)
    own = {"trigger": _estimate_trigger, "triplets": _estimate_triplets}.get(model.design.method)
    cores = [own(model, hits)] if own else list(map(estimate_core, cores_of(model).values()))
    return {"part": model.design.hardware.part, "timed_graph": cores[0].get("timed_graph")} | combine(cores)


def _estimated(name: str, latency: int, interval: float | None, blocks: Mapping[str, int]) -> dict[str, Any]:
    return dict.fromkeys(FIGURES) | {
        "top": f"{name}_core",
        "latency_cycles": latency,
        "interval_cycles": interval,
        "lut": sum(blocks.values()),
        "blocks": {name: {"lut": luts} for name, luts in blocks.items()},
        "evidence": dict.fromkeys(ESTIMATED, "model"),
    }


def _estimate_triplets(model: Model, _: pd.DataFrame | None) -> dict[str, Any]:
    c = triplets.Layout(model)
    control = round(_memory(1 + 10 * c.lanes, c.depth_bits) + 5 * c.depth_bits + 2 * c.lanes)
    return _estimated(
        c.name, c.to_logit + 2, 1, {"network_lane": c.lanes * c.lane.luts, "memory_and_control": control}
    )


def _estimate_trigger(model: Model, hits: pd.DataFrame | None) -> dict[str, Any]:
    design, interval = trigger.Design(model.fixed(FixedLayered), model.threshold(0)), None
    if hits is not None:
        words = words_of(read_out(hits, design.frames), np.unique(hits.event_id))
        # An event cannot end until the frame before it has; that frame may have started early.
        waits = np.minimum(words, design.frames.slots) - np.maximum(words - LAST_WORD - 1, 0)
        interval = float(np.maximum(words, np.roll(waits, 1)).mean())
    return _estimated(design.name, design.latency, interval, design.block_luts)


def estimate_core(core: Core) -> dict[str, Any]:
    c = Layout(core)
    (nodes, edges), lanes = c.words(c.timed_graph), {"nodes": c.node_lanes, "edges": c.lanes}
    blocks = {
        c.lane_name(name).removeprefix(f"{c.name}_"): lanes[step.rows] * c.lane_modules[name].luts
        for name, step in c.fixed.wiring.steps.items()
    }
    # Each phase waits for the last result of the one before, and all of them overlap.
    rounds = sum(edges + own.to_sum + nodes + own.to_updated for own in c.rounds)
    latency = c.to_first_round + rounds + edges + c.to_logit + 1
    figures = _estimated(
        core.name, latency, max(nodes, edges), blocks | {"memory_and_control": _memory_and_control(c)}
    )
    return figures | {"timed_graph": c.timed_graph._asdict()}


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
    depth, pair = c.depth_bits, 2 * c.node_index
    luts = _memory(c.lanes * (2 + c.fixed.logit.bits), depth["score_queue"]) + c.lanes
    for k, (nodes, edges) in enumerate(zip(c.node_tensors, c.edge_tensors, strict=True)):
        luts += _table(c.bits(nodes), c.node_lanes, 2 * c.lanes, c.node_index, depth[f"node_table{k}"])
        if queue := depth.get(f"edge_queue{k}"):
            luts += _memory(c.lanes * (1 + pair + c.bits(edges)), queue) + c.lanes * (1 + pair)
    for k, own in enumerate(c.rounds):
        sums = own.features * own.sum_bits
        prefix = sum(
            (own.signed_bits + level + 1) * sum(lane >> level & 1 for lane in range(c.lanes))
            for level in range(c.prefix_levels)
        )
        luts += _table(sums, c.lanes, c.node_lanes, c.edge_count, depth[f"sum_table{k}"])
        luts += _memory(c.node_lanes * (c.edge_count + c.bits(c.node_tensors[k])), depth[f"node_queue{k}"])
        luts += own.features * prefix + (c.lanes + c.node_lanes) * sums
    return round(luts + len(depth) * 5 * max(depth.values()))  # about five counters for each memory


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
