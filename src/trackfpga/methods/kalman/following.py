"""Follows a track through the layers, trying each nearby hit on both sides of its wire.

A path's score is the log of how much likelier its hits are as one track than as background.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from trackfpga.core.compiling import inlined, lean
from trackfpga.detectors.panda.geometry import GAS_RADIUS, PITCH
from trackfpga.detectors.panda.planes import PLANES
from trackfpga.detectors.panda.readout import TAIL_SPREAD
from trackfpga.methods.kalman.acceptance import surely_in_tubes, surely_past_tubes
from trackfpga.methods.kalman.candidates import NO_HIT, Cuts, Event, recount
from trackfpga.methods.kalman.isochrones import delay, is_timed, isochrone
from trackfpga.methods.kalman.kalman import (
    ESTIMATE,
    TIME,
    Y,
    across_wires,
    copy_estimate,
    cov,
    softness_of,
    step,
    through_time,
    update,
)

PATH = np.dtype(
    [(name, "f8") for name in ("score", "residual", "variance", "lever")]
    + [(name, "i8") for name in ("holes", "gaps", "last_layer", "recent", "parent", "hit")]
)
"""`hit` is as in `TRACK`. `holes` counts those in a row. `recent` holds the last hits and their sides,
`HIT_BITS` for each."""
HIT_BITS = 15
GAP_LAYERS = 8
HIDDEN_SPREAD = 0.1
"""Only a path that is known to so many cm can say which tube would have hidden its hit."""
SURE_SPREAD, SURE_CHI2 = 0.04, 5.0
"""A path that is known to so many cm, and finds a hit within this chi2, does not try to do without it."""
TIME_SLACK = 4.0
"""ns by which a drift time may lie outside the curve."""
PULSE_GAIN, LATE_PULSE_GAIN, EARLY_PULSE_GAIN = 1.0, -1.0, -2.0
"""The score of a pulse that ends when it should, and the least of one that ends late, as after a second
particle, or early."""


class Beam(NamedTuple):
    """The memory of a search. Most of it is there twice: for the last layer, and for this one."""

    estimates: np.ndarray
    """Best path first."""
    paths: np.ndarray
    ranking: np.ndarray
    """The places in `paths`, best first."""
    history: np.ndarray
    """By plane and rank: two hits and the parent's rank."""
    near: np.ndarray
    """The hits of this layer that some path may reach."""

    @classmethod
    def of(cls, width: int, most_hits: int) -> Self:
        estimates, paths = np.zeros((2, width, ESTIMATE)), np.zeros((2, width), PATH)
        history = np.zeros((PLANES, width, 3), np.int64)
        return cls(
            estimates, paths, np.tile(np.arange(width), (2, 1)), history, np.zeros(most_hits, np.int64)
        )


@lean
def follow(
    start: np.ndarray, plane: int, heading: int, event: Event, cuts: Cuts, beam: Beam, track: Any
) -> None:
    """Make `track` the best path from the estimate `start` at `plane` onwards: a beam search.

    A path may end at any hit, as particles are born and stop within the detector. Its estimate there becomes
    the track's `end`, or its `start` on the way upstream.
    """
    planes = event.planes
    reached = track.end if heading > 0 else track.start
    copy_estimate(start, beam.estimates[0, 0])
    copy_estimate(start, reached)
    path = beam.paths[0, beam.ranking[0, 0]]
    path.score, path.holes, path.gaps = 0.0, 0, 0
    path.recent, path.last_layer = 0, planes[plane].layer_id
    old, alive = np.int64(0), np.int64(1)
    track.score, best_plane, best_rank = 0.0, plane, np.int64(-1)
    roughness = cuts.field_roughness / cuts.scattering
    for at in range(plane, PLANES if heading > 0 else 0, heading):
        for rank in range(alive if at != plane else 0):
            running = beam.estimates[old, rank]
            if not step(
                running, planes, at - heading, heading, cuts.scattering**2 * softness_of(running), roughness
            ):
                beam.paths[old, beam.ranking[old, rank]].holes = cuts.max_holes + 1
        if not planes[at].layer_id:
            continue
        near = _gather(beam, old, alive, planes[at], event, cuts)
        count = np.int64(0)
        for rank in range(alive):
            if beam.paths[old, beam.ranking[old, rank]].holes <= cuts.max_holes:
                count = _offer_hits(beam, old, rank, near, planes[at], event, cuts, count)
        new, alive = 1 - old, np.int64(0)
        lowest = beam.paths[new, beam.ranking[new, 0]].score - cuts.beam_depth
        while alive < count and beam.paths[new, beam.ranking[new, alive]].score >= lowest:
            path, running = beam.paths[new, beam.ranking[new, alive]], beam.estimates[new, alive]
            parent = beam.paths[old, beam.ranking[old, path.parent]]
            copy_estimate(beam.estimates[old, path.parent], running)
            path.last_layer, path.gaps = parent.last_layer, parent.gaps
            second = NO_HIT
            if path.hit != NO_HIT:
                update(running, planes[at].dxdy, path.lever, path.residual, path.variance)
                if near > 1:
                    second = _take_neighbour(
                        running, path.hit // 2, beam.near[:near], planes[at], event, cuts
                    )
                path.gaps += abs(planes[at].layer_id - path.last_layer) >= GAP_LAYERS
                path.last_layer = planes[at].layer_id
                # Charged within the beam, a gap would end a path before its later hits could pay for it.
                score = path.score - cuts.gap_cost * path.gaps
                if score > track.score:
                    track.score, best_plane, best_rank = score, at, alive
                    copy_estimate(running, reached)
            beam.history[at, alive, 0] = path.hit
            beam.history[at, alive, 1] = second
            beam.history[at, alive, 2] = path.parent
            alive += 1
        if not alive:
            break
        old = new

    for at in range(PLANES):
        track.hits[at, 0] = track.hits[at, 1] = NO_HIT
    for at in range(best_plane, plane - heading, -heading):
        if planes[at].layer_id and best_rank >= 0:
            track.hits[at, 0] = beam.history[at, best_rank, 0]
            track.hits[at, 1] = beam.history[at, best_rank, 1]
            best_rank = beam.history[at, best_rank, 2]
    recount(track)


