"""The detector as the search sees it: barrels and disks, each with its material and its resolution."""

from functools import cache

import numpy as np

from trackfpga.detectors.trackml import geometry as trackml

_FIELDS = ("place", "low", "high", "half_depth", "kick", "across", "along")
PIXEL_KICK, SHORT_KICK, LONG_KICK, PIPE_KICK, TUBE_KICK = 1.45e-3, 2.0e-3, 2.6e-3, 0.6e-3, 1.0e-3
"""The scattering angle at normal incidence, times the momentum: radians and GeV/c."""
PIPE_RADIUS, TUBE_RADIUS = 19.0, 200.0
"""Of the beam pipe, and of the tube that carries the pixels. They only scatter."""


def _rows() -> list[tuple[float, ...]]:
    pixel, short, long = map(tuple, trackml.RESOLUTIONS)
    pixel_length = (-trackml.BARREL_HALF_LENGTH, trackml.BARREL_HALF_LENGTH)
    strip_length = (-trackml.STRIP_HALF_LENGTH, trackml.STRIP_HALF_LENGTH)
    barrels = [
        (PIPE_RADIUS, -3000, 3000, 0, PIPE_KICK, *pixel),
        *((r, *pixel_length, 2.0, PIXEL_KICK, *pixel) for r in trackml.BARREL_RADII),
        (TUBE_RADIUS, -3000, 3000, 0, TUBE_KICK, *pixel),
        *((r, *strip_length, 6.0, SHORT_KICK, *short) for r in trackml.STRIP_RADII[:4]),
        *((r, *strip_length, 6.0, LONG_KICK, *long) for r in trackml.STRIP_RADII[4:]),
    ]
    # A disk's strips are not quite radial, so their length blurs the azimuth too.
    disks = sorted(
        [
            *((z, *trackml.DISK_RADII, 2.5, PIXEL_KICK, *pixel) for z in trackml.DISK_Z),
            *((z, *trackml.SHORT_DISK_RADII, 4.5, SHORT_KICK, 0.03, short[1]) for z in trackml.STRIP_DISK_Z),
            *((z, *trackml.LONG_DISK_RADII, 5.5, LONG_KICK, 0.16, long[1]) for z in trackml.STRIP_DISK_Z),
        ]
    )
    return [*barrels, *disks, *((-z, *rest) for z, *rest in disks)]


LAYERS = np.array(_rows(), [(name, float) for name in _FIELDS])
"""The barrels by radius, then the disks of each side from the centre outward.

`place` is the r of a barrel, or the z of a disk; `low` and `high` bound the other of the two. Its sensors lie
within `half_depth` of it. `across` and `along` are their resolutions in the azimuth and in that other one.
"""
BARRELS = 4 + len(trackml.STRIP_RADII) + 2
DISKS = (len(LAYERS) - BARRELS) // 2
"""On each side."""
IS_PIXEL = LAYERS["kick"] == PIXEL_KICK
IS_SENSITIVE = LAYERS["half_depth"] > 0


def layer_of(volume_id: np.ndarray, r: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Return the place in `LAYERS` of each hit: the nearest layer of its volume."""
    layer = np.empty(len(r), np.int64)
    in_barrel = np.arange(len(LAYERS)) < BARRELS
    for kind, (kick, barrel) in enumerate(zip((PIXEL_KICK, SHORT_KICK, LONG_KICK), (8, 13, 17), strict=True)):
        of_kind = trackml.sensor_kind(volume_id) == kind
        for rows, shape, place in ((volume_id == barrel, in_barrel, r), (volume_id != barrel, ~in_barrel, z)):
            own = np.flatnonzero(shape & (LAYERS["kick"] == kick))
            own = own[np.argsort(LAYERS["place"][own])]
            borders = (LAYERS["place"][own[1:]] + LAYERS["place"][own[:-1]]) / 2
            layer[rows & of_kind] = own[np.searchsorted(borders, place[rows & of_kind])]
    return layer


def seed_pairs(strips: int, skip: bool, fewest_layers: int) -> np.ndarray:
    """Return the pairs of layers, outer and inner, that lines from the beam cross in turn, to end a seed.

    The outer one is among a line's pixel layers or its first `strips` others. With `skip`, one layer lies
    between the two. The pairs that have most layers inside them come first.
    """
    first = fewest_layers - 2
    depths: dict[tuple[int, int], int] = {}
    for crossed in _lines():
        crossed = crossed[: IS_PIXEL[crossed].sum() + strips]
        for depth, (inner, outer) in enumerate(
            zip(crossed[first:], crossed[first + 1 + skip :], strict=False)
        ):
            depths[outer, inner] = max(depths.get((outer, inner), 0), depth)
    return np.array(sorted(depths, key=lambda pair: (-depths[pair], pair)))


@cache
def _lines() -> list[np.ndarray]:
    """Return the layers that each of a fan of straight lines crosses, in order."""
    slope, z0 = (
        own.reshape(-1, 1) for own in np.meshgrid(np.sinh(np.linspace(-4.2, 4.2, 120)), (-150, 0, 150))
    )
    in_barrel = np.arange(len(LAYERS)) < BARRELS
    r = np.where(in_barrel, LAYERS["place"], (LAYERS["place"] - z0) / slope)
    other = np.where(in_barrel, z0 + r * slope, r)
    crossed = IS_SENSITIVE & (other > LAYERS["low"]) & (other < LAYERS["high"])
    return [order[own[order]] for own, order in zip(crossed, np.argsort(r), strict=True)]


BENDING_STEP = 10.0
BENDING = trackml.bending(np.arange(0, 3200, BENDING_STEP))
"""By abs(z)."""
