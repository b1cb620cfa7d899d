"""Many particles as columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

MUON_MASS = 0.10566
ELECTRON_MASS = 0.000511


@dataclass(frozen=True)
class Particles:
    """Particles, each at one of the detector's planes. Units are cm, GeV and the proton's charge."""

    event_id: np.ndarray
    particle_id: np.ndarray
    charge: np.ndarray
    plane: np.ndarray
    x: np.ndarray
    y: np.ndarray
    px: np.ndarray
    py: np.ndarray
    pz: np.ndarray

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: np.ndarray) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    @property
    def momentum(self) -> np.ndarray:
        return np.sqrt(self.px**2 + self.py**2 + self.pz**2)
