"""Grows an event's seeds into candidates, and gives each hit to at most one of them."""

import heapq
from typing import Any

import numpy as np

from trackfpga.core.compiling import compiled
from trackfpga.detectors.panda.cells import CELLS
from trackfpga.detectors.panda.geometry import PITCH
from trackfpga.methods.kalman.following import NO_HIT, Cuts, Event, Followed, follow
from trackfpga.methods.kalman.kalman import (
    QOP,
    STATE,
    TX,
    TY,
    X,
    Y,
    across_wires,
    copy_estimate,
    scale,
    softness_of,
    step,
    update,
)

SLOPE_SPREAD, QOP_SPREAD = 0.1, 0.5
"""What is assumed of a particle before its first hit."""
STRAY_SPREAD, STRAY_FACTOR, STRAY_HITS = 30.0, 2.0, 6
"""A seed of so many hits that gives no whole track is tried again. It may then miss the target by so many cm,
and be that much steeper and softer: a fifth of a collision's particles are born elsewhere."""
AIM_DOUBT = 4.0
"""Widens a seed's covariance: its fit is linearised about a stiff track, and it may hold a stray hit."""
FORGETTING = 25.0
"""A pass starts from the last one's result, with its covariance this much wider, so that hits hardly
count twice. Much wider, and the way across the dipole's long gaps would be forgotten too."""
WHOLE_TRACK = 40


