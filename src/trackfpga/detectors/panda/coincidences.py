"""What a stream tells with no tracks: how far apart in time touching tubes fire, and which tubes are hot."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from trackfpga.detectors.panda import geometry

MOST_HITS = 20_000
UNRELATED_COLUMNS = 9
"""Tubes so far apart coincide mostly by chance."""
LEAST_EXCESS, SIGMAS = 20, 5
HOT_FACTOR, HOT_HITS = 3, 20
"""A hot tube has that many times the hits of a usual layer's busiest one, and so many more."""


class Lag(NamedTuple):
    time: float
    row: int
    """The position of a hit that has it."""
    paired: np.ndarray
    """The positions of hits that have a partner."""
    share: float
    """Of all hits, those that have one by more than chance."""


def hot_tubes(tube_id: np.ndarray) -> np.ndarray:
    counts = np.bincount(tube_id - 1, minlength=len(geometry.tubes()))
    busiest = np.maximum.reduceat(counts, geometry.LAYER.first_tube - 1)
    return np.flatnonzero(counts > HOT_FACTOR * np.median(busiest) + HOT_HITS) + 1


def usual_lag(hits: pd.DataFrame) -> Lag | None:
    """Return the median lag between the two hits of a particle in a double layer, or None if too few show.

    It is the median of the excess over chance, and so holds at any rate and with any noise.
    """
    rows = np.argsort(hits.time.to_numpy(), kind="stable")
    rows = rows[~hits.tube_id.isin(hot_tubes(hits.tube_id.to_numpy())).to_numpy()[rows]][:MOST_HITS]
    tubes = geometry.tubes()
    tube = hits.tube_id.to_numpy()[rows] - 1
    time = hits.time.to_numpy()[rows]
    layer = tubes.layer_id.to_numpy()[tube] - 1
    # Half columns along the double layer. Touching tubes are one apart.
    across = np.floor(2 * tubes.x_at_y0.to_numpy()[tube] / geometry.LAYER.spacing[layer]).astype(np.int64)
    place = layer // 2 * 10_000 + across
    first = np.flatnonzero(layer % 2 == 0)
    second = np.flatnonzero(layer % 2 == 1)
    if not (len(first) and len(second)):
        return None
    # Places and ranks in time make one sorted axis.
    keys = np.sort(place[second] * len(rows) + second + (1 << 40))

    def lags(*shifts: int) -> np.ndarray:
        wanted = place[first] + np.array(shifts)[:, None]
        after = np.searchsorted(keys, wanted * len(rows) + first + (1 << 40))
        found, other = np.divmod(keys[np.clip([after - 1, after], 0, len(keys) - 1)] - (1 << 40), len(rows))
        return np.where(found == wanted, np.abs(time[other] - time[first]), np.inf).min(axis=(0, 1))

    touching = lags(-1, 1)
    chance = np.sort(lags(-2 * UNRELATED_COLUMNS - 1, 2 * UNRELATED_COLUMNS + 1))
    order = np.argsort(touching)[: np.isfinite(touching).sum()]
    counted = 1 + np.arange(len(order))
    expected = np.searchsorted(chance, touching[order], "right")
    excess = counted - expected
    if excess.max(initial=0) < LEAST_EXCESS:
        return None
    peak = excess.argmax()
    if excess[peak] < SIGMAS * np.sqrt(counted[peak] + expected[peak]):
        return None
    median = order[np.argmax(excess >= excess[peak] / 2)]
    paired = rows[first[order[: peak + 1]]]
    return Lag(float(touching[median]), int(rows[first[median]]), paired, 2 * excess[peak] / len(rows))
