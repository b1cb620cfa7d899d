"""Follows a track through the layers, trying each nearby hit on both sides of its wire.

A path's score is the log of how much likelier its hits are as one track than as background.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from trackfpga.core.compiling import compiled
from trackfpga.detectors.panda.geometry import GAS_RADIUS, PITCH
from trackfpga.methods.kalman.kalman import (
    across_wires,
    copy_estimate,
    softness_of,
    step,
    surely_in_tubes,
    surely_past_tubes,
    update,
)

NO_HIT = -1
PATH = np.dtype(
    [(name, "f8") for name in ("score", "residual", "variance")]
    + [(name, "i8") for name in ("holes", "gaps", "last_layer", "recent", "parent", "hit")]
)
"""`hit` is twice the hit's index, plus 1 where the track passes on the +x side of its wire.
`holes` counts those in a row. `recent` holds the last hits and their sides, `HIT_BITS` for each."""
HIT_BITS, RECENT_HITS = 12, 5
GAP_LAYERS = 8
HIDDEN_SPREAD = 0.1
"""Only a path that is known to so many cm can say which tube would have hidden its hit."""


class Cuts(NamedTuple):
    """The config's `Following`, in a form that compiled code can read."""

    target_spread: float
    beam: int
    beam_depth: float
    max_chi2: float
    background: float
    crowding: float
    hole_cost: float
    gap_cost: float
    max_holes: int
    scattering: float
    field_roughness: float
    min_hits: int
    min_hit_score: float
    rounds: int
    max_covered: float = 0.0  # a seed of one hit is covered or not


class Event(NamedTuple):
    hits: np.ndarray
    """As in `Straws`."""
    starts: np.ndarray
    """Each layer's first hit, by layer_id, and then the end of the last."""
    taken: np.ndarray
    """Whether each hit is on an accepted track."""


class Followed(NamedTuple):
    score: float
    plane: int
    """That of the last hit reached."""
    estimate: np.ndarray
    """At that plane."""
    hits: np.ndarray
    """As in `PATH`, with shape (planes, 2). An inclined track can fire two tubes of a layer."""


@compiled
def follow(
    start: np.ndarray, plane: int, heading: int, event: Event, planes: np.ndarray, cuts: Cuts
) -> Followed:
    """Return the best path from the estimate `start` at `plane` onwards: a beam search.

    A path may end at any hit, as particles are born and stop within the detector.
    """
    # The paths of the last layer and of this one, each with its estimate.
    estimates = np.empty((2, cuts.beam, 6, 5))
    paths = np.zeros((2, cuts.beam), PATH)
    history = np.empty((len(planes), cuts.beam, 3), np.int64)  # two hits and the parent
    copy_estimate(start, estimates[0, 0])
    paths[0, 0].last_layer = planes[plane].layer_id
    old, alive = 0, 1
    # The best path so far: where it has its last hit, its place in the beam there, and its estimate.
    best_score, best_plane, best_place = 0.0, plane, -1
    best_estimate = start.copy()
    for at in range(plane, len(planes) if heading > 0 else 0, heading):
        for n in range(alive if at != plane else 0):
            running = estimates[old, n]
            softness = cuts.scattering**2 * softness_of(running)
            if not step(
                running, planes, at - heading, heading, softness, cuts.field_roughness / cuts.scattering
            ):
                paths[old, n].holes = cuts.max_holes + 1
        if not planes[at].layer_id:
            continue
        new, count = paths[1 - old], 0
        for n in range(alive):
            if paths[old, n].holes <= cuts.max_holes:
                count = _offer_hits(estimates[old, n], paths[old, n], n, planes[at], event, cuts, new, count)
        alive = 0
        while alive < count and new[alive].score >= new[0].score - cuts.beam_depth:
            path, running = new[alive], estimates[1 - old, alive]
            copy_estimate(estimates[old, path.parent], running)
            path.last_layer = paths[old, path.parent].last_layer
            path.gaps = paths[old, path.parent].gaps
            second = NO_HIT
            if path.hit != NO_HIT:
                update(running, planes[at].dxdy, path.residual, path.variance)
                second = _take_neighbour(running, path, event, planes[at], cuts)
                path.gaps += abs(planes[at].layer_id - path.last_layer) >= GAP_LAYERS
                path.last_layer = planes[at].layer_id
                # Charged within the beam, a gap would end a path before its later hits could pay for it.
                score = path.score - cuts.gap_cost * path.gaps
                if score > best_score:
                    best_score, best_plane, best_place = score, at, alive
                    copy_estimate(running, best_estimate)
            history[at, alive, 0] = path.hit
            history[at, alive, 1] = second
            history[at, alive, 2] = path.parent
            alive += 1
        if not alive:
            break
        old = 1 - old

    hits = np.full((len(planes), 2), NO_HIT)
    for at in range(best_plane, plane - heading, -heading):
        if planes[at].layer_id and best_place >= 0:
            hits[at, 0], hits[at, 1], best_place = history[at, best_place]
    return Followed(best_score, best_plane, best_estimate, hits)