@compiled
def find_in_events(
    hits: np.ndarray,
    starts: np.ndarray,
    seed_hits: np.ndarray,
    seed_offsets: np.ndarray,
    event_seeds: np.ndarray,
    planes: np.ndarray,
    cuts: Cuts,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return each hit's track, or -1, and side, and each track's estimate at its first hit, and score.

    Event e has the hits `starts[e * CELLS]` onwards, and the seeds `event_seeds[e]` onwards.
    """
    owner = np.full(len(hits), -1)
    side = np.zeros(len(hits))
    estimates = np.empty((len(hits) // cuts.min_hits, 6, 5))
    scores = np.empty(len(estimates))
    tracks = 0
    taken, covered = np.zeros(len(hits), np.bool_), np.zeros(len(hits), np.bool_)
    for number in range(len(event_seeds) - 1):
        event = Event(hits, starts[number * CELLS :], taken)
        own_offsets = seed_offsets[event_seeds[number] : event_seeds[number + 1] + 1]
        # A seed that led onto another's track gets a second chance, once that track's hits are gone.
        for _ in range(cuts.rounds):
            earlier = tracks
            candidates = _grow_seeds(seed_hits, own_offsets, covered, event, planes, cuts)
            # Best first, each with the number of tracks that there were when it was grown.
            queue = [(-candidate.score, place, tracks) for place, candidate in enumerate(candidates)]
            heapq.heapify(queue)
            while len(queue):
                _, place, grown_at = heapq.heappop(queue)
                best = candidates[place]
                own = _hits_of(best)
                contested = _count(taken, own) > 0
                # With the better tracks' hits gone, a short candidate may now find its way across a gap.
                if contested or (grown_at < tracks and len(own) < WHOLE_TRACK):
                    again = _there_and_back(best, event, planes, cuts)
                    if contested or again.score > best.score:
                        candidates[place] = best = again
                    if _acceptable(best, cuts):
                        heapq.heappush(queue, (-best.score, place, tracks))
                    continue
                for choice in best.hits.ravel():
                    if choice != NO_HIT:
                        taken[choice // 2] = True
                        owner[choice // 2] = tracks
                        side[choice // 2] = choice % 2 * 2 - 1
                copy_estimate(best.estimate, estimates[tracks])
                scores[tracks] = best.score
                tracks += 1
            if tracks == earlier:
                break
    return owner, side, estimates[:tracks], scores[:tracks]


@compiled
def _grow_seeds(
    seed_hits: np.ndarray,
    offsets: np.ndarray,
    covered: np.ndarray,
    event: Event,
    planes: np.ndarray,
    cuts: Cuts,
) -> list[Followed]:
    """Return the candidates of all seeds, but for those that lie mostly on a candidate already."""
    for hit in range(event.starts[0], event.starts[CELLS]):
        covered[hit] = event.taken[hit]
    candidates = []
    for number in range(len(offsets) - 1):
        seed = seed_hits[offsets[number] : offsets[number + 1]]
        if _count(covered, seed) > cuts.max_covered * len(seed):
            continue
        candidate = _grow(seed, np.bool_(False), event, planes, cuts)
        if len(seed) >= STRAY_HITS and len(_hits_of(candidate)) < WHOLE_TRACK:
            stray = _grow(seed, np.bool_(True), event, planes, cuts)
            candidate = stray if stray.score > candidate.score else candidate
        if _acceptable(candidate, cuts):
            candidates.append(candidate)
            for hit in _hits_of(candidate):
                covered[hit] = True
    return candidates


@compiled
def _grow(seed: np.ndarray, stray: bool, event: Event, planes: np.ndarray, cuts: Cuts) -> Followed:
    start = _aim(seed, stray, event, planes, cuts)
    upstream = follow(start, event.hits[seed[-1]].plane, np.int64(-1), event, planes, cuts)
    return _there_and_back(upstream, event, planes, cuts) if upstream.score > 0 else upstream


@compiled
def _aim(seed: np.ndarray, stray: bool, event: Event, planes: np.ndarray, cuts: Cuts) -> np.ndarray:
    """Fit the seed's wires alone, from the target on. Return the estimate at its last hit."""
    first, estimate, z = event.hits[seed[0]], np.zeros((6, 5)), planes[0].z
    estimate[STATE, TX] = first.wire / planes[first.plane].z
    estimate[STATE, X] = z * estimate[STATE, TX]
    factor, miss = (STRAY_FACTOR, STRAY_SPREAD) if stray else (1.0, cuts.target_spread)
    estimate[QOP, QOP] = (factor * QOP_SPREAD) ** 2
    for position, slope in ((X, TX), (Y, TY)):
        estimate[slope, slope] = (factor * SLOPE_SPREAD) ** 2
        estimate[position, slope] = estimate[slope, position] = z * estimate[slope, slope]
        estimate[position, position] = z**2 * estimate[slope, slope] + miss**2
    plane = np.int64(0)
    for index in seed:
        hit = event.hits[index]
        while plane < hit.plane:
            step(estimate, planes, plane, np.int64(1), softness_of(estimate), cuts.field_roughness)
            plane += 1
        position, spread, _ = across_wires(estimate, planes[plane].dxdy)
        update(estimate, planes[plane].dxdy, hit.wire - position, spread + PITCH**2 / 12)
    estimate[:STATE] *= AIM_DOUBT
    return estimate


@compiled
def _there_and_back(upstream: Followed, event: Event, planes: np.ndarray, cuts: Cuts) -> Followed:
    """Choose all hits afresh, each way. This finds those that the seed missed, and drops its wrong ones."""
    downstream = follow(_forget(upstream.estimate), upstream.plane, np.int64(1), event, planes, cuts)
    return follow(_forget(downstream.estimate), downstream.plane, np.int64(-1), event, planes, cuts)


@compiled
def _forget(estimate: np.ndarray) -> np.ndarray:
    """Widen the covariance, but no parameter's beyond what is assumed before any hit."""
    widest = (np.inf, 10.0, SLOPE_SPREAD / 5, SLOPE_SPREAD / 5, QOP_SPREAD)
    wider = estimate.copy()
    wider[:STATE] = (estimate[:STATE] + estimate[:STATE].T) / 2  # or rounding errors would grow with it
    for row in range(5):
        scale(wider, row, max(1.0, min(np.sqrt(FORGETTING), widest[row] / np.sqrt(estimate[row, row]))))
    return wider


@compiled
def _acceptable(candidate: Followed, cuts: Cuts) -> bool:
    hits = len(_hits_of(candidate))
    return hits >= cuts.min_hits and candidate.score >= cuts.min_hit_score * hits


@compiled
def _hits_of(candidate: Followed) -> list[int]:
    return [hit // 2 for hit in candidate.hits.ravel() if hit != NO_HIT]


@compiled
def _count(marked: np.ndarray, hits: Any) -> int:
    total = 0
    for hit in hits:
        total += marked[hit]
    return total
