"""Efficiency, ghosts, clones and momentum resolution of whole tracks."""

from typing import Any

import numpy as np
import pandas as pd

from trackfpga.core.ratios import ratio
from trackfpga.methods.kalman.finder import Found
from trackfpga.nn.metrics import GHOST_BELOW_PURITY, majorities

MIN_PZ, MIN_LAYERS = 0.5, 24
"""Of a particle that should be found."""
MIN_HITS, MIN_COVERAGE = 12, 0.8
MOMENTUM_BINS = (0.5, 1, 1.5, 2, 3, 5, 7, 10, np.inf)
ANGLE_BINS = (0, 1, 2, 3, 4, 6, 8, 10, 90)
ONE_SIGMA = 0.6827


def track_figures(hits: pd.DataFrame, found: Found) -> dict[str, Any]:
    """Hold the tracks of 12 hits or more against the particles with a mean pz of 0.5 GeV/c in 24 layers.

    A particle is found if 80% of a track's hits are its own, and are 80% of its hits; for `perfect`, all are.
    Both are shares of the particles. A ghost has a lower purity, and a clone is a further pure track of one
    particle; both are shares of the tracks. `momentum_error` is the median relative error of pz, at the
    first hit, of the particles found above 1 GeV/c.
    """
    particles = _wanted_particles(hits)
    tracks = majorities(hits.event_id.to_numpy(), found.track_id, hits.particle_id.to_numpy(), MIN_HITS)
    pure = tracks[tracks.purity >= GHOST_BELOW_PURITY].merge(particles[["event_id", "particle_id"]])
    whole = pure[pure.coverage >= MIN_COVERAGE].merge(found.tracks[["event_id", "track_id", "p", "tx", "ty"]])
    particles = particles.merge(whole, how="left")
    fitted_pz = particles.p / np.sqrt(1 + particles.tx**2 + particles.ty**2)
    particles = particles.assign(found=particles.track_id.notna(), error=fitted_pz / particles.first_pz - 1)
    # A found track without a momentum counts as infinitely wrong.
    errors = particles[particles.found & (particles.first_pz > 1)].error.abs().fillna(np.inf)
    return {
        "particles": len(particles),
        "tracks": len(tracks),
        "efficiency": ratio(len(whole), len(particles)),
        "perfect": ratio(((whole.purity == 1) & (whole.coverage == 1)).sum(), len(particles)),
        "ghost_rate": ratio((tracks.purity < GHOST_BELOW_PURITY).sum(), len(tracks)),
        "clone_rate": ratio(pure.duplicated(["event_id", "particle_id"]).sum(), len(tracks)),
        "momentum_error": float(errors.median()),
        "by_momentum": _binned(particles, "pz", MOMENTUM_BINS),
        "by_angle": _binned(particles, "angle", ANGLE_BINS),
    }


def _wanted_particles(hits: pd.DataFrame) -> pd.DataFrame:
    """The truth has no y, so a particle's `angle` is that of its first hit in the top view, in degrees."""
    hits = hits[hits.particle_id >= 0].sort_values("layer_id", kind="stable")
    hits = hits.assign(angle=np.degrees(np.arctan2(hits.x.abs(), hits.z)))
    particles = hits.groupby(["event_id", "particle_id"], as_index=False).agg(
        pz=("pz", "mean"), first_pz=("pz", "first"), angle=("angle", "first"), layers=("layer_id", "nunique")
    )
    return particles[(particles.pz >= MIN_PZ) & (particles.layers >= MIN_LAYERS)]


def _binned(particles: pd.DataFrame, column: str, edges: tuple[float, ...]) -> list[dict[str, float]]:
    """Return a row for each bin with a particle. The efficiency's bounds are Wilson's, at one sigma."""
    from scipy.stats import binomtest  # slow to import, and tracking needs none of it

    rows = []
    for _, own in particles.groupby(np.digitize(particles[column], edges)):
        bounds = binomtest(int(own.found.sum()), len(own)).proportion_ci(ONE_SIGMA, "wilson")
        rows.append(
            {
                column: float(own[column].mean()),
                "particles": len(own),
                "efficiency": float(own.found.mean()),
                "low": float(bounds.low),
                "high": float(bounds.high),
                "momentum_error": float(own.error.dropna().abs().median()),
            }
        )
    return rows
