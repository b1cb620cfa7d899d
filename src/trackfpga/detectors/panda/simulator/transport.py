"""Carry particles from plane to plane, until they stop or leave: first the solenoid's, then the FTS's."""

from dataclasses import dataclass, replace

import numpy as np

from trackfpga.core.compiling import compiled
from trackfpga.detectors.panda.conditions import Setup
from trackfpga.detectors.panda.field import KICK_PER_TESLA_CM, SOLENOID_END
from trackfpga.detectors.panda.planes import AIR_PER_CM, HALF_HEIGHT, HALF_WIDTH, bending, pipe_at
from trackfpga.detectors.panda.simulator.interactions import interact
from trackfpga.detectors.panda.simulator.matter import traverse
from trackfpga.detectors.panda.simulator.particles import Particles

MAX_CROSSINGS = 200
MAX_PATH_FACTOR, MAX_WALL_FACTOR = 10, 100
"""A grazing particle crosses at most so many times a layer's material, and the beam pipe's."""

DISCS = {**dict.fromkeys((2, 4, 7, 10, 15, 22), 0.008), **dict.fromkeys((117, 153, 189), 0.005)}
"""The silicon and the GEM discs inside the solenoid: radiation lengths, by z."""
SOLENOID_Z = np.unique([*DISCS, *range(0, 220, 10), SOLENOID_END])
OPENING_X, OPENING_Y = 90.0, 45.0
"""Half the size of the way out of the solenoid, cm. Its calorimeters absorb the rest."""
FIRST_SECONDARY = 1 << 20
"""New particles take ids from here on."""


@dataclass
class Transport:
    setup: Setup
    rng: np.random.Generator
    last_id: int = FIRST_SECONDARY

    def through_solenoid(self, particles: Particles, *, interacting: bool) -> Particles:
        """Take particles from the planes at `SOLENOID_Z`, and return those that reach the FTS's first."""
        particles = self._numbered(particles)
        for plane, z in enumerate(SOLENOID_Z[1:]):
            waiting = particles[particles.plane > plane]
            inside = (np.abs(particles.x) < OPENING_X) & (np.abs(particles.y) < OPENING_X)
            start = particles[(particles.plane == plane) & (particles.pz > 0) & inside]
            moved, path = _along_solenoid(start, z - SOLENOID_Z[plane], self.setup.solenoid)
            thickness = _surroundings(start, moved, SOLENOID_Z, path, DISCS.get(z, 0.0))
            particles = Particles.concatenate([self._cross(moved, thickness, path, interacting), waiting])
        particles = particles[(np.abs(particles.x) < OPENING_X) & (np.abs(particles.y) < OPENING_Y)]
        return _through_fringe(particles, self.setup.solenoid)

    def through_tracker(self, particles: Particles, *, interacting: bool = False) -> Particles:
        """Return the charged particles at their start and at every plane they cross, in order of time."""
        planes = self.setup.planes
        particles = self._numbered(particles)
        crossings = [particles]
        while len(particles) and len(crossings) < MAX_CROSSINGS:
            start = particles[_stays_inside(particles, len(planes))]
            moved, path = _to_next_plane(start, planes)
            thickness = _surroundings(start, moved, planes.z, path, planes.thickness[moved.plane])
            particles = self._cross(moved, thickness, path, interacting)
            crossings.append(particles)
        return Particles.concatenate([own[own.charge != 0] for own in crossings])

    def _cross(
        self, particles: Particles, thickness: np.ndarray, path: np.ndarray, interacting: bool
    ) -> Particles:
        particles = traverse(particles.after(path), thickness, self.rng)
        moving = particles.momentum > 0
        particles = particles[moving]
        if not interacting:
            return particles
        particles = interact(particles, thickness[moving], path[moving], self.rng)
        return self._numbered(particles[particles.momentum > 0])

    def _numbered(self, particles: Particles) -> Particles:
        new = particles.particle_id < 0
        particle_id = np.where(new, self.last_id + np.cumsum(new), particles.particle_id)
        self.last_id += int(new.sum())
        return replace(particles, particle_id=particle_id)


