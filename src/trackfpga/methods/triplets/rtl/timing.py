"""The cycles of the core with the search, which follow from the hits in each station alone."""

from typing import Any

import numpy as np

from trackfpga.hardware.cycles import timeline
from trackfpga.hardware.rtl.bench import Bench
from trackfpga.hardware.rtl.streams import FieldMap
from trackfpga.methods.triplets.rtl.records import SLOT_BITS
from trackfpga.methods.triplets.rtl.sequencing import DRAIN_TO_MOVE, MOVE_TO_SEARCH
from trackfpga.methods.triplets.rtl.sorter import ROW_BITS
from trackfpga.methods.triplets.rtl.words import Events, round_words, stream_events

DRAIN = 1 << ROW_BITS


def simulated_cycles(bench: Bench, events: Events) -> dict[str, Any]:
    """The latency is the mean of events that each find the core idle.

    For the initiation interval they are sent back to back, twice, and the second time counts.
    """
    count = len(events.counts)
    cycles = stream_events(bench, events.then(events), stall_percent=0).cycles
    # Only the first of a run is timed. The rest gives the bench something to compare, if that has no triplet.
    fruitful = int(events.places(events.index[1])[0][0])
    runs = (events.part(event, event + 1) for event in range(count))
    runs = (own if len(own.logits) else own.then(events.part(fruitful, fruitful + 1)) for own in runs)
    alone = [stream_events(bench, own, stall_percent=0).cycles.iloc[0] for own in runs]
    figures = _figures(
        events.counts, [own.triplets_last - own.hits_first for own in alone], cycles.triplets_last
    )
    figures["timed_events"]["timeline"] = timeline(cycles)
    return figures


def modelled_cycles(fields: FieldMap, search_cycles: int, counts: np.ndarray) -> dict[str, Any]:
    """Return the same by a formula. `search_cycles` lie between a middle hit's command and its word."""
    latencies = [_last_searches(fields, own[None])[0] + search_cycles for own in counts]
    return _figures(counts, latencies, _last_searches(fields, np.vstack([counts, counts])))


def _figures(counts: np.ndarray, latencies: list[int], ends: Any) -> dict[str, Any]:
    events = len(counts)
    return {
        "latency_cycles": round(float(np.mean(latencies))),
        "interval_cycles": round(float(ends[2 * events - 1] - ends[events - 1]) / events, 1),
        "timed_events": {
            "events": events,
            "mean_hits": round(float(counts.sum()) / events),
            "worst_latency_cycles": int(max(latencies)),
        },
    }


def _last_searches(fields: FieldMap, counts: np.ndarray) -> list[int]:
    """Return the cycle in which each event's last middle hit is read. The first word comes in cycle 0."""
    ends = [-2] * (1 << SLOT_BITS)
    ready = moved = 0
    words_in = counts.max(axis=1).clip(1).tolist()
    words_out = round_words(fields, counts).sum(axis=1).tolist()
    for given, answered in zip(words_in, words_out, strict=True):
        begin = max(ready + given * fields.streams[0].fold, moved + 1, ends[-(1 << SLOT_BITS)] + 1)
        ready = begin + DRAIN + 2
        moved = begin + DRAIN + DRAIN_TO_MOVE + min(given, fields.constants["max_station_hits"]) - 1
        ends.append(max(moved + MOVE_TO_SEARCH, ends[-1]) + 1 + answered)
    return ends[1 << SLOT_BITS :]
