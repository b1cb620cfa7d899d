"""The FTS as a particle meets it: planes across the beam, with the mean field of each gap between them.

The simulator and the track fit both step through these planes.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from trackfpga.detectors.panda.field import KICK_PER_TESLA_CM, SOLENOID_END, Field
from trackfpga.detectors.panda.geometry import LAYER, LAYERS, tubes

# Material is counted in radiation lengths.
LAYER_THICKNESS = 4.7e-4
AIR_PER_CM = 1 / 30400
SCATTERING = 0.0113
"""Highland's 13.6 MeV, with his logarithm taken at the thickness of the whole detector."""
IONISATION_LOSS = 0.055
"""GeV a radiation length, for a fast particle."""

FIELD_STEPS = (354.0, 367.0, 380.0, 484.0, 502.0, 520.0, 538.0, 556.0, 573.0, 590.0)
"""Planes that only divide the two long gaps, so that the field can change within them."""
HALF_WIDTH, HALF_HEIGHT, GRID_STEP = 220.0, 70.0, 5.0
"""Of the hall, and of the grid on which each gap holds its field; cm."""
GRID_X, GRID_Y = (np.arange(-half, half + 1, GRID_STEP) for half in (HALF_WIDTH, HALF_HEIGHT))
SAMPLES_A_GAP = 6

PIPE_ENDS = np.array([23.0, 110.0, 285.0, 460.0])
PIPE_RADII = np.array([1.0, 2.0, 3.2, 4.5, 9.0])
PIPE_WALLS = np.array([0.0006, 0.012, 0.012, 0.05, 0.05])
"""The beam pipe's sections: where all but the last end and their radii, in cm, and their walls."""
BEAM_TURN, BEAM_TURN_Z = 0.04, 473.0

_NOMINAL_Z = np.sort(np.concatenate([LAYER.z, [SOLENOID_END, *FIELD_STEPS]]))
PLANES = len(_NOMINAL_Z)
PLANE_OF_LAYER = np.searchsorted(_NOMINAL_Z, LAYER.z)
"""By layer_id - 1."""

_LENGTHS = ("z", "thickness", "pipe_x", "pipe_radius", "dxdy", "first_x", "spacing", "centre_y")
_EDGES = ("low_x", "high_x", "half_height", "hole_low_x", "hole_high_x", "hole_half_height")
PLANE = np.dtype(
    [(name, "f8") for name in (*_LENGTHS, *_EDGES)]
    + [("layer_id", "i8"), ("dead_tubes", "i8"), ("dead", "u1", (2, LAYER.columns.max()))]
    + [("field", "f8", (len(GRID_X), len(GRID_Y), 3))],
    align=True,
)
"""A plane with layer_id 0 has no tubes. `dead` is by lower or upper half, and column. `field` reaches up to
the next plane. Every x of a layer is that of a wire at y = 0."""


def pipe_at(z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the x of the beam pipe's axis, its radius and its wall."""
    section = np.searchsorted(PIPE_ENDS, z)
    return BEAM_TURN * np.maximum(z - BEAM_TURN_Z, 0), PIPE_RADII[section], PIPE_WALLS[section]


def build_planes(field: Field, shifts: np.ndarray, dead: np.ndarray) -> np.recarray:
    """Return the planes by z. `shifts` has dx, dy, dz for each layer, and `dead` a flag for each tube."""
    dx, dy, dz = shifts.T
    first_x = LAYER.first_x + dx - LAYER.dxdy * dy
    edge = first_x + LAYER.spacing / 2
    table = tubes()[dead]
    dead_halves = np.zeros((LAYERS, 2, LAYER.columns.max()), bool)
    for half, other_kind in enumerate(("up", "down")):
        own = table[table.kind != other_kind]
        dead_halves[own.layer_id - 1, half, own.column] = True
    of_layers = {
        "z": LAYER.z + dz,
        "layer_id": np.arange(LAYERS) + 1,
        "thickness": LAYER_THICKNESS,
        "dxdy": LAYER.dxdy,
        "first_x": first_x,
        "spacing": LAYER.spacing,
        "centre_y": dy,
        "high_x": edge,
        "low_x": edge - LAYER.spacing * LAYER.columns,
        "half_height": LAYER.half_length,
        "hole_high_x": edge - LAYER.spacing * LAYER.first_split,
        "hole_low_x": edge - LAYER.spacing * (LAYER.first_split + LAYER.splits),
        "hole_half_height": LAYER.hole_half_height,
        "dead": dead_halves,
        "dead_tubes": np.bincount(table.layer_id - 1, minlength=LAYERS),
    }
    planes = np.zeros(PLANES, PLANE).view(np.recarray)
    planes.z = _NOMINAL_Z
    for name, values in of_layers.items():
        planes[name][PLANE_OF_LAYER] = values
    planes.pipe_x, planes.pipe_radius, _ = pipe_at(planes.z)
    samples = np.linspace(planes.z[:-1], planes.z[1:], 2 * SAMPLES_A_GAP + 1)[1::2]
    x, y = np.meshgrid(GRID_X, GRID_Y, indexing="ij")
    planes["field"][:-1] = sum(field(x, y, z[:, None, None]) for z in samples) / SAMPLES_A_GAP
    return planes


def kick_on_axis(planes: np.recarray) -> np.ndarray:
    """Return the momentum, in GeV/c, that the dipole has given a particle on the axis by each plane."""
    tesla = planes["field"][:-1, len(GRID_X) // 2, len(GRID_Y) // 2, 1]
    return KICK_PER_TESLA_CM * np.abs(np.append(0, np.cumsum(tesla * np.diff(planes.z))))


@register_jitable(forceinline=True)
def bending(gap: Any, x: float, y: float, tx: float, ty: float) -> tuple[float, float]:
    """Return the momentum in x and in y that a positive particle gains for each cm in z, in GeV/c.

    `gap` is the plane that the gap starts at.
    """
    across = (max(-HALF_WIDTH, min(HALF_WIDTH - 1e-6, x)) + HALF_WIDTH) * (1 / GRID_STEP)
    up = (max(-HALF_HEIGHT, min(HALF_HEIGHT - 1e-6, y)) + HALF_HEIGHT) * (1 / GRID_STEP)
    column, row = int(across), int(up)
    bx = by = bz = 0.0
    for i in (column, column + 1):
        for j in (row, row + 1):
            weight = (1 - abs(across - i)) * (1 - abs(up - j))
            bx += weight * gap.field[i, j, 0]
            by += weight * gap.field[i, j, 1]
            bz += weight * gap.field[i, j, 2]
    return KICK_PER_TESLA_CM * (ty * bz - by), KICK_PER_TESLA_CM * (bx - tx * bz)
