"""The electrons that muons knock out of the material: delta rays."""

from dataclasses import replace

import numpy as np

from trackfpga.detectors.panda.planes import AIR_PER_CM, PLANES
from trackfpga.detectors.panda.simulator import apparatus
from trackfpga.detectors.panda.simulator.matter import IONISATION_LOSS
from trackfpga.detectors.panda.simulator.particles import ELECTRON_MASS, MUON_MASS, Particles

MIN_ENERGY = 1e-3
"""GeV. A softer electron counts as part of the muon's own hit."""
RUTHERFORD = 7.7e-5 * apparatus.GRAMS_PER_RADIATION_LENGTH
"""A radiation length yields RUTHERFORD / T electrons with more kinetic energy than T GeV."""
UPSTREAM_SKIN = 0.15
"""Radiation lengths of the upstream material from which electrons get out."""


def knock_out_electrons(muons: Particles, first_id: int, rng: np.random.Generator) -> Particles:
    """Return the electrons made at the muons' crossings, numbered from `first_id` in each event."""
    air = AIR_PER_CM * np.diff(PLANES.z)
    thickness = PLANES.thickness + np.append(UPSTREAM_SKIN, air)
    # An electron must have the energy to leave the material that made it.
    min_kinetic = np.maximum(MIN_ENERGY, IONISATION_LOSS * thickness)
    chance = RUTHERFORD * thickness / min_kinetic
    parents = muons[np.flatnonzero(rng.random(len(muons)) < chance[muons.plane])]
    parents = parents[np.argsort(parents.event_id, kind="stable")]

    parent_momentum = parents.momentum
    parent_energy = np.hypot(parent_momentum, MUON_MASS)
    max_kinetic = 2 * ELECTRON_MASS * parent_momentum**2 / (MUON_MASS**2 + 2 * ELECTRON_MASS * parent_energy)
    kinetic = min_kinetic[parents.plane] / (1 - rng.random(len(parents)))
    momentum = np.sqrt(kinetic * (kinetic + 2 * ELECTRON_MASS))
    cosine = np.minimum(kinetic * (parent_energy + ELECTRON_MASS) / (momentum * parent_momentum), 1)

    along = np.array([parents.px, parents.py, parents.pz]) / parent_momentum
    across = np.cross(along, rng.standard_normal(along.shape), axis=0)
    across /= np.linalg.norm(across, axis=0)
    px, py, pz = momentum * (cosine * along + np.sqrt(1 - cosine**2) * across)
    electrons = replace(
        parents,
        particle_id=first_id + np.arange(len(parents)) - np.searchsorted(parents.event_id, parents.event_id),
        charge=np.full(len(parents), -1),
        px=px,
        py=py,
        pz=pz,
    )
    return electrons[kinetic < max_kinetic]
