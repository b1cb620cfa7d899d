"""A track while it is found and fitted, and what the compiled code works with."""

from typing import Any, NamedTuple

import numpy as np

from trackfpga.core.compiling import inlined, lean
from trackfpga.detectors.panda.planes import PLANES
from trackfpga.methods.kalman.isochrones import DriftTable
from trackfpga.methods.kalman.kalman import ESTIMATE, copy_estimate

NO_HIT = -1
KINK = np.dtype([("at", "i8"), ("kept", "f8"), ("kept_spread", "f8"), ("kick", "f8")])
"""A kink lies just after the plane `at`, unless that is 0. The share `kept` of the momentum goes on, give or
take the share `kept_spread` of that, and it is kicked at random by `kick` GeV/c in x and in y."""
TRACK = np.dtype(
    [
        *[(name, "f8") for name in ("score", "chi2", "proton")],
        *[(name, "i8") for name in ("count", "first", "last")],
        *[(name, "f8", ESTIMATE) for name in ("start", "end")],
        ("kink", KINK),
        ("hits", "i4", (PLANES, 2)),
    ]
)
"""It has `count` hits, from the plane `first` to `last`, and the estimates `start` and `end` there. An
inclined track can fire two tubes of a layer. Each of `hits` is twice the hit's index, plus 1 where the track
passes on the +x side of its wire. `proton` is the chance that it is one, which only a stream's times tell."""


class Cuts(NamedTuple):
    """The config's `Following`, in a form that compiled code can read."""

    target_spread: float
    beam: int
    beam_depth: float
    merge_hits: int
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
    min_seed_score: float
    decay_odds: float
    rounds: int
    max_covered: float = 0.0  # a seed of one hit is covered or not


class Event(NamedTuple):
    """Or a slice of a stream."""

    hits: np.ndarray
    """As in `Straws`."""
    starts: np.ndarray
    """Each layer's first hit, by layer_id, and then the end of the last."""
    taken: np.ndarray
    """Whether each hit is on an accepted track."""
    planes: np.ndarray
    drift: DriftTable


@lean
def copy_track(source: Any, target: Any) -> None:
    """numba would copy a whole record byte by byte."""
    target.score, target.chi2 = source.score, source.chi2
    target.proton = source.proton
    target.count, target.first, target.last = source.count, source.first, source.last
    copy_estimate(source.start, target.start)
    copy_estimate(source.end, target.end)
    set_kink(target.kink, source.kink.at, source.kink.kept, source.kink.kept_spread, source.kink.kick)
    for plane in range(PLANES):
        target.hits[plane, 0], target.hits[plane, 1] = source.hits[plane, 0], source.hits[plane, 1]


@inlined
def set_kink(kink: Any, at: int, kept: float, kept_spread: float, kick: float) -> None:
    kink.at, kink.kept, kink.kept_spread, kink.kick = at, kept, kept_spread, kick


@lean
def recount(track: Any) -> None:
    """Set `count`, `first` and `last` from the hits."""
    track.count = track.first = track.last = 0
    for plane in range(PLANES):
        if track.hits[plane, 0] != NO_HIT:
            track.first = track.first if track.count else plane
            track.last = plane
            track.count += 1 + (track.hits[plane, 1] != NO_HIT)


@lean
def mark(track: Any, marked: np.ndarray) -> None:
    for plane in range(track.first, track.last + 1):
        for place in range(2):
            if track.hits[plane, place] != NO_HIT:
                marked[track.hits[plane, place] // 2] = True


@lean
def has_marked(track: Any, marked: np.ndarray) -> bool:
    for plane in range(track.first, track.last + 1):
        for place in range(2):
            if track.hits[plane, place] != NO_HIT and marked[track.hits[plane, place] // 2]:
                return True
    return False
