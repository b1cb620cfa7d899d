"""Figures of tracks in the pixel detector, which serve whether or not the input has strips."""

from typing import Any

import numpy as np
import pandas as pd

from trackfpga.core.keys import PARTICLE, TRACK
from trackfpga.core.ratios import ratio
from trackfpga.detectors.trackml.geometry import sensor_kind
from trackfpga.methods.majority import FEWEST_HITS

FAST_PT = 0.9
"""GeV/c."""
BINS = {
    "pt": (0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.9, 1.5, 3, 30),
    "eta": tuple(np.arange(-4, 4.1, 0.5).tolist()),
}


def pixel_figures(hits: pd.DataFrame, track_id: np.ndarray) -> dict[str, Any]:
    """Only pixel hits count, and only particles and tracks with three of them. Noise has the particle_id -1.

    A particle is found by a track that shares over half of its own hits, and of the particle's, with it.
    A fake has no particle with over half of its hits. A clone has one, but too little of it to find it.
    Without the particles' momenta, `fast_efficiency` is NaN and the `profiles` are empty.
    """
    pixels = hits.assign(track_id=track_id)[sensor_kind(hits.volume_id.to_numpy()) == 0]
    owned = pixels[pixels.particle_id >= 0].reindex(columns=[*PARTICLE, "pt", "pz"])
    particles = owned.groupby(PARTICLE).agg(hits=("pt", "size"), pt=("pt", "first"), pz=("pz", "first"))
    shares = (
        pixels[pixels.track_id >= 0].groupby([*TRACK, "particle_id"]).size().rename("shared").reset_index()
    )
    shares = shares.assign(size=shares.groupby(TRACK).shared.transform("sum")).query(f"size >= {FEWEST_HITS}")
    tracks = shares.groupby(TRACK).ngroups
    majorities = shares.query("2 * shared > size and particle_id >= 0").join(particles.hits, on=PARTICLE)
    matches = majorities.query("2 * shared > hits")
    sought = particles[particles.hits >= FEWEST_HITS]
    sought = sought.assign(
        found=sought.index.isin(pd.MultiIndex.from_frame(matches[PARTICLE])),
        eta=np.arcsinh(sought.pz / sought.pt),
    )
    fast = sought[sought.pt > FAST_PT]
    return {
        "tracks": {
            "particles": len(sought),
            "fast_particles": len(fast),
            "tracks": tracks,
            "efficiency": ratio(sought.found.sum(), len(sought)),
            "fast_efficiency": ratio(fast.found.sum(), len(fast)),
            "fake_rate": ratio(tracks - len(majorities), tracks),
            "clone_rate": ratio(len(majorities) - len(matches), tracks),
        },
        "profiles": {
            name: {
                "bins": list(bins),
                "particles": np.histogram(sought[name].dropna(), bins)[0].tolist(),
                "found": np.histogram(sought[name][sought.found].dropna(), bins)[0].tolist(),
            }
            for name, bins in BINS.items()
        },
    }
