"""Carry particles from plane to plane, in either direction, until they stop or leave."""

from dataclasses import replace

import numpy as np

from trackfpga.detectors.panda.planes import AIR_PER_CM, PLANES, bending
from trackfpga.detectors.panda.simulator import apparatus
from trackfpga.detectors.panda.simulator.matter import traverse
from trackfpga.detectors.panda.simulator.particles import Particles

MAX_CROSSINGS = 200
MAX_PATH_FACTOR = 10
"""A grazing particle crosses at most this many times the material of a perpendicular one."""


def transport(particles: Particles, mass: float, rng: np.random.Generator) -> Particles:
    """Return the particles' states at their start and at every plane that they cross, in order of time."""
    crossings = [particles]
    while len(particles) and len(crossings) < MAX_CROSSINGS:
        particles, path = _to_next_plane(particles[np.flatnonzero(_stays_inside(particles))])
        path_factor = np.minimum(particles.momentum / np.abs(particles.pz), MAX_PATH_FACTOR)
        thickness = PLANES.thickness[particles.plane] * path_factor + AIR_PER_CM * path
        particles = traverse(particles, mass, thickness, rng)
        crossings.append(particles)
    return Particles.concatenate(crossings)


def _gap_ahead(particles: Particles) -> np.ndarray:
    return particles.plane - (particles.pz < 0)


def _stays_inside(particles: Particles) -> np.ndarray:
    gap = _gap_ahead(particles)
    in_hall = (np.abs(particles.x) < apparatus.HALF_WIDTH) & (np.abs(particles.y) < apparatus.HALF_HEIGHT)
    return in_hall & (gap >= 0) & (gap < len(PLANES) - 1)


def _to_next_plane(particles: Particles) -> tuple[Particles, np.ndarray]:
    """Follow each helix to the next plane, or back to its own if it curls. Also return the path lengths."""
    px, py, pz = particles.px, particles.py, particles.pz
    gap = _gap_ahead(particles)
    heading = np.where(pz < 0, -1, 1)
    dz, field = heading * np.diff(PLANES.z)[gap], PLANES[gap]
    tx, ty = (np.clip(across / pz, -1, 1) for across in (px, py))
    push_x, push_y = bending(field, particles.x + tx * dz / 2, particles.y + ty * dz / 2, tx, ty)
    kick_per_cm = push_x * particles.charge

    new_px = px + kick_per_cm * dz
    new_pz_squared = px**2 + pz**2 - new_px**2
    curls = new_pz_squared <= 0
    new_px = np.where(curls, px, new_px)
    new_pz = np.where(curls, -pz, heading * np.sqrt(np.abs(new_pz_squared)))

    # The chord of the arc in the top view. This form holds for the faintest stray field too.
    dx = np.divide(dz * (px + new_px), pz + new_pz, out=np.zeros_like(dz), where=~curls)
    dx = np.divide(2 * pz, kick_per_cm, out=dx, where=curls)
    half_turn = np.abs(np.arctan2(new_px * pz - px * new_pz, px * new_px + pz * new_pz)) / 2
    half_turn = np.where(curls & (px * kick_per_cm * heading < 0), np.pi - half_turn, half_turn)
    path_per_momentum = np.hypot(dx, dz * ~curls) / np.sinc(half_turn / np.pi) / np.hypot(px, pz)

    new_py = py + push_y * particles.charge * dz * ~curls
    rescale = particles.momentum / np.sqrt(new_px**2 + new_py**2 + new_pz**2)
    moved = replace(
        particles,
        plane=particles.plane + heading * ~curls,
        x=particles.x + dx,
        y=particles.y + (py + new_py) / 2 * path_per_momentum,
        px=new_px * rescale,
        py=new_py * rescale,
        pz=new_pz * rescale,
    )
    return moved, path_per_momentum * particles.momentum
