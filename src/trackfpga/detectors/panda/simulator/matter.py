"""What material does to a charged particle."""

from dataclasses import replace

import numpy as np

from trackfpga.detectors.panda.planes import SCATTERING
from trackfpga.detectors.panda.simulator.apparatus import GRAMS_PER_RADIATION_LENGTH
from trackfpga.detectors.panda.simulator.particles import Particles

IONISATION_LOSS = 1.8e-3 * GRAMS_PER_RADIATION_LENGTH
"""GeV a radiation length, for a fast particle."""


def traverse(particles: Particles, mass: float, thickness: np.ndarray, rng: np.random.Generator) -> Particles:
    """Scatter and slow the particles in `thickness` radiation lengths each. Those that stop are dropped."""
    momentum = particles.momentum
    energy = np.hypot(momentum, mass)
    kick = SCATTERING * np.sqrt(thickness) * energy / momentum
    deflected = rng.standard_normal((3, len(particles))) * kick + (particles.px, particles.py, particles.pz)
    energy_left = np.maximum(energy - IONISATION_LOSS * thickness, mass)
    px, py, pz = deflected * np.sqrt((energy_left**2 - mass**2) / (deflected**2).sum(axis=0))
    return replace(particles, px=px, py=py, pz=pz)[np.flatnonzero(energy_left > mass)]
