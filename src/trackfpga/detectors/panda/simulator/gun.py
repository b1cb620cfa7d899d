"""Muons from the target, carried to the end of the solenoid."""

import numpy as np

from trackfpga.config import Simulation
from trackfpga.detectors.panda.field import KICK_PER_TESLA_CM, SOLENOID_END
from trackfpga.detectors.panda.simulator.matter import traverse
from trackfpga.detectors.panda.simulator.particles import Particles
from trackfpga.detectors.panda.species import MASS, MUON

UPSTREAM_THICKNESS, UPSTREAM_LOG_SPREAD = 0.9, 1.2
"""PandaRoot's beam pipe and detectors inside the solenoid, as one slab, in radiation lengths. It is
log-normal, since few muons meet the thick parts."""
UPSTREAM_SKIN = 0.15
"""Radiation lengths of that slab from which electrons get out."""
SOFTEST_ELECTRON = 1e-3
"""GeV. PandaRoot follows none below it."""


def fire_muons(
    settings: Simulation, event_ids: np.ndarray, solenoid: float, rng: np.random.Generator
) -> Particles:
    """Return the muons of these events at the first plane. Momentum and both angles are uniform."""
    event_id = np.repeat(event_ids, settings.particles)
    particle_id = np.tile(np.arange(settings.particles), len(event_ids))
    count = len(event_id)
    # The odd muon of an event takes each charge in turn.
    charge = np.where(2 * particle_id + event_id % 2 < settings.particles, -1, 1)
    momentum = rng.uniform(*settings.momentum, count)
    polar_angle = np.radians(rng.uniform(*settings.polar_angle, count))
    azimuth = rng.uniform(0, 2 * np.pi, count)
    pt = momentum * np.sin(polar_angle)
    pz = momentum * np.cos(polar_angle)

    # The fringe field takes back all motion around the axis, so a muon from the axis leaves radially.
    kick_per_cm = KICK_PER_TESLA_CM * solenoid * charge
    half_turn = kick_per_cm * SOLENOID_END / pz / 2
    outwards = np.array([np.cos(azimuth - half_turn), np.sin(azimuth - half_turn)])
    x, y = outwards * 2 * pt / kick_per_cm * np.sin(half_turn)
    px, py = outwards * pt * np.cos(half_turn)
    pz = np.hypot(pz, pt * np.sin(half_turn))
    mass = np.full(count, MASS[MUON])
    first_plane = np.zeros(count, int)
    at_start = event_id, particle_id, -MUON * charge, charge, mass, first_plane
    muons = Particles(*at_start, x, y, px, py, pz, np.zeros(count)).after(SOLENOID_END / np.cos(polar_angle))
    thickness = UPSTREAM_THICKNESS * rng.lognormal(0, UPSTREAM_LOG_SPREAD, count)
    if settings.fewest_particles is not None:
        wanted = rng.integers(settings.fewest_particles, settings.particles, len(event_ids), endpoint=True)
        turns = rng.random((len(event_ids), settings.particles)).argsort(axis=1)
        fired = np.flatnonzero(turns < wanted[:, None])
        muons, thickness = muons[fired], thickness[fired]
    muons = traverse(muons, thickness, rng)
    return muons[muons.momentum > 0]
