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
    with_errors,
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
IMPACT_WINDOW = 2.5
"""In standard deviations."""
TYPICAL_CURVATURE = CURVATURE_AT_1_GEV / 0.33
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
                hit = step if step < band_end else step - size
                if is_taken(grid, hit):
                    continue
                pair = _pair(grid, hit, last)
                if not _passes(pair, cuts):
                    continue
                chain.hits[0] = last
                chain.hits[1] = hit
                if found == len(rows):
                    return found + 1
                found += _follow(grid, pair, cuts, chain, rows[found], summaries[found : found + 1])
    return found


@inlined
def _partner_window(grid: Grid, hit: int, layer: int, cuts: Cuts) -> tuple[float, float, tuple[int, int]]:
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
def _pair(grid: Grid, hit: int, last: int) -> Pair:
    x, y, z = grid.points[hit, 0], grid.points[hit, 1], grid.points[hit, 2]
    dx, dy, dz = grid.points[last, 0] - x, grid.points[last, 1] - y, grid.points[last, 2] - z
    chord = math.sqrt(dx * dx + dy * dy)
    radius, outer_radius = grid.points[hit, 3], grid.points[last, 3]
    curvature = 2 * (x * dy - y * dx) / (radius * outer_radius * chord)
    path = arc(chord, curvature)
    slope = dz / path
    return Pair(
        dx / chord,
        dy / chord,
        chord,
        path,
        radius,
        outer_radius,
        curvature,
        slope,
        z - slope * arc(radius, curvature),
    )


@inlined
def _blur(pair: Pair, cuts: Cuts) -> float:
    """Return the error of a pair's curvature that an unknown distance from the beam gives."""
    return 2 * cuts.impact / (pair.radius * pair.outer_radius)


@inlined
def _passes(pair: Pair, cuts: Cuts) -> bool:
    return (
        abs(pair.z0 - cuts.z_mean) < cuts.z_window
        and cuts.min_curvature <= abs(pair.curvature) < cuts.max_curvature + IMPACT_WINDOW * _blur(pair, cuts)
        and pair.outer_radius > pair.radius
    )


@inlined
def _seed(grid: Grid, pair: Pair, chain: Chain) -> Helix:
    """Return the helix of a pair at its inner hit. Its errors are those of the two hits without the beam."""
    hit = chain.hits[1]
    x, y, z = grid.points[hit, 0], grid.points[hit, 1], grid.points[hit, 2]
    sin = pair.curvature * pair.chord / 2
    cos = math.sqrt(max(1 - sin * sin, 0.0))
    heading = (pair.cos * cos + pair.sin * sin, pair.sin * cos - pair.cos * sin)
    curvature = pair.curvature / bending(z)
    helix = Helix(
        x,
        y,
        z,
        heading[0],
        heading[1],
        curvature,
        pair.slope,
        Circle(0.0, 0.0, 0.0, 0.0, 0.0, 0.0),
        Rise(0.0, 0.0, 0.0),
    )
    uu, ww = hit_errors(helix, chain.layers[1])
    outer_uu, outer_ww = hit_errors(helix, chain.layers[0])
    inverse = 1 / pair.path
    # The azimuth is that of the chord, less half the turn, whatever the curvature is.
    lever = pair.path * bending(z) / 2
    pp = (uu + outer_uu) * inverse**2 + lever**2 * UNKNOWN_CURVATURE
    circle = Circle(uu, -uu * inverse, 0.0, pp, -lever * UNKNOWN_CURVATURE, UNKNOWN_CURVATURE)
    return with_errors(helix, circle, Rise(ww, -ww * inverse, (ww + outer_ww) * inverse**2))


@inlined
def _seed_odds(grid: Grid, pair: Pair, cuts: Cuts, chain: Chain) -> float:
    """The density of true partners, from the spectra of the curvature and of z0, over that of all hits."""
    width = math.hypot(TYPICAL_CURVATURE, _blur(pair, cuts))
    of_curvature = 0.5 / width * (1 + (pair.curvature / width) ** 2) ** -1.5
    of_z0 = 0.375 / cuts.z_spread * (1 + ((pair.z0 - cuts.z_mean) / cuts.z_spread) ** 2 / 4) ** -2.5
    jacobian = 2 * pair.outer_radius / (pair.radius * pair.chord**2)
    layer = chain.layers[1]
    band = band_of(layer, grid.points[chain.hits[1], 2] if layer < BARRELS else pair.radius)
    chance = grid.density[layer, band] / (1.0 if layer < BARRELS else abs(pair.slope))
    return cuts.prior + math.log(of_curvature * of_z0 * jacobian / chance)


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


@inlined
def _follow(
    grid: Grid, pair: Pair, cuts: Cuts, chain: Chain, rows: np.ndarray, summaries: np.ndarray
) -> bool:
    """Follow the pair that starts `chain`. Return whether it gave a candidate."""
    helix = _seed(grid, pair, chain)
    layer = chain.layers[1]
    curvature = math.sqrt(helix.curvature**2 + _blur(pair, cuts) ** 2)
    innermost = helix
    count = kept = 2
    holes = inner_holes = 0
    odds = pending = 0.0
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
    if kept < cuts.fewest_layers:
        return False
    chain.gains[1] = _seed_odds(grid, pair, cuts, chain)
    if chain.gains[1] + odds + late_start < HOPELESS:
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
    return summary.odds > cuts.least_odds and rows[2] != NONE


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