@inlined
def _gather(beam: Beam, old: int, alive: int, plane: Any, event: Event, cuts: Cuts) -> int:
    """Fill `beam.near`, and return its length. It includes earlier hits whose tubes may still be busy."""
    left, right, early, late = np.inf, -np.inf, np.inf, -np.inf
    for rank in range(alive):
        estimate = beam.estimates[old, rank]
        position, spread, stretch = across_wires(estimate, plane.dxdy)
        reach = math.sqrt(cuts.max_chi2 * spread) + PITCH * stretch
        left, right = min(left, position - reach), max(right, position + reach)
        early, late = min(early, estimate[TIME]), max(late, estimate[TIME])
    slack = 4 * math.sqrt(beam.estimates[old, 0, cov(TIME, TIME)]) + 2 * TIME_SLACK
    early, late = early - slack, late + slack + event.drift.longest
    index, end = event.starts[plane.layer_id], event.starts[plane.layer_id + 1]
    beyond = end
    while index < beyond:
        middle = (index + beyond) // 2
        index, beyond = (middle + 1, beyond) if event.hits[middle].wire < left else (index, middle)
    count = 0
    while index < end and event.hits[index].wire <= right:
        hit = event.hits[index]
        beam.near[count] = index
        count += not is_timed(hit) or (hit.time < late and _busy_until(hit, event) > early)
        index += 1
    return count


@inlined
def _busy_until(hit: Any, event: Event) -> float:
    return hit.time + event.drift.pulse_end if math.isnan(hit.end) else hit.end


