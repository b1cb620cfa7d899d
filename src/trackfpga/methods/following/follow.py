"""From pairs of hits to candidates: inward to the beam, and from there outward through all layers."""

import math
from typing import NamedTuple

import numpy as np

from trackfpga.core.compiling import compiled, inlined, lean
from trackfpga.methods.following.crossing import INWARD, NONE, OUTWARD, best_match, next_layer
from trackfpga.methods.following.grid import BANDS, SECTORS, Grid, band_of, is_taken, run_of, sectors_of
from trackfpga.methods.following.helix import (
    CURVATURE_AT_1_GEV,
    Circle,
    Helix,
    Rise,
    advanced,
    arc,
    azimuth,
    bending,
    hit_errors,
    kink_variance,
    loosened,
    residual,
    scattered,
    variances,
    with_circle_update,
    with_rise_update,
)
from trackfpga.methods.following.layers import BARRELS, IS_PIXEL, LAYERS, PIXEL_KICK

MOST_HITS = 32
MOST_IN_LAYER = 4
MISS = -3.5
"""The logarithm of the chance that a layer has no hit of a track, or that the track ends there."""
OVERLAP = -1.5
"""That of a hit on a second sensor of a layer."""
WEAKEST_END = -2.0
"""The hits at the end of a track stay if they gain this much."""
HOPELESS = -6.0
Z_WINDOW, IMPACT_WINDOW = 3.6, 2.5
"""In standard deviations."""
UNKNOWN_CURVATURE = (CURVATURE_AT_1_GEV / 0.1) ** 2
"""A variance."""

SUMMARY = np.dtype(
    [
        (name, np.float32)
        for name in (
            *("odds", "seed_odds", "pixel_odds", "overlap_odds", "weakest", "chi2"),
            *("layers", "pixel_layers", "pixel_hits", "inner_holes", "holes", "outer_holes"),
            *("curvature", "slope", "z0", "impact", "impact_pull", "first_radius"),
        )
    ]
)
"""What is known of a candidate. Odds are natural logarithms of its likelihood over that of chance."""


class Cuts(NamedTuple):
    """What one pass looks for."""

    max_curvature: float
    impact: float
    """The spread of the distance from the beam."""
    z_mean: float
    z_spread: float
    prior: float
    """The logarithm of the share of the free hits that such tracks have."""
    holes: int
    """Layers that may lack a hit between the seed and the third hit."""
    least_odds: float


class Chain(NamedTuple):
    """The hits that the way inward found, from the outermost on."""

    hits: np.ndarray
    layers: np.ndarray
    gains: np.ndarray
    chi2: np.ndarray


@compiled
def follow_seeds(
    grid: Grid, outer: int, inner: int, cuts: Cuts, rows: np.ndarray, summaries: np.ndarray
) -> int:
    """Fill `rows` and `summaries` with the candidates of two layers' pairs of hits, and return how many.

    If there is no room for all, it returns more than there is room for.
    """
    size = MOST_HITS
    chain = Chain(np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size), np.empty(size))
    return _follow_seeds(grid, outer, inner, cuts, chain, rows, summaries)


@lean
def _follow_seeds(
    grid: Grid, outer: int, inner: int, cuts: Cuts, chain: Chain, rows: np.ndarray, summaries: np.ndarray
) -> int:
    found = 0
    chain.layers[0] = outer
    chain.layers[1] = inner
    for last in range(grid.starts[outer * BANDS * SECTORS], grid.starts[(outer + 1) * BANDS * SECTORS]):
        if is_taken(grid, last):
            continue
        low, high, sectors = _partner_window(grid, last, inner, cuts)
        if high < LAYERS[inner].low or low > LAYERS[inner].high:
            continue
        for band in range(band_of(inner, low), band_of(inner, high) + 1):
            first, end, band_end, size = run_of(grid, inner, band, sectors)
            for step in range(first, end):
                chain.hits[0] = last
                chain.hits[1] = step if step < band_end else step - size
                if is_taken(grid, chain.hits[1]):
                    continue
                if found == len(rows):
                    return found + 1
                found += _follow(grid, cuts, chain, rows[found], summaries[found : found + 1])
    return found


