"""Events in the manner of REDVID (arXiv:2309.03780). The layers and the sampling are our own."""

import numpy as np
import pandas as pd

from trackfpga.config import Redvid
from trackfpga.core.limits import require_simulable
from trackfpga.detectors.shuffling import numbered_at_random

PITCHES = (0.85, 2.55)
"""Range of abs(b) of a helix, as in the few REDVID rows that are published."""


def simulate_redvid(settings: Redvid, events: int, seed: int) -> pd.DataFrame:
    """Return `event_id, hit_id, x, y, z, particle_id`, and for helices their three coefficients."""
    require_simulable(events, sum(settings.tracks) / 2 * len(settings.disks + settings.barrels))
    rng = np.random.default_rng(seed)
    counts = rng.integers(settings.tracks[0], settings.tracks[1] + 1, events)
    tracks = pd.DataFrame({"event_id": np.repeat(np.arange(events), counts)})
    tracks["particle_id"] = tracks.groupby("event_id").cumcount()
    length = max(settings.disks)
    slope = rng.uniform(0, settings.radius / length, len(tracks))
    side = rng.choice([-1, 1], len(tracks))
    depths = np.hstack(
        [np.tile(settings.disks, (len(tracks), 1)), np.divide.outer(settings.barrels, slope).T]
    )
    track, layer = np.nonzero(depths <= length)
    depth = depths[track, layer]
    if settings.shape == "linear":
        azimuth = rng.uniform(0, 2 * np.pi, len(tracks))[track]
    else:
        pitch = rng.uniform(*PITCHES, len(tracks))
        turn = rng.choice([-1.0, 1.0], len(tracks))
        tracks = tracks.assign(radial_coeff=slope * pitch, pitch_coeff=side * pitch, azimuthal_coeff=turn)
        azimuth = (turn / pitch)[track] * depth
    exact = np.array([slope[track] * np.cos(azimuth), slope[track] * np.sin(azimuth), side[track]]) * depth
    x, y, z = exact + rng.normal(0, settings.smearing, exact.shape)
    hits = numbered_at_random(tracks.take(track).assign(x=x, y=y, z=z), rng)
    return hits[["event_id", "hit_id", "x", "y", "z", *tracks.columns[1:]]]
