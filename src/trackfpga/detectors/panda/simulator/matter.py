"""What material does to every charged particle: scattering, energy loss, and delta rays."""

import numpy as np

from trackfpga.detectors.panda.planes import AIR_PER_CM, IONISATION_LOSS, SCATTERING
from trackfpga.detectors.panda.simulator.particles import Particles, random_across
from trackfpga.detectors.panda.species import ELECTRON, MASS

RUTHERFORD = 2.54e-3
"""A radiation length of air or Mylar yields RUTHERFORD / T electrons with more kinetic energy than T GeV."""


def traverse(particles: Particles, thickness: np.ndarray, rng: np.random.Generator) -> Particles:
    """Scatter and slow the particles in `thickness` radiation lengths each. One that stops stays, at rest."""
    thickness = thickness * (particles.charge != 0)
    mass = particles.mass
    inverse_speed = particles.energy / particles.momentum
    kick = SCATTERING * np.sqrt(thickness) * inverse_speed
    deflected = particles.vector + kick * rng.standard_normal((3, len(particles)))
    energy_left = np.maximum(particles.energy - IONISATION_LOSS * thickness * inverse_speed**2, mass)
    return particles.moving(deflected * np.sqrt((energy_left**2 - mass**2) / (deflected**2).sum(axis=0)))


def knock_out_electrons(
    crossings: Particles, planes: np.recarray, skin: float, softest: float, rng: np.random.Generator
) -> Particles:
    """Return the delta rays that are made at the crossings.

    `skin` is the first plane's material. An electron below `softest` GeV is part of its parent's own hit.
    """
    thickness = planes.thickness + np.append(skin, AIR_PER_CM * np.diff(planes.z))
    # An electron must have the energy to leave the material that made it.
    min_kinetic = np.maximum(softest, IONISATION_LOSS * thickness)
    chance = RUTHERFORD * thickness / min_kinetic
    parents = crossings[rng.random(len(crossings)) < chance[crossings.plane]]

    mass = MASS[ELECTRON]
    max_kinetic = 2 * mass * parents.momentum**2 / (parents.mass**2 + 2 * mass * parents.energy + mass**2)
    kinetic = min_kinetic[parents.plane] / (1 - rng.random(len(parents)))
    momentum = np.sqrt(kinetic * (kinetic + 2 * mass))
    cosine = np.minimum(kinetic * (parents.energy + mass) / (momentum * parents.momentum), 1)
    along = parents.vector / parents.momentum
    direction = cosine * along + np.sqrt(1 - cosine**2) * random_across(along, rng)
    return parents.daughters(ELECTRON, 1, momentum * direction)[kinetic < max_kinetic]
