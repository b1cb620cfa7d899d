"""Follows a track through the layers, trying each nearby hit on both sides of its wire.

A path's score is the log of how much likelier its hits are as one track than as background.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from trackfpga.core.compiling import compiled
from trackfpga.detectors.panda.geometry import GAS_RADIUS, PITCH
from trackfpga.methods.kalman.kalman import across_wires, step, surely_in_tubes, surely_past_tubes, update

NO_HIT = -1
PATH = np.dtype(
    [(name, "f8") for name in ("score", "chi2", "residual", "variance")]
    + [(name, "i8") for name in ("holes", "last_plane", "recent", "parent", "hit")]
)
"""`holes` counts those in a row. `recent` holds the last hits and their sides, `HIT_BITS` for each."""
HIT_BITS, RECENT_HITS = 12, 5


class Cuts(NamedTuple):
    """The config's `Following`, in a form that compiled code can read."""

    target_spread: float
    beam: int
    beam_depth: float
    max_chi2: float
    background: float
    hole_cost: float
    max_holes: int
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
    chi2: float
    plane: int
    """That of the last hit reached."""
    estimate: np.ndarray
    """At that plane."""
    hits: np.ndarray
    """Shape (planes, 2). An inclined track can fire two tubes of a layer."""


@compiled
def follow(
    start: np.ndarray, plane: int, heading: int, event: Event, planes: np.ndarray, cuts: Cuts
) -> Followed:
    """Return the best path from the estimate `start` at `plane` to the end of the detector: a beam search."""
    # The paths of the last layer and of this one. Each has its running estimate, and the one at its last hit.
    estimates, paths = np.empty((2, cuts.beam, 2, 6, 5)), np.zeros((2, cuts.beam), PATH)
    history = np.empty((len(planes), cuts.beam, 3), np.int64)  # two hits and the parent
    _copy(start, estimates[0, 0, 0])
    _copy(start, estimates[0, 0, 1])
    paths[0, 0].last_plane = plane
    old, alive, layers = 0, 1, []
    for at in range(plane, len(planes) if heading > 0 else 0, heading):
        for n in range(alive if at != plane else 0):
            if paths[old, n].holes <= cuts.max_holes and not step(
                estimates[old, n, 0], planes, at - heading, heading
            ):
                paths[old, n].holes = cuts.max_holes + 1
        if not planes[at].layer_id:
            continue
        if alive == 1 and paths[old, 0].holes > cuts.max_holes:
            break
        new, count = paths[1 - old], 0
        for n in range(alive):
            count = _offer_hits(estimates[old, n, 0], paths[old, n], n, planes[at], event, cuts, new, count)
        alive = 0
        while alive < count and new[alive].score >= new[0].score - cuts.beam_depth:
            path, running = new[alive], estimates[1 - old, alive, 0]
            parent, second = paths[old, path.parent], NO_HIT
            path.chi2, path.last_plane = parent.chi2, parent.last_plane
            _copy(estimates[old, path.parent, 0], running)
            if path.hit != NO_HIT:
                update(running, planes[at].dxdy, path.residual, path.variance)
                path.chi2, path.last_plane = path.chi2 + path.residual**2 / path.variance, at
                second = _take_neighbour(running, path, event, planes[at], cuts)
            _copy(
                running if path.hit != NO_HIT else estimates[old, path.parent, 1],
                estimates[1 - old, alive, 1],
            )
            history[at, alive, 0], history[at, alive, 1], history[at, alive, 2] = (
                path.hit,
                second,
                path.parent,
            )
            alive += 1
        old = 1 - old
        layers.append(at)

    hits, n = np.full((len(planes), 2), NO_HIT), 0
    for at in layers[::-1]:
        hits[at, 0], hits[at, 1], n = history[at, n, 0], history[at, n, 1], history[at, n, 2]
    best = paths[old, 0]
    return Followed(best.score, best.chi2, best.last_plane, estimates[old, 0, 1].copy(), hits)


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
    # A path that has ended only waits for its rivals.
    passes_by = path.holes > cuts.max_holes or surely_past_tubes(estimate, plane)
    hole = not passes_by and surely_in_tubes(estimate, plane)
    count = _rank(
        paths,
        count,
        path.score - hole * cuts.hole_cost,
        path.recent,
        path.holes + hole,
        (parent, NO_HIT, 0.0, 0.0),
    )
    if passes_by:
        return count
    position, spread, shortening = across_wires(estimate, plane.dxdy)
    reach = math.sqrt(cuts.max_chi2 * spread) + PITCH / shortening
    earlier = path.recent % (1 << HIT_BITS * (RECENT_HITS - 1)) << HIT_BITS
    for index in range(event.starts[plane.layer_id], event.starts[plane.layer_id + 1]):
        hit = event.hits[index]
        if hit.wire > position + reach:
            break
        if hit.wire < position - reach or event.taken[index]:
            continue
        variance = spread + (hit.error / shortening) ** 2
        for side in (-1, 1):
            residual = hit.wire + side * hit.iso / shortening - position
            if residual**2 < cuts.max_chi2 * variance:
                gain = (
                    -math.log(cuts.background * math.sqrt(2 * math.pi * variance))
                    - residual**2 / variance / 2
                )
                recent = earlier + (2 * (index - event.starts[0]) + (side > 0) + 1) % (1 << HIT_BITS)
                count = _rank(paths, count, path.score + gain, recent, 0, (parent, index, residual, variance))
    return count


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
    wire = event.hits[path.hit].wire
    if abs(position - wire) < PITCH - GAS_RADIUS / shortening - 3 * math.sqrt(spread):
        return NO_HIT
    for index in range(event.starts[plane.layer_id], event.starts[plane.layer_id + 1]):
        hit = event.hits[index]
        if PITCH / 2 < abs(hit.wire - wire) < 1.5 * PITCH and not event.taken[index]:
            variance = spread + (hit.error / shortening) ** 2
            residual = hit.wire + math.copysign(hit.iso / shortening, position - hit.wire) - position
            if residual**2 < cuts.max_chi2 * variance:
                update(estimate, plane.dxdy, residual, variance)
                path.chi2 += residual**2 / variance
                return index
    return NO_HIT


@compiled
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for row in range(6):
        for column in range(5):
            target[row, column] = source[row, column]
