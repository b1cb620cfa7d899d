"""The FTS as a particle meets it: planes across the beam, with a uniform field in each gap between them.

The simulator and the track fit both step through these planes.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numba.extending import register_jitable
from scipy.special import expit

from trackfpga.detectors.panda.geometry import LAYER, LAYERS

KICK_PER_TESLA_CM = 2.998e-3
"""The momentum, in GeV/c, that a unit charge gains across 1 cm of a field of 1 T."""
SOLENOID_FIELD, SOLENOID_END = 2.0, 223.0

# Material is counted in radiation lengths.
LAYER_THICKNESS = 4.7e-4
AIR_PER_CM = 1 / 30400
SCATTERING = 0.012
"""Highland's 13.6 MeV, with his logarithm taken at the thickness of the whole detector."""

FIELD_STEPS = (360.0, 377.0, 490.0, 515.0, 540.0, 562.0, 585.0)
"""Planes that only divide the two long gaps, so that the field can change within them."""
FIELD_HALF_WIDTH, FIELD_HALF_HEIGHT = 120.0, 45.0
"""The field's shape is known only where muons fly. Further out, it is taken to stay as it is here."""


class Dipole(NamedTuple):
    """The field at y = 0, in T and cm: a plateau with soft edges in z, which sags towards the sides.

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
    roughness: float = 0.30
    """What the fit allows for the detail that this shape misses: a random share of each cm's bending."""
    pole_roughness: float = 0.27
    """The same grows by this times (y / 40 cm)^6, as a track nears the steps of the poles."""

    def on_axis(self, z: np.ndarray) -> np.ndarray:
        return self.tesla * expit((z - self.start) / self.rise) * expit((self.end - z) / self.fall)


@register_jitable
def bending(gap: Any, x: Any, y: Any, tx: Any, ty: Any) -> tuple[Any, Any]:
    """Return the momentum in x and in y that a positive particle gains for each cm in z, in GeV/c.

    `gap` is the plane that the gap starts at. Off y = 0, the field follows from Maxwell's equations.
    It takes numbers or arrays, in compiled code too.
    """
    u = np.minimum(np.maximum(x, -FIELD_HALF_WIDTH), FIELD_HALF_WIDTH) / 100
    y = np.minimum(np.maximum(y, -FIELD_HALF_HEIGHT), FIELD_HALF_HEIGHT)
    shape = 1 - (gap.sag + gap.steep_sag * u * u) * u * u
    shape_slope = -(2 * gap.sag + 4 * gap.steep_sag * u * u) * u / 100
    shape_curve = -(2 * gap.sag + 12 * gap.steep_sag * u * u) / 100**2
    vertical = gap.tesla * shape - y * y / 2 * (gap.tesla_curve * shape + gap.tesla * shape_curve)
    along_z = y * gap.tesla_slope * shape
    return KICK_PER_TESLA_CM * (vertical - ty * along_z), KICK_PER_TESLA_CM * (
        tx * along_z - y * gap.tesla * shape_slope
    )


def planes(dipole: Dipole) -> np.recarray:
    """Return a record for each plane, by z, with the field up to the next. Its layer_id may be 0: none."""
    z = np.concatenate([LAYER.z, [SOLENOID_END, *FIELD_STEPS]])
    order = np.argsort(z)
    z, layer_id = z[order], np.where(order < LAYERS, order + 1, 0)
    ends = np.append(z, z[-1] + 1)
    slopes = dipole.on_axis(ends + 0.5) - dipole.on_axis(ends - 0.5)
    layer = {name: values[layer_id - 1] for name, values in LAYER._asdict().items()}
    edge = layer["first_x"] + layer["spacing"] / 2
    columns = {
        "z": z,
        "layer_id": layer_id,
        "thickness": np.where(layer_id > 0, LAYER_THICKNESS, 0),
        "tesla": dipole.on_axis(np.linspace(ends[:-1], ends[1:], 41)[1::2]).mean(axis=0),
        "tesla_slope": np.diff(dipole.on_axis(ends)) / np.diff(ends),
        "tesla_curve": np.diff(slopes) / np.diff(ends),
        "sag": np.full(len(z), dipole.sag),
        "steep_sag": np.full(len(z), dipole.steep_sag),
        "roughness": np.full(len(z), dipole.roughness),
        "pole_roughness": np.full(len(z), dipole.pole_roughness),
        "dxdy": layer["dxdy"],
        "high_x": edge,
        "low_x": edge - layer["spacing"] * layer["columns"],
        "half_height": layer["half_length"],
        "hole_high_x": edge - layer["spacing"] * layer["first_split"],
        "hole_low_x": edge - layer["spacing"] * (layer["first_split"] + layer["splits"]),
        "hole_half_height": layer["hole_half_height"],
    }
    return pd.DataFrame(columns).to_records(index=False)


PLANES = planes(Dipole())
PLANE_OF_LAYER = np.flatnonzero(PLANES.layer_id)
"""By layer_id - 1."""
