"""Easier samples, made with the truth. They are data to train and measure on; no model makes them."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from trackfpga.config import Data
from trackfpga.core.errors import InputError

SMALL_EVENTS_OF_ONE = 1000
LEAST_HITS = 4


def select_by_truth(
    chunks: Iterable[pd.DataFrame], data: Data, seed: int, source: str
) -> Iterator[pd.DataFrame]:
    """Apply `truth_min_pt` and `small_events` to chunks of whole events from `source`."""
    if not (data.truth_min_pt or data.small_events):
        yield from chunks
        return
    left = 0
    for hits in chunks:
        if "pt" not in hits or "particle_id" not in hits:
            raise InputError(
                f"{source}: the hits have no true pT, "
                "which `data.truth_min_pt` and `data.small_events` need. "
                "Put TrackML's truth and particles files beside them, or add the columns particle_id and pt."
            )
        hits = hits[hits.pt > (data.truth_min_pt or 0)]
        if data.small_events and len(hits):
            hits = pd.concat(_dealt(own, *data.small_events, seed) for _, own in hits.groupby("event_id"))
        left += len(hits)
        yield hits.sort_values(["event_id", "hit_id"], ignore_index=True)
    if not left:
        raise InputError(f"{source}: no hit is left. Lower `data.truth_min_pt` or `data.small_events`.")


def _dealt(hits: pd.DataFrame, fewest: int, most: int, seed: int) -> pd.DataFrame:
    """No particle is in two small events. Those that are too few for a last one are left out."""
    event = int(hits.event_id.iloc[0])
    rng = np.random.default_rng([seed, abs(event)])
    counts = hits.particle_id.value_counts().sort_index()
    particles = rng.permutation(counts.index[counts >= LEAST_HITS])
    ends = rng.integers(fewest, most + 1, SMALL_EVENTS_OF_ONE).cumsum()
    particles = particles[: ends[ends <= len(particles)].max(initial=0)]
    small = pd.Series(np.searchsorted(ends, np.arange(len(particles)), "right"), particles)
    kept = hits[hits.particle_id.isin(particles)]
    return kept.assign(event_id=event * SMALL_EVENTS_OF_ONE + small[kept.particle_id].to_numpy())