@inlined
def _offer_hits(
    beam: Beam, old: int, rank: int, near: int, plane: Any, event: Event, cuts: Cuts, count: int
) -> int:
    """Add one path's ways through a layer to the new paths, and return their number."""
    estimate, path = beam.estimates[old, rank], beam.paths[old, beam.ranking[old, rank]]
    paths, ranking = beam.paths[1 - old], beam.ranking[1 - old]
    position, spread, stretch = across_wires(estimate, plane.dxdy)
    dx, dy = math.sqrt(spread), math.sqrt(estimate[cov(Y, Y)])
    past = surely_past_tubes(estimate, plane, position, dx, dy)
    hole = not past and surely_in_tubes(estimate, plane, position, dx, dy)
    reach = math.sqrt(cuts.max_chi2) * dx + PITCH * stretch
    earlier = (path.recent & (1 << HIT_BITS * (cuts.merge_hits - 1)) - 1) << HIT_BITS
    sure = False
    for place in range(0 if past else near):
        index = beam.near[place]
        hit = event.hits[index]
        if abs(hit.wire - position) > reach:
            continue
        radius, speed, error = isochrone(hit, event.drift, estimate[Y], estimate[TIME])
        own_variance = spread + (error * stretch) ** 2
        # A tube fires once, so another particle that came earlier, or nearer to the wire, hides this one.
        if hole and spread < HIDDEN_SPREAD**2 and abs(position - hit.wire) < PITCH / 2:
            hole = radius * stretch - 3 * math.sqrt(own_variance) > abs(position - hit.wire)
        if event.taken[index] or not _in_time(hit, estimate, event):
            continue
        for side in (-1, 1):
            lever = side * speed * stretch
            residual = hit.wire + side * radius * stretch - position
            variance = own_variance + through_time(estimate, plane.dxdy, lever)
            if residual**2 < cuts.max_chi2 * variance:
                chi2 = residual**2 / variance
                sure |= chi2 < SURE_CHI2 and variance < SURE_SPREAD**2
                background = max(cuts.background, cuts.crowding * hit.crowding)
                gain = (
                    _pulse_gain(hit, estimate, event)
                    - (math.log(2 * math.pi * variance * background**2) + chi2) / 2
                )
                choice = 2 * index + (side > 0)
                recent = earlier + (choice - 2 * event.starts[0] + 1) % (1 << HIT_BITS)
                count, slot = _rank(paths, ranking, count, path.score + gain, recent, cuts)
                if slot >= 0:
                    way = paths[slot]
                    way.holes, way.parent, way.hit = 0, rank, choice
                    way.residual, way.variance, way.lever = residual, variance, lever
    if not sure:
        count, slot = _rank(paths, ranking, count, path.score - hole * cuts.hole_cost, path.recent, cuts)
        if slot >= 0:
            paths[slot].holes, paths[slot].parent, paths[slot].hit = path.holes + hole, rank, NO_HIT
    return count


@inlined
def _in_time(hit: Any, estimate: np.ndarray, event: Event) -> bool:
    if not is_timed(hit):
        return True
    drift_time = delay(hit, estimate[Y], estimate[TIME])
    outside = max(-drift_time, drift_time - event.drift.longest) - TIME_SLACK
    return outside < 0 or outside**2 < 9 * estimate[cov(TIME, TIME)]


@inlined
def _pulse_gain(hit: Any, estimate: np.ndarray, event: Event) -> float:
    if math.isnan(hit.end):
        return 0.0
    late = hit.end - estimate[TIME] - event.drift.pulse_end
    least = LATE_PULSE_GAIN if late > 0 else EARLY_PULSE_GAIN
    return max(least, PULSE_GAIN - late * late * (0.5 / TAIL_SPREAD**2))


@inlined
def _rank(
    paths: np.ndarray, ranking: np.ndarray, count: int, score: float, recent: int, cuts: Cuts
) -> tuple[int, int]:
    """Make room for a path among the best. Return their new number, and its place in `paths` or -1.

    Paths that end in the same hits have much the same future, so only the best of them stays.
    Without that, the beam fills with one track's slight variations.
    """
    if count and score < paths[ranking[0]].score - cuts.beam_depth:
        return count, -1
    rank = min(count, cuts.beam - 1)
    if rank < count and paths[ranking[rank]].score >= score:
        return count, -1
    for rival in range(count):
        if paths[ranking[rival]].recent == recent:
            rank = rival
            break
    if rank < count and paths[ranking[rank]].score >= score:
        return count, -1
    count += rank == count
    slot = ranking[rank]
    while rank and paths[ranking[rank - 1]].score < score:
        ranking[rank] = ranking[rank - 1]
        rank -= 1
    ranking[rank] = slot
    paths[slot].score, paths[slot].recent = score, recent
    return count, slot


@inlined
def _take_neighbour(
    estimate: np.ndarray, taken: int, near: np.ndarray, plane: Any, event: Event, cuts: Cuts
) -> int:
    """Take in the hit of the next tube, if the track passes through that tube too."""
    position, spread, stretch = across_wires(estimate, plane.dxdy)
    wire = event.hits[taken].wire
    if abs(position - wire) < PITCH - GAS_RADIUS * stretch - 3 * math.sqrt(spread):
        return NO_HIT
    for index in near:
        hit = event.hits[index]
        if (
            PITCH / 2 < abs(hit.wire - wire) < 1.5 * PITCH
            and not event.taken[index]
            and _in_time(hit, estimate, event)
        ):
            radius, speed, error = isochrone(hit, event.drift, estimate[Y], estimate[TIME])
            outwards = math.copysign(stretch, position - hit.wire)
            residual = hit.wire + outwards * radius - position
            variance = spread + (error * stretch) ** 2 + through_time(estimate, plane.dxdy, outwards * speed)
            if residual**2 < cuts.max_chi2 * variance:
                update(estimate, plane.dxdy, outwards * speed, residual, variance)
                return 2 * index + (position > hit.wire)
    return NO_HIT
