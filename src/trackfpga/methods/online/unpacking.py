"""From the core's words back to tables. The host only looks up which of its hits a track names."""

import numpy as np
import pandas as pd

from trackfpga.detectors.panda.conditions import Setup
from trackfpga.detectors.panda.geometry import LAYER
from trackfpga.methods.online.layout import (
    FINE,
    FRONT_Z,
    TICK_BITS,
    TICK_NS,
    TIME_BITS,
    X_SLOPE,
    Y_SLOPE,
    Y_UNIT,
)
from trackfpga.methods.online.loading import tube_delays
from trackfpga.methods.online.optics import Q_OVER_P_UNIT
from trackfpga.methods.online.stages.maps import HIT_TIME_BITS
from trackfpga.methods.online.traffic import ticks_of

SCORE_UNIT = 1 / 32
UNITS = {"x": FINE, "y": Y_UNIT, "tx": X_SLOPE, "ty": Y_SLOPE, "q_over_p": Q_OVER_P_UNIT, "score": SCORE_UNIT}
"""Of the fields after t0, in their order."""


def unwrapped(t0: np.ndarray, beam_cycles: np.ndarray) -> np.ndarray:
    """Return the last tick before each track's cycle that has its wrapped `t0`."""
    now = beam_cycles << TICK_BITS
    return now - (now - t0) % 2**TIME_BITS


def hit_rows(words: np.ndarray, t0: np.ndarray, hits: pd.DataFrame, setup: Setup) -> np.ndarray:
    """Return the row of `hits` that each track's word for each layer names, or -1. `t0` is in ticks."""
    if hits.empty:
        return np.full(words.shape, -1)
    tube_id = hits.tube_id.to_numpy()
    corrected = ticks_of(hits.time.to_numpy()) - tube_delays(setup)[tube_id - 1] >> 1
    base = corrected.min() - 2**HIT_TIME_BITS
    span = corrected.max() - base + 2**HIT_TIME_BITS
    order = np.argsort(tube_id.astype(np.uint16), kind="stable")
    keys = (tube_id * span + corrected - base)[order]

    tube = words >> HIT_TIME_BITS
    earliest = (t0[:, None] >> 1) - 2 ** (HIT_TIME_BITS - 2)
    time = earliest + (words - earliest) % 2**HIT_TIME_BITS
    wanted = (LAYER.first_tube[: words.shape[1]] + tube - 1) * span + (time - base).clip(0, span - 1)
    place = (np.searchsorted(keys, wanted, "right") - 1).clip(0)
    return np.where((tube > 0) & (keys[place] == wanted), order[place], -1)


def parameters(tracks: np.ndarray, t0: np.ndarray) -> pd.DataFrame:
    """Return the fields of each track in cm, GeV/c and ns."""
    table = pd.DataFrame(tracks[:, 1 : 1 + len(UNITS)] * list(UNITS.values()), columns=list(UNITS))
    table.insert(2, "z", FRONT_Z)
    return table.assign(t0=t0 * TICK_NS)
