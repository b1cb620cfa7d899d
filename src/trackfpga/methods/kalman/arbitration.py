"""Grows an event's seeds into candidates, and gives each hit to at most one of them."""

import heapq
import math
from typing import Any, NamedTuple, Self

import numpy as np

from trackfpga.core.compiling import compiled, lean
from trackfpga.methods.kalman.aiming import QOP_SPREAD, SLOPE_SPREAD, TIME_STEPS, aim, aim_in_time
from trackfpga.methods.kalman.candidates import TRACK, Cuts, Event, copy_track, has_marked, mark
from trackfpga.methods.kalman.following import Beam, follow
from trackfpga.methods.kalman.kalman import ESTIMATE, PARAMETERS, QOP, TY, Y, copy_estimate, cov, scale, step

STRAY_HITS, STRAY_ODDS = 6, 0.25
"""A seed of so many hits may be of a particle that was born elsewhere. A fifth of a collision's are."""
SECOND_AIM_ODDS = 0.05
"""If a seed gives no whole track, its other aim is tried too, unless that is less likely than this."""
FORGETTING = 25.0
"""A pass starts from the last one's result, with its covariance this much wider, so that hits hardly
count twice. Much wider, and the way across the dipole's long gaps would be forgotten too."""
WIDEST = (np.inf, 10.0, SLOPE_SPREAD / 5, SLOPE_SPREAD / 5, QOP_SPREAD, 4.0)
"""No parameter's error is widened beyond this."""
WHOLE_TRACK, DENSE = 40, 0.9
"""In hits, and in hits for each layer that a track spans."""
HEIGHT_DOUBT, RISE_DOUBT = 5.0, 0.05
"""In y (cm) and dy/dz, of a track with many holes: at a wrong height, it misses the skewed layers."""


class Workspace(NamedTuple):
    """Memory that is used again for every seed."""

    beam: Beam
    estimates: np.ndarray
    """Two aims, and the start of a pass."""
    costs: np.ndarray
    trials: np.ndarray
    """Two tracks: another try of a candidate, and a pass upstream."""
    covered: np.ndarray
    """Whether each hit is on a candidate."""

    @classmethod
    def of(cls, hits: int, cuts: Cuts) -> Self:
        beam = Beam.of(cuts.beam, hits + 1)
        return cls(
            beam, np.zeros((3, ESTIMATE)), np.zeros(TIME_STEPS), np.zeros(2, TRACK), np.zeros(hits, bool)
        )


@compiled
def arbitrate(
    seed_hits: np.ndarray, offsets: np.ndarray, event: Event, cuts: Cuts, work: Workspace, tracks: np.ndarray
) -> int:
    """Fill `tracks` from the seeds `seed_hits[offsets[s]:offsets[s + 1]]`, and return their number."""
    candidates = np.zeros(len(offsets) - 1, TRACK)
    spent = np.zeros(len(candidates), np.bool_)
    found = 0
    # A seed that led onto another's track gets a second chance, once that track's hits are gone.
    for _ in range(cuts.rounds):
        earlier = found
        for hit in range(event.starts[0], event.starts[-1]):
            work.covered[hit] = event.taken[hit]
        # Best first, each with the number of tracks that there were when it was grown.
        queue = [(0.0, 0, 0) for _ in range(0)]
        for number in range(len(candidates)):
            seed = seed_hits[offsets[number] : offsets[number + 1]]
            if spent[number] or _count(work.covered, seed) > cuts.max_covered * len(seed):
                continue
            _grow(seed, event, cuts, work, candidates[number])
            spent[number] = not _acceptable(candidates[number], cuts)
            if not spent[number]:
                mark(candidates[number], work.covered)
                heapq.heappush(queue, (-candidates[number].score, number, found))
        while len(queue):
            _, number, grown_at = heapq.heappop(queue)
            best, again = candidates[number], work.trials[0]
            contested = has_marked(best, event.taken)
            # With the better tracks' hits gone, a short candidate may now find its way across a gap.
            if contested or (grown_at < found and best.count < WHOLE_TRACK):
                copy_track(best, again)
                _there_and_back(again, event, cuts, work)
                if contested or again.score > best.score:
                    copy_track(again, best)
                if _acceptable(best, cuts):
                    heapq.heappush(queue, (-best.score, number, found))
                continue
            mark(best, event.taken)
            copy_track(best, tracks[found])
            found += 1
        if found == earlier:
            break
    return found


