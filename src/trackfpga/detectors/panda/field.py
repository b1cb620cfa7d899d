"""PANDA's two magnets: their settings, the dipole's shape, and a user's map. Units are T and cm."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from trackfpga.core.errors import InputError
from trackfpga.core.logistic import expit
from trackfpga.core.table_reading import read_numbers
from trackfpga.detectors.checks import table_requirer, typed

KICK_PER_TESLA_CM = 2.998e-3
"""The momentum, in GeV/c, that a unit charge gains across 1 cm of a field of 1 T."""
SOLENOID_END = 223.0
USUAL_BEAM_MOMENTUM = 8.9
"""GeV/c. `Dipole` has its field at this setting."""
KNOWN_HALF_WIDTH, KNOWN_HALF_HEIGHT = 120.0, 45.0
"""The dipole's shape is known only where muons fly. Further out, it is taken to stay as it is here."""
MAX_TESLA, MAX_REACH = 3.0, 1500.0
MAX_EXCESS = 5
DIPOLE_CORE = (400.0, 540.0)
"""The z that a map must span."""

Field = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""Takes x, y and z, and returns Bx, By and Bz along a last axis."""


def solenoid_tesla(beam_momentum: float) -> float:
    """The solenoid is halved for a slow beam."""
    return 1.0 if beam_momentum <= 3 else 2.0


class Dipole(NamedTuple):
    """A plateau with soft edges in z, which sags towards the sides. It bends negative particles towards +x.

    `scripts/fit_dipole.py` measures these numbers from PandaRoot's muons.
    """

    tesla: float = 0.606
    start: float = 372.9
    rise: float = 13.9
    end: float = 569.6
    fall: float = 24.0
    sag: float = 0.11
    """The field falls by this share of (x / 100 cm)^2."""
    steep_sag: float = 0.14
    """Likewise for the fourth power."""

    def at_setting(self, beam_momentum: float) -> "Dipole":
        """The dipole turns every beam by the same 40 mrad."""
        return self._replace(tesla=self.tesla * beam_momentum / USUAL_BEAM_MOMENTUM)

    def on_axis(self, z: np.ndarray) -> np.ndarray:
        return self.tesla * expit((z - self.start) / self.rise) * expit((self.end - z) / self.fall)

    def field(self, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Off y = 0, the field follows from Maxwell's equations, to second order in y."""
        u = np.clip(x, -KNOWN_HALF_WIDTH, KNOWN_HALF_WIDTH) / 100
        y = np.clip(y, -KNOWN_HALF_HEIGHT, KNOWN_HALF_HEIGHT)
        across = 1 - self.sag * u**2 - self.steep_sag * u**4
        across_slope = -(2 * self.sag * u + 4 * self.steep_sag * u**3) / 100
        across_curve = -(2 * self.sag + 12 * self.steep_sag * u**2) / 100**2
        before, along, after = (self.on_axis(z + shift) for shift in (-0.5, 0, 0.5))
        along_slope = after - before
        along_curve = 4 * (after - 2 * along + before)
        bx = y * along * across_slope
        by = along * across - y**2 / 2 * (along_curve * across + along * across_curve)
        bz = y * along_slope * across
        return np.stack([bx, by, bz], axis=-1)


def read_field_map(path: Path, beam_momentum: float | None) -> Field:
    """Read a table with a row for each point of a grid.

    The field is linear between the points. Beyond the map's sides it stays as it is there, and before and
    after its ends there is none.
    """
    from scipy.interpolate import RegularGridInterpolator  # slow to import

    raw = read_numbers(path, required=("x", "y", "z", "by"), optional=("bx", "bz"))
    require = table_requirer(raw, path)
    table = typed(raw, (), require).reindex(columns=["x", "y", "z", "bx", "by", "bz"], fill_value=0.0)
    for name in ("x", "y", "z"):
        require(table[name].abs() <= MAX_REACH, name, "lies outside the hall. Give lengths in cm, not mm.")
    for name in ("bx", "by", "bz"):
        require(table[name].abs() <= MAX_TESLA, name, "is beyond PANDA's magnets. Give it in T, not kG or G.")
    if beam_momentum:  # A weak dipole in kG looks like a strong one in T.
        most = MAX_EXCESS * Dipole().at_setting(beam_momentum).tesla
        plausible = (table.by.abs() <= most) | ~table.z.between(*DIPOLE_CORE)
        require(
            plausible, "by", f"is far too strong for a beam of {beam_momentum:g} GeV/c. Give it in T, not kG."
        )
    require(~table.duplicated(["x", "y", "z"]), "z", "repeats a point of the grid. Remove one of the rows.")

    xs, ys, zs = axes = [np.unique(table[name]) for name in ("x", "y", "z")]
    if len(table) != len(xs) * len(ys) * len(zs):
        raise InputError(
            f"{path} is no full grid: {len(table):,} rows for {len(xs)} x {len(ys)} x {len(zs)} points. "
            "Give a row for every combination of its x, y and z."
        )
    if not len(table) or zs[0] > DIPOLE_CORE[0] or zs[-1] < DIPOLE_CORE[1]:
        raise InputError(
            "{} does not span the dipole, from z = {:g} to {:g}. ".format(path, *DIPOLE_CORE)
            + "Give z in cm, counted from the target."
        )
    if any(len(axis) > 1 and not axis[0] < 0 < axis[-1] for axis in (xs, ys)):
        raise InputError(f"{path} covers one side of the beam only. Mirror it, to negative x and y too.")
    values = table.sort_values(["x", "y", "z"])[["bx", "by", "bz"]].to_numpy()
    grid = values.reshape(len(xs), len(ys), len(zs), 3)
    interpolate = RegularGridInterpolator(axes, grid, bounds_error=False, fill_value=0)
    return lambda x, y, z: interpolate((x.clip(xs[0], xs[-1]), y.clip(ys[0], ys[-1]), z))
