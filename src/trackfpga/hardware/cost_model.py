"""The cost model: an `rtl` core's cycles and LUTs, without running a tool."""

import logging
import math
from collections.abc import Mapping
from typing import Any

import pandas as pd

from trackfpga.core.errors import InputError
from trackfpga.hardware.backends import require_backend
from trackfpga.hardware.core import Core, cores_of, measured_backend
from trackfpga.hardware.figures import FIGURES, joined
from trackfpga.nn.model import Model

MARGIN = 1.15
"""The model is trusted to this factor."""
ESTIMATED = ("latency_cycles", "interval_cycles", "lut")
LUT4_PER_LUT6 = 1.5
"""The model counts AMD's LUTs. Those of an ECP5 have four inputs, and its carry chains take some more."""

log = logging.getLogger(__name__)


def estimate(model: Model, hits: pd.DataFrame | None = None) -> dict[str, Any]:
    """Return the keys of `synth.json` by the cost model: exact cycles, an estimated `lut`, and else null.

    Args:
        model: With a fixed-point model. A transformer gets `bram` alone, in tiles of 36 kbit.
        hits: Events for the trigger, whose initiation interval depends on them and is null without.

    Example:
        >>> narrow = model.with_settings({"hardware.lanes": 1})
        >>> trackfpga.estimate(narrow)["lut"] < trackfpga.estimate(model)["lut"]
        True
    """
    require_backend(model.design, measured_backend(model.design))
    return {"timed_graph": None} | joined([core.estimate(hits) for core in cores_of(model).values()])


def estimated(core: Core, latency: int, interval: float | None, blocks: Mapping[str, int]) -> dict[str, Any]:
    """Return the entry of a core in `synth.json`. `blocks` has the LUTs of each of its parts."""
    if core.hardware.device.family == "ecp5":
        blocks = {name: round(LUT4_PER_LUT6 * luts) for name, luts in blocks.items()}
    return dict.fromkeys(FIGURES) | {
        "part": core.hardware.part,
        "top": f"{core.hardware.interface.prefix}{core.name}_core",
        "sources": [],
        "latency_cycles": latency,
        "interval_cycles": interval,
        "lut": sum(blocks.values()),
        "blocks": {name: {"lut": luts} for name, luts in blocks.items()},
        "evidence": dict.fromkeys(ESTIMATED, "model"),
    }


def refuse_oversized(model: Model) -> None:
    """Spare a synthesis run whose answer is known."""
    hardware = model.design.hardware
    if not hardware.must_fit:
        return
    if not (available := hardware.device.lut):
        log.warning(
            f"The size of {hardware.part} is not known, so nothing checks that the design fits. "
            "Give it in `hardware.totals`."
        )
    elif (luts := estimate(model)["lut"]) > MARGIN * available:
        raise InputError(
            f"The design needs about {luts:,} LUTs by the cost model, and {hardware.part} has "
            f"{available:,}. Lower `hardware.lanes` or the network's size, "
            "or set `hardware.must_fit=false`."
        )


def memory_luts(width: int, depth_bits: int) -> float:
    """Eight LUTs hold 32 words of 14 bits, or 64 words of 7. Deeper memories are banks of those."""
    banks = 1 << max(depth_bits - 6, 0)
    return 8 * math.ceil(width / (14 if depth_bits <= 5 else 7)) * banks + width * multiplexer_luts(banks)


def multiplexer_luts(choices: int) -> float:
    """A LUT chooses among four, and the wider stages are free."""
    return math.ceil(choices / 4) if choices > 1 else 0