@lean
def _grow(seed: np.ndarray, event: Event, cuts: Cuts, work: Workspace, track: Any) -> None:
    stray_odds = -np.inf
    from_target = aim(seed, np.bool_(False), event, cuts, work.estimates[0])
    if len(seed) >= STRAY_HITS:
        stray_odds = (
            aim(seed, np.bool_(True), event, cuts, work.estimates[1]) - from_target + math.log(STRAY_ODDS)
        )
    likelier = int(stray_odds > 0)
    _grow_from(work.estimates[likelier], seed, event, cuts, work, track)
    whole = track.count >= WHOLE_TRACK or _is_dense(track, event.planes[track.first].layer_id, event, cuts)
    if not whole and abs(stray_odds) < -math.log(SECOND_AIM_ODDS):
        _grow_from(work.estimates[1 - likelier], seed, event, cuts, work, work.trials[0])
        if work.trials[0].score > track.score:
            copy_track(work.trials[0], track)


@lean
def _grow_from(
    start: np.ndarray, seed: np.ndarray, event: Event, cuts: Cuts, work: Workspace, track: Any
) -> None:
    aim_in_time(seed, event, start, work.estimates[2], work.costs)
    follow(start, np.int64(event.hits[seed[-1]].plane), np.int64(-1), event, cuts, work.beam, track)
    if track.score > cuts.min_seed_score:
        _there_and_back(track, event, cuts, work)
    else:
        track.count = 0


@lean
def _there_and_back(track: Any, event: Event, cuts: Cuts, work: Workspace) -> None:
    """Choose all hits afresh, each way. This finds those that the seed missed, and drops its wrong ones."""
    start, first = work.estimates[2], track.first
    copy_estimate(track.start, start)
    _forget(start)
    follow(start, track.first, np.int64(1), event, cuts, work.beam, track)
    if track.count < cuts.min_hits // 2:
        return
    # The estimate at the first hit is still that of the pass before, which may have lacked the momentum.
    copy_estimate(track.start, start)
    for plane in range(first, track.first):
        step(start, event.planes, plane, np.int64(1), 0.0, 0.0)
    start[QOP] = track.end[QOP]
    scale(start, QOP, math.sqrt(track.end[cov(QOP, QOP)] / start[cov(QOP, QOP)]))
    copy_estimate(start, track.start)
    if (
        track.first == first
        and event.planes[first].layer_id <= 2
        and _is_dense(track, np.int64(1), event, cuts)
    ):
        return  # nothing is left to find upstream
    back = work.trials[1]
    copy_track(track, back)
    copy_estimate(track.end, start)
    _forget(start)
    if not _is_dense(track, event.planes[track.first].layer_id, event, cuts):
        start[cov(Y, Y)] += HEIGHT_DOUBT**2
        start[cov(TY, TY)] += RISE_DOUBT**2
    follow(start, track.last, np.int64(-1), event, cuts, work.beam, back)
    # A pass can go astray at a kink that the other one got over.
    if back.score > track.score:
        copy_track(back, track)


@lean
def _is_dense(track: Any, first_layer: int, event: Event, cuts: Cuts) -> bool:
    """Whether a track lacks few hits from that layer to its end."""
    layers = event.planes[track.last].layer_id - first_layer + 1
    return track.count >= max(cuts.min_hits, DENSE * layers)


@lean
def _forget(estimate: np.ndarray) -> None:
    for parameter in range(PARAMETERS):
        room = WIDEST[parameter] / math.sqrt(estimate[cov(parameter, parameter)])
        scale(estimate, parameter, max(1.0, min(math.sqrt(FORGETTING), room)))


@lean
def _acceptable(track: Any, cuts: Cuts) -> bool:
    return track.count >= cuts.min_hits and track.score >= cuts.min_hit_score * track.count


@lean
def _count(marked: np.ndarray, hits: np.ndarray) -> int:
    total = 0
    for hit in hits:
        total += marked[hit]
    return total
