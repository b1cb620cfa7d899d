"""Seeds: two hits and the beam line, which fix a helix."""

import math
from typing import NamedTuple

from trackfpga.core.compiling import inlined
from trackfpga.methods.following.grid import Grid, band_of, sectors_of
from trackfpga.methods.following.helix import (
    CURVATURE_AT_1_GEV,
    Circle,
    Helix,
    Rise,
    arc,
    azimuth,
    bending,
    hit_errors,
    kink_variance,
    residual,
    with_circle_update,
    with_errors,
)
from trackfpga.methods.following.layers import BARRELS, LAYERS, PIXEL_KICK

IMPACT_WINDOW = 2.5
"""In standard deviations."""
TYPICAL_CURVATURE = CURVATURE_AT_1_GEV / 0.33
UNKNOWN_CURVATURE = (CURVATURE_AT_1_GEV / 0.1) ** 2
"""A variance."""
BEAM_WIDTH, DISK_SPACING = 0.03, 160.0


class Cuts(NamedTuple):
    """What one pass looks for."""

    min_curvature: float
    max_curvature: float
    impact: float
    """The spread of the distance from the beam."""
    z_mean: float
    z_spread: float
    z_window: float
    prior: float
    """The logarithm of the share of the free hits that such tracks have."""
    holes: int
    """Layers that may lack a hit between the seed and the third hit."""
    fewest_layers: int
    least_odds: float


class Pair(NamedTuple):
    """Two hits, and the helix from the beam through them."""

    x: float
    y: float
    z: float
    """The inner hit."""
    cos: float
    sin: float
    """Those of the chord's azimuth."""
    chord: float
    path: float
    radius: float
    outer_radius: float
    curvature: float
    slope: float
    z0: float


@inlined
def partner_window(grid: Grid, hit: int, layer: int, cuts: Cuts) -> tuple[float, float, tuple[int, int]]:
    """Return the range of z or r, and the sectors, in which a layer further in may have the hit before."""
    x, y, z = grid.points[hit, 0], grid.points[hit, 1], grid.points[hit, 2]
    radius = grid.points[hit, 3]
    lowest = cuts.z_mean - cuts.z_window
    highest = cuts.z_mean + cuts.z_window
    place = LAYERS[layer].place
    sine = min(radius * cuts.max_curvature / 2, 0.95)
    half_turn = math.asin(sine)
    # A curved track's radius grows less than its path does.
    slack = half_turn / sine
    if layer < BARRELS:
        inner = place
        margin = abs(z) / radius * (LAYERS[layer].half_depth + inner * (slack - 1)) + 1
        low = lowest + (z - lowest) * inner / radius - margin
        high = highest + (z - highest) * inner / radius + margin
    else:
        side = math.copysign(1.0, place)
        shares = ((place - lowest) / (z - lowest), (place - highest) / (z - highest))
        margin = LAYERS[layer].half_depth * radius / abs(z) + 0.5 + cuts.impact
        low = radius * min(shares) - margin if z * side > place * side else math.inf
        high = radius * min(max(shares) * slack, 1.0) + margin
        inner = min(max(low, LAYERS[layer].low), radius)
    turn = half_turn - math.asin(sine * min(inner / radius, 1.0))
    reach = abs(turn) + IMPACT_WINDOW * cuts.impact * abs(1 / inner - 1 / radius) + 0.002
    return low, high, sectors_of(azimuth(x, y), reach)


@inlined
def pair_of(grid: Grid, hit: int, last: int) -> Pair:
    x, y, z = grid.points[hit, 0], grid.points[hit, 1], grid.points[hit, 2]
    dx, dy, dz = grid.points[last, 0] - x, grid.points[last, 1] - y, grid.points[last, 2] - z
    chord = math.sqrt(dx * dx + dy * dy)
    radius, outer_radius = grid.points[hit, 3], grid.points[last, 3]
    curvature = 2 * (x * dy - y * dx) / (radius * outer_radius * chord)
    path = arc(chord, curvature)
    slope = dz / path
    z0 = z - slope * arc(radius, curvature)
    return Pair(x, y, z, dx / chord, dy / chord, chord, path, radius, outer_radius, curvature, slope, z0)


