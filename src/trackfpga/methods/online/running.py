"""The fixed-point model of the whole core: the graph's NumPy reading, and the ports around it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from trackfpga.core.compiling import compiled
from trackfpga.hardware.dataflow.evaluation import Run, Steps, evaluate
from trackfpga.hardware.dataflow.graph import Wire
from trackfpga.methods.online.layout import ALL_LAYERS, TICK_BITS, TIME_BITS
from trackfpga.methods.online.rtl.player import Answer
from trackfpga.methods.online.stages.chip import BUS_DATA_BITS
from trackfpga.methods.online.stages.tracker import tracker
from trackfpga.methods.online.traffic import FLUSH_CYCLES, Traffic

BUS_CYCLES, COUNT_CYCLES = 2, 2
"""From the start of a write to the graph, and from a flag to its counter."""
FIFO_BITS = 5
LOSSES = "late_hits", "dropped_seeds", "dropped_candidates", "dropped_tracks"
"""The bits of `tuser`: what has been lost since the track before."""


def _clearing(traffic: Traffic) -> np.ndarray:
    """Return for each cycle whether it follows a reset within `FLUSH_CYCLES`."""
    clear = np.zeros(traffic.cycles, bool)
    for reset in (0, *traffic.resets):
        clear[reset + 1 : reset + 1 + FLUSH_CYCLES] = True
    return clear


def values_of(traffic: Traffic, wanted: Sequence[Wire]) -> tuple[Run, list[Any]]:
    """Return the values of any wires of the graph."""
    inputs, offers = tracker().graph.inputs, traffic.offers
    run = Run({})
    clear = _clearing(traffic)
    changes = np.flatnonzero(np.diff(clear, append=False))
    given: dict[Wire, Any] = {inputs["clear"]: Steps(changes, 1 - clear[changes])}

    def enter(name: str, cycles: np.ndarray, **fields: np.ndarray) -> None:
        run.entries[inputs[f"{name}_valid"].rows] = cycles  # type: ignore[index]
        given.update({inputs[f"{name}_{field}"]: values for field, values in fields.items()})

    cycles, addresses, data = traffic.writes.T
    enter("bus", cycles + BUS_CYCLES, address=addresses.copy(), data=data % 2**BUS_DATA_BITS)
    for layer in ALL_LAYERS:
        own = np.flatnonzero(offers.layer == layer)
        now = (offers.cycle[own] + traffic.epoch) % 2 ** (TIME_BITS - TICK_BITS)
        enter(f"layer{layer + 1}", offers.cycle[own], tube=offers.tube[own], time=offers.time[own], now=now)
    return run, evaluate(tracker().graph, run, given, wanted)


def run_model(traffic: Traffic) -> Answer:
    design = tracker()
    outputs = design.graph.outputs
    run, values = values_of(traffic, list(outputs.values()))
    named = dict(zip(outputs, values, strict=True))

    def raised(name: str) -> np.ndarray:
        return run.cycles(outputs[name])[named[name] > 0]

    clear = _clearing(traffic)
    offered = raised("valid")
    rows = np.flatnonzero(named["valid"])[~clear[offered]]
    offered = offered[~clear[offered]]
    ready = np.ones(traffic.cycles, bool)
    for first, end in traffic.stalls:
        ready[first:end] = False
    is_reset = np.isin(np.arange(traffic.cycles), traffic.resets)
    written, taken = _through_fifo(offered, ready, is_reset, 1 << FIFO_BITS)

    flags = {name: np.concatenate(list(map(raised, own))) for name, own in design.counted.items()}
    flags |= {"tracks": offered[written], "dropped_tracks": offered[~written]}
    counted = {name: np.sort(cycles + COUNT_CYCLES) for name, cycles in flags.items()}
    last_clear = np.flatnonzero(clear)
    # A loss is flagged on the first track that is written after it has been counted.
    since = np.maximum(
        np.append(0, offered[written])[:-1], last_clear[np.searchsorted(last_clear, offered[written]) - 1] + 1
    )
    user = sum(
        (np.searchsorted(counted[name], offered[written]) > np.searchsorted(counted[name], since)) << bit
        for bit, name in enumerate(LOSSES)
    )
    tracks = np.column_stack([*(named[name][rows[written]] for name in design.fields), user])
    out = taken[written] >= 0
    counters = {name: int((cycles > last_clear[-1]).sum()) for name, cycles in counted.items()}
    return Answer(taken[written][out], tracks[out], counters)


@compiled
def _through_fifo(
    offered: np.ndarray, ready: np.ndarray, is_reset: np.ndarray, depth: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return whether each track found room, and the cycle in which it left or -1. The head is a register."""
    written, taken = np.zeros(len(offered), np.bool_), np.full(len(offered), -1)
    waiting = np.empty(len(offered), np.int64)
    row = first = end = 0
    head = -1
    for cycle in range(len(ready)):
        stored = end - first
        if head >= 0 and ready[cycle]:
            taken[head] = cycle
            head = -1
        if head < 0 and stored:
            head = waiting[first]
            first += 1
        if row < len(offered) and offered[row] == cycle:
            if stored < depth:
                written[row] = True
                waiting[end] = row
                end += 1
            row += 1
        if is_reset[cycle]:
            head, first = -1, end
    return written, taken
