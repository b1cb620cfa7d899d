"""Ideal tracks through TrackML's pixel layers and the VELO. They serve for test vectors and first tries."""

import numpy as np
import pandas as pd

from trackfpga.core.limits import require_simulable
from trackfpga.detectors.shuffling import numbered_at_random
from trackfpga.detectors.trackml import geometry as trackml
from trackfpga.detectors.velo import geometry as velo

TRACKML_PARTICLES, VELO_PARTICLES = 240, 120


def toy_trackml(events: int, seed: int) -> pd.DataFrame:
    """Helices above 2 GeV/c from the beam line, with no matter and no noise."""
    require_simulable(events, TRACKML_PARTICLES * len(trackml.PIXEL_LAYERS))
    rng, count = np.random.default_rng(seed), events * TRACKML_PARTICLES
    pt, charge = 2 + rng.exponential(1, (count, 1)), rng.choice([-1, 1], (count, 1))
    phi, rise = rng.uniform(-np.pi, np.pi, (count, 1)), np.sinh(rng.uniform(-4, 4, (count, 1)))
    z0, (volume_id, layer_id) = rng.normal(0, 55, (count, 1)), np.transpose(trackml.PIXEL_LAYERS)
    barrel = volume_id == trackml.BARREL
    r = np.where(barrel, trackml.NOMINAL, (trackml.NOMINAL - z0) / rise)
    z, (inner, outer) = z0 + r * rise, trackml.DISK_RADII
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


def toy_velo(events: int, seed: int) -> pd.DataFrame:
    """Straight lines both ways from near the beam, through evenly spaced halves of a ring, with noise."""
    require_simulable(events, VELO_PARTICLES * velo.MODULES)
    rng, count = np.random.default_rng(seed), events * VELO_PARTICLES
    slope = np.exp(rng.uniform(-4, -1, (count, 1)) + 2j * np.pi * rng.random((count, 1)))
    flight = 12.5 * np.arange(velo.MODULES) - 287.5 - rng.normal(0, 50, (count, 1))
    place = rng.normal(0, 0.1, (count, 2)) @ [[1], [1j]] + slope * flight
    half = np.where(np.arange(velo.MODULES) % 2, 1, -1)
    seen = (flight * rng.choice([-1, 1], (count, 1)) > 0) & (place.real * half > 0)
    seen &= (abs(place) > 5) & (abs(place) < 40) & (rng.random(seen.shape) > 0.01)
    particle, module = np.nonzero(seen)
    noise = rng.random(len(module)) < 0.05
    place = place[seen] + rng.normal(0, 0.012, (len(module), 2)) @ [1, 1j]
    place *= np.exp(1j * rng.normal(0, 0.5, len(module)) * noise)
    particle_id = np.where(noise, -1, particle % VELO_PARTICLES)
    findable = np.bincount(particle, ~noise)[particle] >= 3
    columns = {"x": place.real, "y": place.imag, "z": 12.5 * module - 287.5, "module": module}
    truth = {"particle_id": particle_id, "kind": 2 * (findable & ~noise), "other_particles": ""}
    hits = pd.DataFrame({"event_id": particle // VELO_PARTICLES} | columns | truth)
    return numbered_at_random(hits, rng, "module")