@inlined
def _partner_window(grid: Grid, hit: int, layer: int, cuts: Cuts) -> tuple[float, float, tuple[int, int]]:
    """Return the range of z or r, and the sectors, in which a layer further in may have the hit before."""
    x, y, z = grid.points[hit, 0], grid.points[hit, 1], grid.points[hit, 2]
    radius = math.sqrt(x * x + y * y)
    lowest = cuts.z_mean - Z_WINDOW * cuts.z_spread
    highest = cuts.z_mean + Z_WINDOW * cuts.z_spread
    place = LAYERS[layer].place
    half_turn = math.asin(min(radius * cuts.max_curvature / 2, 0.95))
    # A curved track's radius grows less than its path does.
    slack = half_turn / math.sin(half_turn)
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
    turn = half_turn - math.asin(math.sin(half_turn) * min(inner / radius, 1.0))
    reach = abs(turn) + IMPACT_WINDOW * cuts.impact * abs(1 / inner - 1 / radius) + 0.002
    return low, high, sectors_of(azimuth(x, y), reach)


@inlined
def _seed(grid: Grid, cuts: Cuts, chain: Chain) -> tuple[Helix, float]:
    """Return the helix through the beam and a pair of hits, at the inner one, and the pair's odds."""
    layer = chain.layers[1]
    hit, last = chain.hits[1], chain.hits[0]
    x, y, z = grid.points[hit, 0], grid.points[hit, 1], grid.points[hit, 2]
    dx, dy, dz = grid.points[last, 0] - x, grid.points[last, 1] - y, grid.points[last, 2] - z
    chord = math.sqrt(dx * dx + dy * dy)
    radius = math.sqrt(x * x + y * y)
    outer_radius = math.sqrt((x + dx) ** 2 + (y + dy) ** 2)
    curvature = 2 * (x * dy - y * dx) / (radius * outer_radius * chord)
    path = arc(chord, curvature)
    inner_path = arc(radius, curvature)
    slope = dz / path
    pull = (z - slope * inner_path - cuts.z_mean) / cuts.z_spread
    blur = 2 * cuts.impact / (radius * outer_radius)
    within = abs(pull) < Z_WINDOW and abs(curvature) < cuts.max_curvature + IMPACT_WINDOW * blur

    sin = curvature * chord / 2
    cos = math.sqrt(max(1 - sin * sin, 0.0))
    heading = ((dx * cos + dy * sin) / chord, (dy * cos - dx * sin) / chord)
    nothing = (Circle(0.0, 0.0, 0.0, 0.0, 0.0, 0.0), Rise(0.0, 0.0, 0.0))
    helix = Helix(x, y, z, heading[0], heading[1], curvature / bending(z), slope, nothing[0], nothing[1])
    if not (within and outer_radius > radius):
        return helix, -math.inf
    uu, ww = hit_errors(helix, layer)
    outer_uu, outer_ww = hit_errors(helix, chain.layers[0])
    # The azimuth is that of the chord, less half the turn, whatever the curvature is.
    lever = path * bending(z) / 2
    pp = (uu + outer_uu) / path**2 + lever**2 * UNKNOWN_CURVATURE
    circle = Circle(uu, -uu / path, 0.0, pp, -lever * UNKNOWN_CURVATURE, UNKNOWN_CURVATURE)
    rise = Rise(ww, -ww / path, (ww + outer_ww) / path**2)

    # The density of true partners, from the spectra of the curvature and of z0, over that of all hits.
    width = math.hypot(3 * CURVATURE_AT_1_GEV, blur)
    spectra = 0.2 / (width * cuts.z_spread * (1 + (curvature / width) ** 2) ** 1.5 * (1 + pull**2 / 4) ** 2.5)
    partners = spectra * 2 / (radius * chord) * (path + inner_path) / path
    band = band_of(layer, z if layer < BARRELS else radius)
    chance = grid.density[layer, band] / (1.0 if layer < BARRELS else abs(slope))
    helix = Helix(x, y, z, heading[0], heading[1], helix.curvature, slope, circle, rise)
    return helix, cuts.prior + math.log(partners / chance)