@inlined
def blur(pair: Pair, cuts: Cuts) -> float:
    """Return the error of a pair's curvature that an unknown distance from the beam gives."""
    return 2 * cuts.impact / (pair.radius * pair.outer_radius)


@inlined
def passes(pair: Pair, cuts: Cuts) -> bool:
    return (
        abs(pair.z0 - cuts.z_mean) < cuts.z_window
        and cuts.min_curvature <= abs(pair.curvature) < cuts.max_curvature + IMPACT_WINDOW * blur(pair, cuts)
        and pair.outer_radius > pair.radius
    )


@inlined
def seed_helix(pair: Pair, inner: int, outer: int) -> Helix:
    """Return the helix of a pair at its inner hit. Its errors are those of the two hits without the beam."""
    half_sin = pair.curvature * pair.chord / 2
    half_cos = math.sqrt(max(1 - half_sin * half_sin, 0.0))
    cos = pair.cos * half_cos + pair.sin * half_sin
    sin = pair.sin * half_cos - pair.cos * half_sin
    field = bending(pair.z)
    circle = Circle(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    helix = Helix(
        pair.x, pair.y, pair.z, cos, sin, pair.curvature / field, pair.slope, circle, Rise(0.0, 0.0, 0.0)
    )
    uu, ww = hit_errors(helix, inner)
    outer_uu, outer_ww = hit_errors(helix, outer)
    inverse = 1 / pair.path
    # The azimuth is that of the chord, less half the turn, whatever the curvature is.
    lever = pair.path * field / 2
    pp = (uu + outer_uu) * inverse**2 + lever**2 * UNKNOWN_CURVATURE
    circle = Circle(uu, -uu * inverse, 0.0, pp, -lever * UNKNOWN_CURVATURE, UNKNOWN_CURVATURE)
    return with_errors(helix, circle, Rise(ww, -ww * inverse, (ww + outer_ww) * inverse**2))


@inlined
def seed_odds(grid: Grid, pair: Pair, cuts: Cuts, layer: int) -> float:
    """The density of true partners, from the spectra of the curvature and of z0, over that of all hits."""
    width = math.hypot(TYPICAL_CURVATURE, blur(pair, cuts))
    of_curvature = 0.5 / width * (1 + (pair.curvature / width) ** 2) ** -1.5
    of_z0 = 0.375 / cuts.z_spread * (1 + ((pair.z0 - cuts.z_mean) / cuts.z_spread) ** 2 / 4) ** -2.5
    jacobian = 2 * pair.outer_radius / (pair.radius * pair.chord**2)
    band = band_of(layer, pair.z if layer < BARRELS else pair.radius)
    chance = grid.density[layer, band] / (1.0 if layer < BARRELS else abs(pair.slope))
    return cuts.prior + math.log(of_curvature * of_z0 * jacobian / chance)


@inlined
def beam_error(helix: Helix, layer: int, curvature: float) -> float:
    """Return the variance of the impact parameter that the material inside a layer gives."""
    square = helix.x**2 + helix.y**2
    stretch = 1 + helix.slope**2
    barrel_end = min(math.sqrt(square) - 10, LAYERS[1].high / abs(helix.slope))
    levers = (LAYERS[0].kick * LAYERS[0].place) ** 2
    for barrel in range(1, BARRELS):
        if LAYERS[barrel].place > barrel_end:
            break
        levers += (LAYERS[barrel].kick * LAYERS[barrel].place) ** 2
    levers *= math.sqrt(stretch)
    if layer >= BARRELS:
        disks_passed = max(abs(helix.z) - LAYERS[BARRELS].place, 0.0) / DISK_SPACING
        levers += PIXEL_KICK**2 * disks_passed * min(square, LAYERS[BARRELS].high ** 2) / 2
    return levers * stretch * kink_variance(curvature, helix.slope) + BEAM_WIDTH**2


@inlined
def from_beam(helix: Helix, layer: int, curvature: float, cuts: Cuts) -> Helix:
    """Return the helix that also knows that it comes from near the beam."""
    error = beam_error(helix, layer, curvature) + cuts.impact**2
    return with_circle_update(helix, residual(helix, 0.0, 0.0, 0.0), error)
