"""Many particles as columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from trackfpga.detectors.panda.readout import LIGHT_SPEED
from trackfpga.detectors.panda.species import CHARGE, MASS


@dataclass(frozen=True)
class Particles:
    """Particles, each at one of a list of planes. Units are cm, ns, GeV and the proton's charge."""

    event_id: np.ndarray
    particle_id: np.ndarray
    pdg: np.ndarray
    charge: np.ndarray
    mass: np.ndarray
    plane: np.ndarray
    x: np.ndarray
    y: np.ndarray
    px: np.ndarray
    py: np.ndarray
    pz: np.ndarray
    time: np.ndarray
    """Since the collision."""

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: np.ndarray) -> Self:
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return type(self)(*(column.take(rows) for column in vars(self).values()))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def vector(self) -> np.ndarray:
        """The momenta, shape (3, particles)."""
        return np.array([self.px, self.py, self.pz])

    @property
    def momentum(self) -> np.ndarray:
        return np.sqrt(self.px**2 + self.py**2 + self.pz**2)

    @property
    def energy(self) -> np.ndarray:
        return np.hypot(self.momentum, self.mass)

    def after(self, path: np.ndarray) -> Self:
        """Return the particles with the time that it takes them to fly `path`."""
        return replace(self, time=self.time + path * self.energy / self.momentum / LIGHT_SPEED)

    def moving(self, vector: np.ndarray) -> Self:
        return replace(self, px=vector[0], py=vector[1], pz=vector[2])

    def daughters(self, species: int, sign: np.ndarray | int, vector: np.ndarray) -> Self:
        """Return a new particle at the place of each: `species` for sign 1, and its antiparticle for -1."""
        sign = np.broadcast_to(sign, len(self))
        return replace(
            self.moving(vector),
            particle_id=np.full(len(self), -1),
            pdg=species * sign,
            charge=CHARGE[species] * sign,
            mass=np.full(len(self), MASS[species]),
        )


def random_across(along: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a random unit vector at right angles to each column of `along`."""
    across = np.cross(along, rng.standard_normal(along.shape), axis=0)
    return across / np.linalg.norm(across, axis=0)
