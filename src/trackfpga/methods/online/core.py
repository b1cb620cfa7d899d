"""The online tracker as a core, with its own back end: its bench keeps time, and drives the registers."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trackfpga.hardware.backends import Backend
from trackfpga.hardware.core import Core
from trackfpga.hardware.cost_model import estimated
from trackfpga.hardware.yosys import map_by_module
from trackfpga.methods.online.registers import NAME
from trackfpga.methods.online.rtl import project, vectors
from trackfpga.methods.online.stages.tracker import tracker

LUTS = 220_000
"""About; the Verilog is the same for every model."""


class OnlineCore(Core):
    name = NAME

    def simulated(self, folder: Path) -> dict[str, Any]:
        """The latency runs from a track's last hit in to the track out. Each layer takes a hit a cycle."""
        latencies = vectors.latencies(folder)
        timed = {
            "mhz": vectors.RATE,
            "tracks": len(latencies),
            "median_latency_cycles": float(np.median(latencies)),
        }
        latency = int(np.quantile(latencies, 0.99, method="higher"))
        return {"latency_cycles": latency, "interval_cycles": 1, "timed_stream": timed}

    def mapped(self, folder: Path, family: str) -> dict[str, Any]:
        return map_by_module(folder, NAME, family, dsp=True)

    def estimate(self, hits: pd.DataFrame | None) -> dict[str, Any]:
        return estimated(self, tracker().cycles, 1, {NAME: LUTS})


RTL = Backend(
    write=lambda model, folder, _: project.write(model, folder),
    check=lambda folder, *_: vectors.check(folder),
    checked_by="rtl-simulation",
    hardware_keys=("interface", "part", "clock_ns", "vendor.implement"),
)
