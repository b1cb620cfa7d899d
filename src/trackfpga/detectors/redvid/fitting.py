"""Fits REDVID's helices, whose radius and azimuth both grow in step with the depth |z|."""

import numpy as np
import pandas as pd

from trackfpga.core.fitting import HitsByTrack

TRIAL_TURN = 0.2
"""Radians at the deepest hit, between the twists that are tried."""


@np.errstate(divide="ignore", invalid="ignore")
def fit_spirals(hits: pd.DataFrame, most_twist: float) -> pd.DataFrame:
    """Return each track's `side`, its `slope` r / |z| and its `twist`, the azimuth for each unit of depth."""
    tracks = HitsByTrack(hits, hits[["x", "y", "z"]].to_numpy())
    x, y, z = tracks.points
    across, depth = x + 1j * y, np.abs(z)

    def unwound(twist: np.ndarray) -> np.ndarray:
        return across * np.exp(-1j * twist * depth)

    # A hit gives the twist only up to whole turns, so the best of many trials is the start.
    trials = np.arange(-most_twist, most_twist, TRIAL_TURN / depth.max(initial=1))
    twist = trials[np.argmax([tracks.mean(unwound(trial).real) for trial in trials], axis=0)]
    weight = np.abs(across) ** 2 * depth
    twist += tracks.mean(weight * np.angle(unwound(twist[tracks.of_hit]))) / tracks.mean(weight * depth)
    radii = unwound(twist[tracks.of_hit])
    slope = tracks.mean(radii.real * depth) / tracks.mean(depth**2)
    residual = np.sqrt(tracks.mean(np.abs(radii - slope[tracks.of_hit] * depth) ** 2))
    return tracks.table(side=np.sign(tracks.mean(z)), slope=slope, twist=twist, residual=residual)
