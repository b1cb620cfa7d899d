"""The TrackML challenge's detector. Lengths are mm, and the field is 2 T."""

import numpy as np

VOLUMES = (7, 8, 9, 12, 13, 14, 16, 17, 18)
BARREL = 8
BARREL_HALF_LENGTH = 491.0
BARREL_RADII = np.array([32.0, 72.0, 116.0, 172.0])
DISK_Z = np.array([600.0, 700.0, 820.0, 960.0, 1100.0, 1300.0, 1500.0])
DISK_RADII = (30.0, 176.0)
BEND = 0.3 * 2 / 2000
"""sin(turn of the azimuth) = BEND * r / pT, with pT in GeV/c."""

PIXEL_LAYERS = (
    *((8, layer) for layer in range(2, 9, 2)),
    *((9, layer) for layer in range(2, 15, 2)),
    *((7, layer) for layer in range(14, 1, -2)),  # numbered from the far end
)
"""Volume and layer of the barrel and of each endcap, from the centre outward."""
NOMINAL = np.concatenate([BARREL_RADII, DISK_Z, -DISK_Z])
"""The r of each barrel layer, and the z of each disk."""
NEIGHBOURS = (
    *((layer, layer + 1) for layer in (*range(3), *range(4, 10), *range(11, 17))),
    *((layer, disk) for layer in range(3) for disk in (4, 11)),
)
"""The pixel layers that a track crosses in turn, as places in `PIXEL_LAYERS`."""


def pixel_layer(volume_id: np.ndarray, layer_id: np.ndarray) -> np.ndarray:
    """Return each hit's place in `PIXEL_LAYERS`, or -1."""
    places = np.full((max(VOLUMES) + 1, 16), -1)
    places[tuple(np.transpose(PIXEL_LAYERS))] = range(len(PIXEL_LAYERS))
    return places[volume_id, layer_id]


SOLENOID_RADIUS, SOLENOID_LENGTH, CENTRAL_FIELD = 1200.0, 5100.0, 2.0
"""A coil that bends tracks as the challenge's field map does: mm, mm and T."""
STRIP_RADII = np.array([260.0, 360.0, 500.0, 660.0, 820.0, 1020.0])
"""Four layers of short strips, and two of long ones."""
STRIP_HALF_LENGTH = 1084.0
STRIP_DISK_Z = np.array([1220.0, 1500.0, 1800.0, 2150.0, 2550.0, 2950.0])
SHORT_DISK_RADII, LONG_DISK_RADII = (240.0, 701.0), (755.0, 1018.0)
RESOLUTIONS = np.array([[0.013, 0.013], [0.022, 0.33], [0.035, 3.1]])
"""Across and along a pixel, a short strip and a long strip."""


def axial_field(z: np.ndarray) -> np.ndarray:
    """Return the field on the beam line, T."""
    ends = np.add.outer([-SOLENOID_LENGTH / 2, SOLENOID_LENGTH / 2], z)
    cosines = ends / np.hypot(ends, SOLENOID_RADIUS)
    return CENTRAL_FIELD * (cosines[1] - cosines[0]) * np.hypot(0.5, SOLENOID_RADIUS / SOLENOID_LENGTH)


def bending(z: np.ndarray) -> np.ndarray:
    """Return the curvature of a track from the centre, over what the central field would give it.

    Where the axial field falls, the radial one undoes more of the bending: Bz + z/2 dBz/dz.
    """
    gradient = axial_field(z + 0.5) - axial_field(z - 0.5)
    return (axial_field(z) + z / 2 * gradient) / CENTRAL_FIELD


def sensor_kind(volume_id: np.ndarray) -> np.ndarray:
    """Return 0 for pixels, 1 for short strips and 2 for long strips."""
    return np.searchsorted([10, 15], volume_id)
