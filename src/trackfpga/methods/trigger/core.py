"""The trigger as a core."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.hardware.core import Core
from trackfpga.hardware.cost_model import estimated
from trackfpga.hardware.cycles import timeline
from trackfpga.hardware.rtl.bench import Bench, Streamed
from trackfpga.hardware.rtl.streams import FieldMap
from trackfpga.methods.trigger.fixed import FixedTrigger
from trackfpga.methods.trigger.graphs import LAST_WORD, read_out
from trackfpga.methods.trigger.rtl import project
from trackfpga.methods.trigger.rtl.design import Trigger
from trackfpga.methods.trigger.rtl.words import NAME, field_map, words_of
from trackfpga.nn.model import Model


class TriggerCore(Core):
    name = NAME

    @property
    def field_map(self) -> FieldMap:
        return field_map(self.model.fixed(FixedTrigger), self.model.threshold(0))

    @classmethod
    def write_rtl(cls, model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
        project.write(model, folder, hits)

    @classmethod
    def stream_vectors(cls, bench: Bench, vectors: Path) -> Streamed:
        return project.run_vectors(bench, vectors)

    def timing(self, bench: Bench, vectors: Path) -> dict[str, Any]:
        """The latency is that of an event that fills every slot.

        The initiation interval is the mean over the test vectors' events, sent back to back with no stalls:
        an event takes as long as its busiest layer has hits.
        """
        frames = self.model.fixed(FixedTrigger).frames
        full = project.crowded_event(frames, 0, frames.slots, 60, np.random.default_rng(0))
        alone = project.run_events(bench, self.model, full, np.array([0]), stall_percent=0).cycles
        cycles = project.run_vectors(bench, vectors, stall_percent=0).cycles[project.CORNERS - 1 :]
        events = cycles[1:]
        latencies = events.labels_last - events.hits_first
        return {
            "latency_cycles": int(alone.labels_last[0] - alone.hits_first[0]),
            "interval_cycles": round(float(cycles.labels_last.diff().mean()), 2),
            "timed_events": {
                "events": len(events),
                "slots": frames.slots,
                "mean_latency_cycles": round(float(latencies.mean()), 1),
                "worst_latency_cycles": int(latencies.max()),
                "timeline": timeline(events),
            },
        }

    def estimate(self, hits: pd.DataFrame | None) -> dict[str, Any]:
        design = Trigger(self.model.fixed(FixedTrigger), self.model.threshold(0), self.hardware)
        interval = None
        if hits is not None:
            words = words_of(read_out(hits, design.frames), np.unique(hits.event_id))
            # An event cannot end until the frame before it has; that frame may have started early.
            waits = np.minimum(words, design.frames.slots) - np.maximum(words - LAST_WORD - 1, 0)
            interval = float(np.maximum(words, np.roll(waits, 1)).mean())
        return estimated(self, design.latency, interval, design.block_luts)