def _surroundings(
    start: Particles, end: Particles, z: np.ndarray, path: np.ndarray, layer: np.ndarray | float
) -> np.ndarray:
    """Return the radiation lengths of a step: the pipe's wall, and outside it the air and the next layer."""
    axis, radius, wall = pipe_at(z)
    section = np.maximum(start.plane, end.plane)
    before, after = (np.hypot(own.x - axis[own.plane], own.y) - radius[section] for own in (start, end))
    steepness = np.maximum(np.abs(after - before) / path, 1 / MAX_WALL_FACTOR)
    inclination = np.minimum(end.momentum / np.abs(end.pz), MAX_PATH_FACTOR)
    return (before * after < 0) * wall[section] / steepness + (after > 0) * (
        layer * inclination + AIR_PER_CM * path
    )


def _along_solenoid(particles: Particles, dz: float, tesla: float) -> tuple[Particles, np.ndarray]:
    """Follow each helix for `dz`, with x + iy as a complex number. Also return the path lengths."""
    turn = -KICK_PER_TESLA_CM * tesla * particles.charge * dz / particles.pz
    across = particles.px + 1j * particles.py
    chord = across / particles.pz * dz * np.exp(0.5j * turn) * np.sinc(turn / (2 * np.pi))
    across = across * np.exp(1j * turn)
    moved = replace(
        particles,
        plane=particles.plane + 1,
        x=particles.x + chord.real,
        y=particles.y + chord.imag,
        px=across.real,
        py=across.imag,
    )
    return moved, dz * particles.momentum / particles.pz


def _through_fringe(particles: Particles, tesla: float) -> Particles:
    """The field's end kicks a particle around the axis, and turns back one that is too slow for that."""
    kick_per_cm = KICK_PER_TESLA_CM * tesla * particles.charge / 2
    px = particles.px - kick_per_cm * particles.y
    py = particles.py + kick_per_cm * particles.x
    pz = np.sqrt(np.maximum(particles.momentum**2 - px**2 - py**2, 0))
    leaving = replace(particles, plane=np.zeros(len(particles), int), px=px, py=py, pz=pz)
    return leaving[(pz > 0) & (particles.pz > 0)]


def _gap_ahead(particles: Particles) -> np.ndarray:
    return particles.plane - (particles.pz < 0)


def _stays_inside(particles: Particles, planes: int) -> np.ndarray:
    gap = _gap_ahead(particles)
    in_hall = (np.abs(particles.x) < HALF_WIDTH) & (np.abs(particles.y) < HALF_HEIGHT)
    return in_hall & (gap >= 0) & (gap < planes - 1)


@compiled
def _bendings(
    planes: np.ndarray, gap: np.ndarray, x: np.ndarray, y: np.ndarray, tx: np.ndarray, ty: np.ndarray
) -> np.ndarray:
    pushes = np.empty((2, len(gap)))
    for row in range(len(gap)):
        pushes[0, row], pushes[1, row] = bending(planes[gap[row]], x[row], y[row], tx[row], ty[row])
    return pushes


def _to_next_plane(particles: Particles, planes: np.recarray) -> tuple[Particles, np.ndarray]:
    """Follow each helix to the next plane, or back to its own if it curls. Also return the path lengths."""
    px, py, pz = particles.px, particles.py, particles.pz
    gap = _gap_ahead(particles)
    heading = np.where(pz < 0, -1, 1)
    dz = heading * np.diff(planes.z)[gap]
    tx, ty = (np.clip(across / pz, -1, 1) for across in (px, py))
    push_x, push_y = _bendings(planes, gap, particles.x + tx * dz / 2, particles.y + ty * dz / 2, tx, ty)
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
