"""Carry particles from plane to plane, in either direction, until they stop or leave."""

from dataclasses import replace

import numpy as np

from trackfpga.simulate import apparatus
from trackfpga.simulate.matter import traverse
from trackfpga.simulate.particles import Particles

MAX_CROSSINGS = 200
MAX_PATH_FACTOR = 10
"""A grazing particle crosses at most this many times the material of a perpendicular one."""


def transport(particles: Particles, mass: float, rng: np.random.Generator) -> Particles:
    """Return the particles' states at their start and at every plane that they cross, in order of time."""
    crossings = [particles]
    while len(particles) and len(crossings) < MAX_CROSSINGS:
        particles, path = _to_next_plane(particles[np.flatnonzero(_stays_inside(particles))])
        path_factor = np.minimum(particles.momentum / np.abs(particles.pz), MAX_PATH_FACTOR)
        thickness = apparatus.PLANE_THICKNESS[particles.plane] * path_factor + apparatus.AIR_PER_CM * path
        particles = traverse(particles, mass, thickness, rng)
        crossings.append(particles)
    return Particles.concatenate(crossings)


def _gap_ahead(particles: Particles) -> np.ndarray:
    return particles.plane - (particles.pz < 0)


def _stays_inside(particles: Particles) -> np.ndarray:
    gap = _gap_ahead(particles)
    in_hall = (np.abs(particles.x) < apparatus.HALF_WIDTH) & (np.abs(particles.y) < apparatus.HALF_HEIGHT)
    return in_hall & (gap >= 0) & (gap < len(apparatus.GAP_FIELD))


def _to_next_plane(particles: Particles) -> tuple[Particles, np.ndarray]:
    """Follow each helix to the next plane, or back to its own if it curls. Also return the path lengths."""
    px, py, pz = particles.px, particles.py, particles.pz
    gap = _gap_ahead(particles)
    heading = np.where(pz < 0, -1, 1)
    kick_per_cm = apparatus.KICK_PER_TESLA_CM * apparatus.GAP_FIELD[gap] * particles.charge
    dz = heading * np.diff(apparatus.PLANE_Z)[gap]

    new_px = px + kick_per_cm * dz
    new_pz_squared = px**2 + pz**2 - new_px**2
    curls = new_pz_squared <= 0
    new_px = np.where(curls, px, new_px)
    new_pz = np.where(curls, -pz, heading * np.sqrt(np.abs(new_pz_squared)))

    turn = np.sign(kick_per_cm) * (np.arctan2(new_px, new_pz) - np.arctan2(px, pz)) % (2 * np.pi)
    bends = kick_per_cm != 0
    path_per_momentum = np.divide(turn, np.abs(kick_per_cm), out=dz / pz, where=bends)
    dx = np.divide(pz - new_pz, kick_per_cm, out=px * dz / pz, where=bends)
    moved = replace(
        particles,
        plane=particles.plane + heading * ~curls,
        x=particles.x + dx,
        y=particles.y + py * path_per_momentum,
        px=new_px,
        pz=new_pz,
    )
    return moved, path_per_momentum * particles.momentum
