"""Muons from the target, carried to the end of the solenoid."""

import numpy as np

from trackfpga.config import Simulation
from trackfpga.simulate import apparatus
from trackfpga.simulate.matter import traverse
from trackfpga.simulate.particles import MUON_MASS, Particles


def fire_muons(settings: Simulation, event_ids: range, rng: np.random.Generator) -> Particles:
    """Return the muons of these events at the first plane. Momentum and both angles are uniform."""
    event_id = np.repeat(event_ids, settings.particles)
    particle_id = np.tile(np.arange(settings.particles), len(event_ids))
    count = len(event_id)
    # The odd muon of an event takes each charge in turn.
    charge = np.where(2 * particle_id + event_id % 2 < settings.particles, 1, -1)
    momentum = rng.uniform(*settings.momentum, count)
    polar_angle = np.radians(rng.uniform(*settings.polar_angle, count))
    azimuth = rng.uniform(0, 2 * np.pi, count)
    pt, pz = momentum * np.sin(polar_angle), momentum * np.cos(polar_angle)

    # The fringe field takes back all motion around the axis, so a muon from the axis leaves radially.
    kick_per_cm = apparatus.KICK_PER_TESLA_CM * apparatus.SOLENOID_FIELD * charge
    half_turn = kick_per_cm * apparatus.SOLENOID_END / pz / 2
    outwards = np.array([np.cos(azimuth - half_turn), np.sin(azimuth - half_turn)])
    x, y = outwards * 2 * pt / kick_per_cm * np.sin(half_turn)
    px, py = outwards * pt * np.cos(half_turn)
    pz = np.hypot(pz, pt * np.sin(half_turn))
    muons = Particles(event_id, particle_id, charge, np.zeros(count, dtype=int), x, y, px, py, pz)
    thickness = apparatus.UPSTREAM_THICKNESS * rng.lognormal(0, apparatus.UPSTREAM_LOG_SPREAD, count)
    return traverse(muons, MUON_MASS, thickness, rng)