@inlined
def _beam_error(helix: Helix, layer: int, curvature: float) -> float:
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
    if layer >= BARRELS:  # about one disk every 150 mm
        levers += PIXEL_KICK**2 * min(square, LAYERS[BARRELS].high ** 2) * 0.6 * (abs(helix.z) - 590) / 200
    return levers * stretch * kink_variance(curvature, helix.slope) + 0.03**2


@inlined
def _updated(grid: Grid, helix: Helix, layer: int, hit: int) -> Helix:
    point = residual(helix, grid.points[hit, 0], grid.points[hit, 1], grid.points[hit, 2])
    error_u, error_w = hit_errors(helix, layer)
    return with_rise_update(with_circle_update(helix, point, error_u), point, error_w)


@inlined
def _from_beam(helix: Helix, layer: int, curvature: float, cuts: Cuts) -> Helix:
    """Return the helix that also knows that it comes from near the beam."""
    error = _beam_error(helix, layer, curvature) + cuts.impact**2
    return with_circle_update(helix, residual(helix, 0.0, 0.0, 0.0), error)


@inlined
def _softest(helix: Helix) -> float:
    """Return the curvature to scatter by: the fitted one, but no less than its error."""
    return math.sqrt(helix.curvature**2 + helix.circle.kk)


@lean
def _follow(grid: Grid, cuts: Cuts, chain: Chain, rows: np.ndarray, summaries: np.ndarray) -> bool:
    """Follow the pair that starts `chain`. Return whether it gave a candidate."""
    helix, odds = _seed(grid, cuts, chain)
    if odds == -math.inf:
        return False
    chain.gains[1] = odds
    layer = chain.layers[1]
    curvature = math.hypot(helix.curvature, 2 * cuts.impact / (helix.x**2 + helix.y**2))
    innermost = helix
    count = kept = 2
    holes = inner_holes = 0
    pending = 0.0
    # The filter is kept free of the beam, which only guides each search: else it would count at every layer.
    while count < MOST_HITS:
        helix = scattered(helix, layer, curvature, 1.0)
        guide = _from_beam(helix, layer, curvature, cuts)
        curvature = _softest(guide)
        layer, path = next_layer(guide, layer, INWARD, grid.active)
        if layer == NONE:
            break
        if not grid.active[layer]:
            helix = advanced(helix, path)
            continue
        match = best_match(grid, advanced(guide, path), layer, chain.hits[:0])
        if match.gain < MISS:
            holes += match.expected
            inner_holes += match.expected
            pending += MISS * match.expected
            if holes > (cuts.holes if count == 2 else 1):
                break
            helix = advanced(helix, path)
            continue
        helix = _updated(grid, advanced(helix, path), layer, match.hit)
        chain.hits[count] = match.hit
        chain.layers[count] = layer
        chain.gains[count] = match.gain
        chain.chi2[count] = match.chi2
        count += 1
        holes = 0
        pending += match.gain
        if pending > (MISS if kept == 2 or cuts.impact < 1 else 0.0):
            odds += pending
            innermost, kept, pending, inner_holes = helix, count, 0.0, 0
    late_start = (MISS if cuts.impact < 1 else MISS / 4) * (inner_holes > 0)
    if kept < 3 or odds + late_start < HOPELESS:
        return False

    summary = summaries[0]
    layer = chain.layers[kept - 1]
    innermost = scattered(innermost, layer, curvature, 1.0)
    beam = residual(innermost, 0.0, 0.0, 0.0)
    radius = math.sqrt(innermost.x**2 + innermost.y**2)
    summary.odds = late_start
    summary.seed_odds = chain.gains[1]
    summary.inner_holes = inner_holes
    summary.impact = beam.u
    summary.impact_pull = beam.u / math.sqrt(
        variances(innermost, beam)[0] + _beam_error(innermost, layer, curvature)
    )
    summary.first_radius = radius
    start = _from_beam(innermost, layer, curvature, cuts)
    summary.z0 = start.z - start.slope * arc(radius, start.curvature)
    summary.slope = start.slope
    _follow_outward(grid, loosened(start, 4.0), chain, kept, rows, summaries)
    return summary.odds > cuts.least_odds


