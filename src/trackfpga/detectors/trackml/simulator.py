"""Ideal tracks through TrackML's pixel layers. They serve for test vectors and first tries."""

import numpy as np
import pandas as pd

from trackfpga.core.limits import require_simulable
from trackfpga.detectors.shuffling import numbered_at_random
from trackfpga.detectors.trackml import geometry as trackml

TRACKML_PARTICLES = 240


def toy_trackml(events: int, seed: int) -> pd.DataFrame:
    """Helices above 2 GeV/c from the beam line, with no matter and no noise."""
    require_simulable(events, TRACKML_PARTICLES * len(trackml.PIXEL_LAYERS))
    rng = np.random.default_rng(seed)
    count = events * TRACKML_PARTICLES
    pt = 2 + rng.exponential(1, (count, 1))
    charge = rng.choice([-1, 1], (count, 1))
    phi = rng.uniform(-np.pi, np.pi, (count, 1))
    rise = np.sinh(rng.uniform(-4, 4, (count, 1)))
    z0 = rng.normal(0, 55, (count, 1))
    volume_id, layer_id = np.transpose(trackml.PIXEL_LAYERS)
    barrel = volume_id == trackml.BARREL
    r = np.where(barrel, trackml.NOMINAL, (trackml.NOMINAL - z0) / rise)
    z = z0 + r * rise
    inner, outer = trackml.DISK_RADII
    particle, layer = crossed = np.nonzero(
        np.where(barrel, np.abs(z) < trackml.BARREL_HALF_LENGTH, (r > inner) & (r < outer))
    )
    azimuth = (phi - charge * trackml.BEND * r / pt)[crossed] + rng.normal(0, 3e-4, len(layer))
    truth = {"px": pt * np.cos(phi), "py": pt * np.sin(phi), "pz": pt * rise, "q": charge, "pt": pt}
    columns = {
        "event_id": particle // TRACKML_PARTICLES,
        "x": r[crossed] * np.cos(azimuth),
        "y": r[crossed] * np.sin(azimuth),
        "z": z[crossed] + rng.normal(0, 0.05, len(layer)),
        "volume_id": volume_id[layer],
        "layer_id": layer_id[layer],
        "particle_id": particle + 1,
    }
    return numbered_at_random(pd.DataFrame(columns | {k: v[particle, 0] for k, v in truth.items()}), rng)
