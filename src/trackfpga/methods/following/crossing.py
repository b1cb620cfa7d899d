"""Which layer a helix crosses next, and which hit there suits it best."""

import math
from typing import NamedTuple

import numpy as np

from trackfpga.core.compiling import inlined, lean
from trackfpga.methods.following.grid import Grid, band_of, is_taken, run_of, sectors_of
from trackfpga.methods.following.helix import (
    Helix,
    advanced,
    azimuth,
    hit_errors,
    path_to_radius,
    residual,
    variances,
)
from trackfpga.methods.following.layers import BARRELS, DISKS, LAYERS

INWARD, OUTWARD = -1, 1
NONE = -1
GATE = 5.0
"""The half width of a window, in standard deviations."""
WIDEST = 25.0
"""Its cap, mm."""
TAILS = 6.0
"""Residuals follow Student's t with so many degrees of freedom, since a proton scatters more than a pion."""
LAYER_GAP = 12.0
"""Layers lie further apart, and a layer's sensors closer together, mm."""
SENSOR_GAP = 0.4
"""Likewise for two sensors of one layer, and the hits of one sensor."""
MARGIN = 4.0
"""A layer is searched where a track passes this far beyond its rim, mm."""
LONGEST_TURN = 1.7


class Match(NamedTuple):
    hit: int
    """Its place in the grid, or `NONE`."""
    gain: float
    """The logarithm of how much likelier the track is to leave it than chance is."""
    chi2: float
    expected: bool
    """Whether the track is so far from the layer's rim that it should have a hit."""


@inlined
def next_layer(helix: Helix, layer: int, direction: int, active: np.ndarray) -> tuple[int, float]:
    """Return the layer after `layer` in a direction, and the path to it; or `NONE`."""
    radius = math.sqrt(helix.x**2 + helix.y**2)
    found, path = NONE, math.inf
    for step in range(1, BARRELS):
        barrel = step if direction == OUTWARD else BARRELS - step
        if barrel == layer or (LAYERS[barrel].place - radius) * direction < (
            LAYER_GAP if layer < BARRELS else 0
        ):
            continue
        # The path is at least the change of the radius, and seldom half as long again.
        shortest = helix.slope * (LAYERS[barrel].place - radius)
        if min(abs(helix.z + shortest), abs(helix.z + 1.5 * shortest)) > LAYERS[barrel].high + 100:
            continue
        own = path_to_radius(helix, LAYERS[barrel].place)
        if math.isnan(own):
            break
        if abs(helix.z + helix.slope * own) < LAYERS[barrel].high + MARGIN + 2 * abs(helix.slope):
            found, path = barrel, own
            break
    side = 1 if helix.slope > 0 else -1
    reach = (helix.z + helix.slope * path) * side if direction == OUTWARD else helix.z * side
    if reach < LAYERS[BARRELS].place - LAYER_GAP:
        return found, path
    for step in range(DISKS):
        disk = BARRELS + (side < 0) * DISKS + (step if direction == OUTWARD else DISKS - 1 - step)
        distance = LAYERS[disk].place - helix.z
        if distance * side * direction < LAYER_GAP or not active[disk]:
            continue
        own = distance / helix.slope
        if abs(own) > abs(path) or abs(own * helix.curvature) > LONGEST_TURN:
            break
        there = advanced(helix, own)
        outward = there.x * there.cos + there.y * there.sin > 0
        if (
            outward
            and (LAYERS[disk].low - MARGIN) ** 2 < there.x**2 + there.y**2 < (LAYERS[disk].high + MARGIN) ** 2
        ):
            return disk, own
    return found, path


@lean
def best_match(grid: Grid, helix: Helix, layer: int, known: np.ndarray) -> Match:
    """Return the best free hit of the layer that a helix is at, on another sensor than the `known` hits."""
    error_u, error_w = hit_errors(helix, layer)
    radius = math.sqrt(helix.x**2 + helix.y**2)
    cos = max((helix.x * helix.cos + helix.y * helix.sin) / radius, 0.2)
    sin = abs(helix.y * helix.cos - helix.x * helix.sin) / radius
    slope = abs(helix.slope)
    across = min(GATE * math.sqrt(helix.circle.uu + error_u), WIDEST)
    height = GATE * math.sqrt(helix.rise.ww + error_w)
    depth = LAYERS[layer].half_depth
    if layer < BARRELS:
        along = (depth + across * sin) / cos
        place, reach, projection = helix.z, height + slope * along, cos
    else:
        along = (depth + height) / slope
        place, reach, projection = radius, along * cos + across * sin, slope
    reach = min(reach, 2 * WIDEST)
    sectors = sectors_of(azimuth(helix.x, helix.y), (across * cos + along * sin) / radius)
    expected = LAYERS[layer].low + reach / 2 < place < LAYERS[layer].high - reach / 2

    best, lowest, area = NONE, GATE**2, 1.0
    for band in range(band_of(layer, place - reach), band_of(layer, place + reach) + 1):
        first, end, band_end, size = run_of(grid, layer, band, sectors)
        for step in range(first, end):
            hit = step if step < band_end else step - size
            point = residual(helix, grid.points[hit, 0], grid.points[hit, 1], grid.points[hit, 2])
            if abs(point.u) > 2 * across or abs(point.w) > 2 * height or is_taken(grid, hit):
                continue
            variance_u, variance_w = variances(helix, point)
            chi2 = point.u**2 / (variance_u + error_u) + point.w**2 / (variance_w + error_w)
            if chi2 < lowest and not _shares_sensor(grid, layer, hit, known):
                best, lowest, area = hit, chi2, (variance_u + error_u) * (variance_w + error_w)
    if best == NONE:
        return Match(NONE, -math.inf, 0.0, expected)
    by_chance = 2 * math.pi * math.sqrt(area) * grid.density[layer, band_of(layer, place)] / projection
    return Match(best, -math.log(by_chance * (1 + lowest / TAILS) ** (TAILS / 2 + 1)), lowest, expected)


@inlined
def _shares_sensor(grid: Grid, layer: int, hit: int, known: np.ndarray) -> bool:
    for other in known:
        dx = grid.points[hit, 0] - grid.points[other, 0]
        dy = grid.points[hit, 1] - grid.points[other, 1]
        dz = grid.points[hit, 2] - grid.points[other, 2]
        if (dx * dx + dy * dy if layer < BARRELS else dz * dz) < SENSOR_GAP**2:
            return True
    return False
