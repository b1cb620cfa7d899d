"""The magnets and the material, as planes across the beam with a uniform field in each gap between them."""

import numpy as np

from trackfpga.detectors.panda import LAYER, LAYERS

KICK_PER_TESLA_CM = 2.998e-3
"""The momentum, in GeV/c, that a unit charge gains across 1 cm of a field of 1 T."""

SOLENOID_FIELD = 2.0
SOLENOID_END = 223.0
DIPOLE_FIELD = 0.60
DIPOLE_START, DIPOLE_END = 376.0, 571.0

# Material is counted in radiation lengths.
LAYER_THICKNESS = 4.7e-4
AIR_PER_CM = 1 / 30400
UPSTREAM_THICKNESS, UPSTREAM_LOG_SPREAD = 0.9, 1.2
"""The beam pipe and the detectors inside the solenoid: log-normal, since few muons meet the thick parts."""
GRAMS_PER_RADIATION_LENGTH = 33.0
"""In g/cm2; between those of air and of aluminised Mylar."""

_z = np.concatenate([LAYER.z, [SOLENOID_END, DIPOLE_START, DIPOLE_END]])
_order = np.argsort(_z)

PLANE_Z = _z[_order]
PLANE_LAYER_ID = np.where(_order < LAYERS, _order + 1, 0)
"""0 where the plane only bounds a field."""
PLANE_THICKNESS = np.where(PLANE_LAYER_ID > 0, LAYER_THICKNESS, 0)
GAP_FIELD = np.where((PLANE_Z >= DIPOLE_START) & (PLANE_Z < DIPOLE_END), DIPOLE_FIELD, 0)[:-1]
"""Between each plane and the next. It bends positive particles towards +x."""
HALF_HEIGHT, HALF_WIDTH = 70.0, 220.0
"""Of the hall, beyond which a particle is lost."""
