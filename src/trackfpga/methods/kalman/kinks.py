"""Tells a deflected particle from one that handed on to another, and joins or cuts tracks to match."""

import heapq
import math
from typing import Any, NamedTuple

import numpy as np

from trackfpga.core.compiling import compiled, lean
from trackfpga.detectors.panda.planes import AIR_PER_CM, PLANES
from trackfpga.detectors.panda.readout import LIGHT_SPEED
from trackfpga.methods.kalman.candidates import NO_HIT, TRACK, Cuts, Event, copy_track, recount, set_kink
from trackfpga.methods.kalman.causes import CAUSE_TABLE, USUAL_KICK
from trackfpga.methods.kalman.fit import (
    CORE_SCATTERING,
    QOP_IGNORANCE,
    ROUGHNESS,
    Passes,
    bend,
    filter_hits,
    fit,
    log_likelihood,
)
from trackfpga.methods.kalman.kalman import (
    QOP,
    TIME,
    TX,
    TY,
    X,
    Y,
    copy_estimate,
    cov,
    disagreement,
    softness_of,
)

SUSPECT_CHI2, SUSPECT_PLANES = 15.0, 9
"""A kink is sought within so many planes of a hit at which the two parts of a track disagree that much."""
QOP_DOUBTS = (0.35, 0.7)
"""The shares of q/p that count as its error before a kink and after it, before any hit is seen."""
MAX_OVERLAP, MAX_GAP = 3, 30
"""Planes between two tracks that may be one."""
MAX_MISS, MAX_MISS_PER_CM, MAX_LATENESS = 2.0, 0.08, 10.0
"""cm, cm for each cm between them, and ns."""
MAX_JOINED_CHI2 = 2.5
"""For each hit."""
KNOWN_QOP = 0.3
"""c/GeV. A second piece that knows its q/p so well keeps it: an electron may have lost much momentum."""


class _Verdict(NamedTuple):
    parts_at: int
    """The plane after which another particle takes over, or 0 if none does."""
    chi2: float
    """As one particle."""


@compiled
def fit_with_kinks(
    tracks: np.ndarray, count: int, kick: float, event: Event, cuts: Cuts, passes: Passes
) -> int:
    """Fit the first `count` tracks. Join the pieces of one particle, and cut a pion from its muon.

    Return the new number of tracks, of which some are left with too few hits. `kick` is that of the dipole.
    """
    field = min(kick / USUAL_KICK, 1) ** 2
    trials = np.zeros(2, TRACK)
    free = np.ones(count, np.bool_)
    total = count
    for number in range(count):
        track = tracks[number]
        fit(track, event, passes)
        centre = _suspect(track, passes)
        if not centre:
            continue
        low, high = centre - SUSPECT_PLANES, centre + SUSPECT_PLANES
        verdict = _judge(track, low, high, field, event, cuts, passes, trials[1].kink)
        if verdict.parts_at:
            free[number] = False
            _cut(track, verdict.parts_at, passes, tracks[total])
            for part in (track, tracks[total]):
                if part.count >= cuts.min_hits:
                    fit(part, event, passes)
            total += 1
        elif track.kink.at:
            fit(track, event, passes)

    pairs = _facing_pairs(tracks[:count], event)
    while len(pairs):
        _, first, second = heapq.heappop(pairs)
        if free[first] and free[second]:
            track = trials[0]
            _join(tracks[first], tracks[second], track)
            ends = tracks[first].last, tracks[second].first
            low, high = min(ends) - MAX_OVERLAP, max(ends) + MAX_OVERLAP
            verdict = _judge(track, low, high, field, event, cuts, passes, trials[1].kink)
            if not verdict.parts_at and verdict.chi2 < MAX_JOINED_CHI2 * track.count:
                fit(track, event, passes)
                copy_track(track, tracks[first])
                tracks[second].count = 0
                free[first] = free[second] = False
    return total


@lean
def _suspect(track: Any, passes: Passes) -> int:
    """Return the plane at which the two parts of a fitted track disagree most, or 0 if they agree."""
    worst, centre = SUSPECT_CHI2, 0
    for plane in range(track.first + 1, track.last, 2):
        chi2, _ = disagreement(passes.down.after[plane], passes.up.before[plane], passes.scratch[0])
        if chi2 > worst:
            worst, centre = chi2, plane
    return centre


