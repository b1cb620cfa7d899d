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