@compiled
def _offer_hits(
    estimate: np.ndarray,
    path: Any,
    parent: int,
    plane: Any,
    event: Event,
    cuts: Cuts,
    paths: np.ndarray,
    count: int,
) -> int:
    """Add one path's ways through a layer to the new `paths`, and return their number."""
    no_hit = (parent, NO_HIT, 0.0, 0.0)
    if surely_past_tubes(estimate, plane):
        return _rank(paths, count, path.score, path.recent, path.holes, no_hit)
    hole = surely_in_tubes(estimate, plane)
    position, spread, shortening = across_wires(estimate, plane.dxdy)
    reach = math.sqrt(cuts.max_chi2 * spread) + PITCH / shortening
    earlier = path.recent % (1 << HIT_BITS * (RECENT_HITS - 1)) << HIT_BITS
    for index in range(event.starts[plane.layer_id], event.starts[plane.layer_id + 1]):
        hit = event.hits[index]
        if hit.wire > position + reach:
            break
        if hit.wire < position - reach:
            continue
        variance = spread + (hit.error / shortening) ** 2
        # A tube fires once, so another particle that passed nearer to the wire hides this one.
        nearest = hit.iso / shortening - 3 * math.sqrt(variance)
        hole &= not (spread < HIDDEN_SPREAD**2 and nearest < abs(position - hit.wire) < PITCH / 2)
        if event.taken[index]:
            continue
        for side in (-1, 1):
            residual = hit.wire + side * hit.iso / shortening - position
            if residual**2 < cuts.max_chi2 * variance:
                background = max(cuts.background, cuts.crowding * hit.crowding)
                gain = -math.log(background * math.sqrt(2 * math.pi * variance)) - residual**2 / variance / 2
                choice = 2 * index + (side > 0)
                recent = earlier + (choice - 2 * event.starts[0] + 1) % (1 << HIT_BITS)
                count = _rank(
                    paths, count, path.score + gain, recent, 0, (parent, choice, residual, variance)
                )
    return _rank(paths, count, path.score - hole * cuts.hole_cost, path.recent, path.holes + hole, no_hit)


@compiled
def _rank(
    paths: np.ndarray,
    count: int,
    score: float,
    recent: int,
    holes: int,
    choice: tuple[int, int, float, float],
) -> int:
    """Insert a path among the best ones, which stay sorted.

    Paths that end in the same hits have the same future, so only the best of them stays. Without that, the
    beam fills with one track's slight variations.
    """
    place = count
    for rival in range(count):
        if paths[rival].recent == recent:
            if paths[rival].score >= score:
                return count
            place, count = rival, count - 1
            break
    while place and paths[place - 1].score < score:
        if place < len(paths):
            paths[place] = paths[place - 1]
        place -= 1
    if place < len(paths):
        path = paths[place]
        path.score, path.recent, path.holes = score, recent, holes
        path.parent, path.hit, path.residual, path.variance = choice
    return min(count + 1, len(paths))


@compiled
def _take_neighbour(estimate: np.ndarray, path: Any, event: Event, plane: Any, cuts: Cuts) -> int:
    """Take in the hit of the next tube, if the track passes through that tube too."""
    position, spread, shortening = across_wires(estimate, plane.dxdy)
    wire = event.hits[path.hit // 2].wire
    if abs(position - wire) < PITCH - GAS_RADIUS / shortening - 3 * math.sqrt(spread):
        return NO_HIT
    for index in range(event.starts[plane.layer_id], event.starts[plane.layer_id + 1]):
        hit = event.hits[index]
        if PITCH / 2 < abs(hit.wire - wire) < 1.5 * PITCH and not event.taken[index]:
            variance = spread + (hit.error / shortening) ** 2
            residual = hit.wire + math.copysign(hit.iso / shortening, position - hit.wire) - position
            if residual**2 < cuts.max_chi2 * variance:
                update(estimate, plane.dxdy, residual, variance)
                return 2 * index + (position > hit.wire)
    return NO_HIT