@lean
def _follow_outward(
    grid: Grid, helix: Helix, chain: Chain, known: int, rows: np.ndarray, summaries: np.ndarray
) -> None:
    """Fit the `known` hits of a chain again from the inside, and add those of overlaps and other layers."""
    summary = summaries[0]
    summary.pixel_odds = summary.overlap_odds = summary.chi2 = 0
    summary.layers = summary.pixel_layers = summary.pixel_hits = summary.holes = 0
    summary.weakest = math.inf
    chain.gains[0] = chain.chi2[0] = chain.chi2[1] = 0
    curvature = math.sqrt(helix.curvature**2 + helix.circle.kk / 4)
    layer = chain.layers[known - 1]
    count = holes = 0
    while count + MOST_IN_LAYER <= MOST_HITS:
        hit, gain, chi2 = NONE, 0.0, 0.0
        if known and layer == chain.layers[known - 1]:
            known -= 1
            hit, gain, chi2 = chain.hits[known], chain.gains[known], chain.chi2[known]
        elif grid.active[layer]:
            match = best_match(grid, helix, layer, rows[:0])
            if match.gain > WEAKEST_END - (0 if known else holes * MISS / 2):
                hit, gain, chi2 = match.hit, match.gain, match.chi2
            else:
                holes += match.expected
                if holes > 1 and not known:
                    break
        first = count
        while hit != NONE:
            rows[count] = hit
            share = 1.0 if count == first else 0.4
            count += 1
            helix = scattered(_updated(grid, helix, layer, hit), layer, curvature, share)
            summary.chi2 += chi2
            match = best_match(grid, helix, layer, rows[first:count])
            hit = match.hit if match.gain + OVERLAP > 0 and count - first < MOST_IN_LAYER else NONE
            if hit != NONE:
                chi2 = match.chi2
                summary.overlap_odds += match.gain + OVERLAP
        if count > first:
            summary.odds += gain + MISS * holes
            summary.holes += holes
            summary.layers += 1
            summary.pixel_odds += gain * IS_PIXEL[layer]
            summary.pixel_layers += IS_PIXEL[layer]
            summary.pixel_hits += (count - first) * IS_PIXEL[layer]
            summary.weakest = min(summary.weakest, gain) if known != 1 and gain else summary.weakest
            summary.curvature = helix.curvature
            curvature = _softest(helix)
            holes = 0
        else:
            helix = scattered(helix, layer, curvature, 1.0)
        layer, path = next_layer(helix, layer, OUTWARD, grid.active)
        if known:
            layer, path = _no_further_than(grid, helix, chain, known - 1, layer, path)
        if layer == NONE:
            break
        helix = advanced(helix, path)
    summary.outer_holes = holes
    summary.odds += summary.overlap_odds + MISS * (holes > 0)
    summary.chi2 /= max(count - 2, 1)
    for place in range(MOST_HITS):
        rows[place] = grid.rows[rows[place]] if place < count else NONE


@inlined
def _no_further_than(
    grid: Grid, helix: Helix, chain: Chain, place: int, layer: int, path: float
) -> tuple[int, float]:
    """Return a layer and the path to it, or those of a hit of the chain if that comes first."""
    hit = chain.hits[place]
    to_hit = arc(math.hypot(grid.points[hit, 0] - helix.x, grid.points[hit, 1] - helix.y), helix.curvature)
    if layer == NONE or layer == chain.layers[place] or to_hit < path:
        return chain.layers[place], to_hit
    return layer, path
