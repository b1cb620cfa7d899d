"""Ideal tracks through the VELO. They serve for test vectors and first tries."""

import numpy as np
import pandas as pd

from trackfpga.core.limits import require_simulable
from trackfpga.detectors.shuffling import numbered_at_random
from trackfpga.detectors.velo import geometry as velo

VELO_PARTICLES = 120


def toy_velo(events: int, seed: int) -> pd.DataFrame:
    """Straight lines both ways from near the beam, through evenly spaced halves of a ring, with noise."""
    require_simulable(events, VELO_PARTICLES * velo.MODULES)
    rng = np.random.default_rng(seed)
    count = events * VELO_PARTICLES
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
