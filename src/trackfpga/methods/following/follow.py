"""From pairs of hits to candidates: inward to the beam, and from there outward through all layers."""

import math
from typing import NamedTuple

import numpy as np

from trackfpga.core.compiling import compiled, inlined, lean
from trackfpga.methods.following.crossing import INWARD, NONE, OUTWARD, best_match, next_layer
from trackfpga.methods.following.grid import BANDS, SECTORS, Grid, band_of, is_taken, run_of
from trackfpga.methods.following.helix import (
    Helix,
    advanced,
    arc,
    hit_errors,
    loosened,
    residual,
    scattered,
    variances,
    with_circle_update,
    with_rise_update,
)
from trackfpga.methods.following.layers import IS_PIXEL, LAYERS
from trackfpga.methods.following.seeds import (
    Cuts,
    Pair,
    beam_error,
    blur,
    from_beam,
    pair_of,
    partner_window,
    passes,
    seed_helix,
    seed_odds,
)

MOST_HITS = 32
MOST_IN_LAYER = 4
MISS = -3.5
"""The logarithm of the chance that a layer has no hit of a track, or that the track ends there."""
OVERLAP = -1.5
"""That of a hit on a second sensor of a layer."""
WEAKEST_END = -2.0
"""The hits at the end of a track stay if they gain this much."""
HOPELESS = -6.0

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
        low, high, sectors = partner_window(grid, last, inner, cuts)
        if high < LAYERS[inner].low or low > LAYERS[inner].high:
            continue
        for band in range(band_of(inner, low), band_of(inner, high) + 1):
            first, end, band_end, size = run_of(grid, inner, band, sectors)
            for step in range(first, end):
                hit = step if step < band_end else step - size
                if is_taken(grid, hit):
                    continue
                pair = pair_of(grid, hit, last)
                if not passes(pair, cuts):
                    continue
                chain.hits[0] = last
                chain.hits[1] = hit
                if found == len(rows):
                    return found + 1
                found += _follow(grid, pair, cuts, chain, rows[found], summaries[found : found + 1])
    return found


@inlined
def _updated(grid: Grid, helix: Helix, layer: int, hit: int) -> Helix:
    point = residual(helix, grid.points[hit, 0], grid.points[hit, 1], grid.points[hit, 2])
    error_u, error_w = hit_errors(helix, layer)
    return with_rise_update(with_circle_update(helix, point, error_u), point, error_w)


@inlined
def _softest(helix: Helix) -> float:
    """Return the curvature to scatter by: the fitted one, but no less than its error."""
    return math.sqrt(helix.curvature**2 + helix.circle.kk)


@inlined
def _follow(
    grid: Grid, pair: Pair, cuts: Cuts, chain: Chain, rows: np.ndarray, summaries: np.ndarray
) -> bool:
    """Follow the pair that starts `chain`. Return whether it gave a candidate."""
    helix = seed_helix(pair, chain.layers[1], chain.layers[0])
    layer = chain.layers[1]
    curvature = math.sqrt(helix.curvature**2 + blur(pair, cuts) ** 2)
    innermost = helix
    count = kept = 2
    holes = inner_holes = 0
    odds = pending = 0.0
    # The filter is kept free of the beam, which only guides each search: else it would count at every layer.
    while count < MOST_HITS:
        helix = scattered(helix, layer, curvature, 1.0)
        guide = from_beam(helix, layer, curvature, cuts)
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
        # A track from afar may start anywhere, so its fourth hit must beat chance.
        if pending > (MISS if kept == 2 or not cuts.impact else 0.0):
            odds += pending
            innermost, kept, pending, inner_holes = helix, count, 0.0, 0
    late_start = (MISS / 4 if cuts.impact else MISS) * (inner_holes > 0)
    if kept < cuts.fewest_layers:
        return False
    chain.gains[1] = seed_odds(grid, pair, cuts, chain.layers[1])
    if chain.gains[1] + odds + late_start < HOPELESS:
        return False

    summary = summaries[0]
    summary.odds = late_start
    summary.seed_odds = chain.gains[1]
    summary.inner_holes = inner_holes
    start = _start(innermost, chain.layers[kept - 1], curvature, cuts, summaries)
    _follow_outward(grid, start, chain, kept, rows, summaries)
    return summary.odds > cuts.least_odds and rows[2] != NONE


@lean
def _start(innermost: Helix, layer: int, curvature: float, cuts: Cuts, summaries: np.ndarray) -> Helix:
    """Note where a track passes the beam, and return the helix from which to follow it outward."""
    summary = summaries[0]
    innermost = scattered(innermost, layer, curvature, 1.0)
    beam = residual(innermost, 0.0, 0.0, 0.0)
    radius = math.sqrt(innermost.x**2 + innermost.y**2)
    summary.impact = beam.u
    summary.impact_pull = beam.u / math.sqrt(
        variances(innermost, beam)[0] + beam_error(innermost, layer, curvature)
    )
    summary.first_radius = radius
    start = from_beam(innermost, layer, curvature, cuts)
    summary.z0 = start.z - start.slope * arc(radius, start.curvature)
    summary.slope = start.slope
    return loosened(start, 4.0)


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
            match = best_match(grid, helix, layer, rows[first:count])
            hit = match.hit if match.gain + OVERLAP > 0 and count - first < MOST_IN_LAYER else NONE
            if hit != NONE:
                summary.chi2 += match.chi2
                summary.overlap_odds += match.gain + OVERLAP
        if count > first:
            summary.odds += gain + MISS * holes
            summary.holes += holes
            summary.layers += 1
            summary.chi2 += chi2
            summary.pixel_odds += gain * IS_PIXEL[layer]
            summary.pixel_layers += IS_PIXEL[layer]
            summary.pixel_hits += (count - first) * IS_PIXEL[layer]
            if chi2:  # the seed's two hits have none
                summary.weakest = min(summary.weakest, gain)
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