@lean
def _judge(
    track: Any, low: int, high: int, field: float, event: Event, cuts: Cuts, passes: Passes, kink: Any
) -> _Verdict:
    """Weigh each cause at each plane from `low` to `high` by its chance, and by how well it fits.

    The hits before a plane and those after it are filtered apart, so each cause only has to bridge the two
    estimates. The track gets the kink that is likeliest for one particle, if any. `kink` is scratch memory.
    """
    down, up, planes = passes.down, passes.up, event.planes
    bent, scratch = passes.scratch[0], passes.scratch[1]
    qop, softness = abs(track.start[QOP]), softness_of(track.start)
    known = 5 * math.sqrt(track.start[cov(QOP, QOP)])
    track.kink.at = 0
    for heading, doubt, done in ((1, QOP_DOUBTS[0], down), (-1, QOP_DOUBTS[1], up)):
        own = max(qop, abs(track.end[QOP])) if heading < 0 else qop
        spread = min(max(QOP_IGNORANCE, doubt * own), math.hypot(known, doubt * own))
        filter_hits(track, heading, spread, max(softness, own**2), ROUGHNESS, event, done)

    # The logs of the sums and of the largest terms, as one particle and as two.
    as_one, as_two, best_one, best_two, straight = -np.inf, -np.inf, -np.inf, -np.inf, -np.inf
    parts_at, least_chi2, straight_chi2 = 0, np.inf, np.inf
    for at in range(max(low, track.first), min(high, track.last)):
        apart = log_likelihood(down, at) + log_likelihood(up, at + 1)
        apart_chi2 = down.chi2[at] + up.chi2[at + 1]
        chi2, determinant = disagreement(down.after[at], up.before[at], scratch)
        unbent = apart - (chi2 + math.log(determinant)) / 2
        if unbent > straight:
            straight = unbent
            straight_chi2 = apart_chi2 + chi2
        dz = planes[at + 1].z - planes[at].z
        thickness = planes[at].thickness + AIR_PER_CM * dz
        for cause in CAUSE_TABLE:
            chance = (
                cause.per_cm * dz * max(qop, 0.05)
                + (cause.per_radiation_length + field * cause.per_field) * thickness
            )
            set_kink(kink, at, cause.kept, cause.kept_spread, cause.kick)
            copy_estimate(down.after[at], bent)
            bend(bent, kink, 1 / cause.kept, CORE_SCATTERING**2 * softness, planes)
            chi2, determinant = disagreement(bent, up.before[at], scratch)
            weight = apart - (chi2 + math.log(determinant / chance**2)) / 2
            if not weight > -np.inf:
                continue
            if cause.new_particle:
                as_two = _log_sum(as_two, weight)
                if weight > best_two:
                    best_two, parts_at = weight, at
            else:
                as_one = _log_sum(as_one, weight)
                if weight > best_one:
                    best_one, least_chi2 = weight, apart_chi2 + chi2
                    set_kink(track.kink, at, cause.kept, cause.kept_spread, cause.kick)
    parts = as_two - _log_sum(as_one, straight) > math.log(cuts.decay_odds)
    if parts or straight > best_one:
        track.kink.at, least_chi2 = 0, straight_chi2
    if track.kink.at:
        track.start[cov(QOP, QOP)] += (QOP_DOUBTS[0] / 5 * qop) ** 2
    return _Verdict(parts_at if parts else 0, least_chi2)


@lean
def _log_sum(one: float, other: float) -> float:
    high = max(one, other)
    return high + math.log1p(math.exp(min(one, other) - high)) if high > -np.inf else high


@lean
def _cut(track: Any, at: int, passes: Passes, rest: Any) -> None:
    """Move the hits after the plane `at` to `rest`. The passes are those of `_judge`."""
    copy_track(track, rest)
    count = track.count
    for plane in range(PLANES):
        loser = track if plane > at else rest
        loser.hits[plane, 0] = loser.hits[plane, 1] = NO_HIT
    for part in (track, rest):
        recount(part)
        part.score *= part.count / count
    copy_estimate(passes.up.after[rest.first], rest.start)
    for part in (track, rest):
        part.start[cov(QOP, QOP)] = (QOP_IGNORANCE / 2) ** 2


@lean
def _join(first: Any, second: Any, track: Any) -> None:
    copy_track(first, track)
    copy_estimate(second.end, track.end)
    track.score += second.score
    for plane in range(second.first, second.last + 1):
        if track.hits[plane, 0] == NO_HIT:
            track.hits[plane, 0], track.hits[plane, 1] = second.hits[plane, 0], second.hits[plane, 1]
    recount(track)
    better = second if second.start[cov(QOP, QOP)] < first.start[cov(QOP, QOP)] else first
    track.start[QOP] = better.start[QOP]
    if second.start[cov(QOP, QOP)] > KNOWN_QOP**2:
        track.end[QOP] = better.start[QOP]
    track.start[cov(QOP, QOP)] = better.start[cov(QOP, QOP)] + (QOP_DOUBTS[0] / 5 * better.start[QOP]) ** 2


@compiled
def _facing_pairs(tracks: np.ndarray, event: Event) -> list[tuple[float, int, int]]:
    """Return a heap of the tracks of which the first ends about where the second begins, by their miss."""
    pairs = [(0.0, 0, 0) for _ in range(0)]
    for first in range(len(tracks)):
        for second in range(len(tracks)):
            one, other = tracks[first], tracks[second]
            if not (-MAX_OVERLAP <= other.first - one.last <= MAX_GAP and one.count and other.count):
                continue
            end, start = one.end, other.start
            dz = event.planes[other.first].z - event.planes[one.last].z
            miss_x = start[X] - end[X] - (end[TX] + start[TX]) / 2 * dz
            miss_y = start[Y] - end[Y] - (end[TY] + start[TY]) / 2 * dz
            miss = math.hypot(miss_x, miss_y) / (MAX_MISS + MAX_MISS_PER_CM * abs(dz))
            if (
                miss < 1
                and first != second
                and abs(start[TIME] - end[TIME] - dz / LIGHT_SPEED) < MAX_LATENESS
            ):
                heapq.heappush(pairs, (miss, first, second))
    return pairs
