"""Tells a deflected particle from one that handed on to another, and joins or cuts tracks to match."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from trackfpga.config import Following
from trackfpga.core.compiling import compiled
from trackfpga.detectors.panda.planes import AIR_PER_CM, kick_on_axis
from trackfpga.methods.kalman.filtering import AT, IGNORANCE, NO_KINK, ROUGHNESS, filter_hits
from trackfpga.methods.kalman.fit import Fit, Track
from trackfpga.methods.kalman.kalman import QOP, STATE, TX, TY, X, Y
from trackfpga.methods.kalman.straws import Straws


class Cause(NamedTuple):
    new_particle: bool
    kept: float
    kept_spread: float
    kick: float
    """These three as in `NO_KINK`."""
    per_cm: float = 0.0
    """Its chance at 1 GeV/c, for a typical mix of species. It falls with the momentum."""
    per_radiation_length: float = 0.0
    per_field: float = 0.0
    """For each radiation length too, in a field of `USUAL_KICK` or more."""


CAUSES = (
    # A pion's muon keeps 57 to 100% of the momentum, and has up to 30 MeV/c across it.
    Cause(True, 0.56, 0.06, 0.007, per_cm=0.7e-5),
    Cause(True, 0.63, 0.06, 0.014, per_cm=2.5e-5),
    Cause(True, 0.73, 0.05, 0.020, per_cm=3e-5),
    Cause(True, 0.84, 0.04, 0.020, per_cm=3e-5),
    Cause(True, 0.94, 0.03, 0.014, per_cm=2.5e-5),
    Cause(True, 0.99, 0.01, 0.007, per_cm=0.7e-5),
    # A nuclear collision, or a kaon's decay.
    Cause(True, 0.6, 0.4, 0.2, per_cm=1e-5, per_radiation_length=0.1),
    # The tail of Coulomb scattering, and an elastic collision.
    Cause(False, 1.0, 0.0, 0.004, per_radiation_length=0.6),
    Cause(False, 1.0, 0.0, 0.012, per_radiation_length=0.08),
    Cause(False, 1.0, 0.01, 0.09, per_radiation_length=0.15),
    # An electron radiates.
    Cause(False, 0.8, 0.15, 0.0, per_radiation_length=0.15),
    Cause(False, 0.4, 0.4, 0.0, per_radiation_length=0.1),
    # The field has a flaw, as some of PandaRoot's muons show.
    Cause(False, 1.0, 0.0, 0.015, per_field=2.0),
)
_NEW_PARTICLE, *_SHAPES, _PER_CM, _PER_RADIATION_LENGTH, _PER_FIELD = np.array(CAUSES).T
USUAL_KICK = 0.35
"""Of the dipole, GeV/c. In a weaker field, fewer flaws are large enough to matter."""

SUSPECT_CHI2, SUSPECT_PLANES = 12.0, 9
"""A kink is sought within so many planes of a hit at which the two parts of a track disagree that much."""
QOP_SPREAD = 0.07
"""Across a kink, the share of q/p that counts as its known error."""
MAX_OVERLAP, MAX_GAP = 3, 30
"""Planes between two tracks that may be one."""
MAX_MISS, MAX_MISS_PER_CM = 2.0, 0.08
MAX_JOINED_CHI2 = 2.5
"""For each hit."""


class _Verdict(NamedTuple):
    parts_at: int | None
    """The plane after which another particle takes over, if one does."""
    kink: np.ndarray
    """The likeliest way for it to be one particle."""
    chi2: float
    """With that kink."""


def resolve_kinks(
    tracks: Sequence[Track], fit: Fit, straws: Straws, side: np.ndarray, settings: Following
) -> list[Track]:
    """Join the pieces of one particle, and cut a pion from its muon. A part with too few hits is dropped."""
    plane = straws.hits.plane
    resolved = {number: [track] for number, track in enumerate(tracks)}

    apart, weighted = fit.disagreement()
    chi2 = (apart * weighted).sum(axis=1)
    worst = np.maximum.reduceat(chi2, fit.offsets[:-1]) if tracks else np.empty(0)
    for number in np.flatnonzero(worst > SUSPECT_CHI2).tolist():
        track = _loosened(tracks[number])
        own = slice(*fit.offsets[number : number + 2])
        centre = plane[track.members[chi2[own].argmax()]]
        verdict = _judge(track, centre - SUSPECT_PLANES, centre + SUSPECT_PLANES, straws, side, settings)
        if verdict.parts_at is not None:
            resolved[number] = _cut(track, verdict.parts_at, fit.from_downstream[own], plane)
        elif verdict.kink[AT] >= 0:
            resolved[number] = [track._replace(kink=verdict.kink)]

    free = {number for number, parts in resolved.items() if len(parts) == 1}
    for first, second in _facing_pairs(fit, straws):
        if {first, second} <= free:
            track = _joined(tracks[first], tracks[second])
            ends = sorted([plane[tracks[first].members[-1]], plane[tracks[second].members[0]]])
            verdict = _judge(track, ends[0] - MAX_OVERLAP, ends[1] + MAX_OVERLAP, straws, side, settings)
            if verdict.parts_at is None and verdict.chi2 < MAX_JOINED_CHI2 * len(track.members):
                resolved[first] = [track._replace(kink=verdict.kink)]
                resolved[second] = []
                free -= {first, second}
    return [part for parts in resolved.values() for part in parts if len(part.members) >= settings.min_hits]


def _judge(
    track: Track, low: int, high: int, straws: Straws, side: np.ndarray, settings: Following
) -> _Verdict:
    """Weigh each cause at each plane from `low` to `high` by its chance, and by how well it fits."""
    hits, planes = straws.hits[track.members], straws.planes
    places = np.arange(max(low, hits.plane[0]), min(high, hits.plane[-1]))
    at, cause = (grid.ravel() for grid in np.meshgrid(places, range(len(CAUSES))))
    dz = np.diff(planes.z)[at]
    chance = _PER_CM[cause] * dz * max(abs(track.guess[STATE, QOP]), 0.05)
    field = min(kick_on_axis(planes)[-1] / USUAL_KICK, 1) ** 2
    chance += (_PER_RADIATION_LENGTH + field * _PER_FIELD)[cause] * (planes.thickness[at] + AIR_PER_CM * dz)
    kinks = np.vstack([NO_KINK, np.column_stack([at, *(shape[cause] for shape in _SHAPES)])])
    chi2, log_likelihood = _try_kinks(hits, side[track.members], track.guess, kinks, planes)
    weight = log_likelihood + np.log(np.append(1, chance + np.finfo(float).tiny))
    new = np.append(False, _NEW_PARTICLE[cause] > 0)
    as_one, as_two = np.where(new, -np.inf, weight), np.where(new, weight, -np.inf)
    parts = np.logaddexp.reduce(as_two) - np.logaddexp.reduce(as_one) > np.log(settings.decay_odds)
    return _Verdict(
        int(kinks[as_two.argmax(), AT]) if parts else None, kinks[as_one.argmax()], chi2[as_one.argmax()]
    )


@compiled
def _try_kinks(
    hits: np.ndarray, side: np.ndarray, guess: np.ndarray, kinks: np.ndarray, planes: np.ndarray
) -> np.ndarray:
    results = np.empty((2, len(kinks)))
    unused = np.empty((len(hits), 6, 5))
    for place, kink in enumerate(kinks):
        result = filter_hits(hits, side, guess, guess, kink, np.int64(1), planes, ROUGHNESS, unused)
        results[0, place] = result.chi2
        results[1, place] = result.log_likelihood
    return results


def _loosened(track: Track) -> Track:
    guess = track.guess.copy()
    guess[QOP, QOP] += (QOP_SPREAD * guess[STATE, QOP]) ** 2
    return track._replace(guess=guess)


def _cut(track: Track, at: int, from_downstream: np.ndarray, plane: np.ndarray) -> list[Track]:
    count = int((plane[track.members] <= at).sum())
    parts = []
    for members, guess in (
        (track.members[:count], track.guess),
        (track.members[count:], from_downstream[count]),
    ):
        guess = guess.copy()
        guess[QOP, QOP] = (IGNORANCE[QOP] / 2) ** 2
        parts.append(Track(members, guess, track.score * len(members) / len(track.members)))
    return parts


def _joined(first: Track, second: Track) -> Track:
    guess = first.guess.copy()
    if second.guess[QOP, QOP] < guess[QOP, QOP]:
        guess[[QOP, STATE], QOP] = second.guess[[QOP, STATE], QOP]
    return _loosened(Track(np.union1d(first.members, second.members), guess, first.score + second.score))


def _facing_pairs(fit: Fit, straws: Straws) -> Iterator[tuple[int, int]]:
    """Yield the tracks of which the first ends about where the second begins, the nearest first."""

    def ends(hit: np.ndarray, estimates: np.ndarray) -> pd.DataFrame:
        members = fit.members[hit]
        state = pd.DataFrame(estimates[:, STATE, [X, Y, TX, TY]], columns=["x", "y", "tx", "ty"])
        plane = straws.hits.plane[members]
        return state.assign(event=straws.event[members], plane=plane, z=straws.planes.z[plane]).reset_index()

    last = fit.offsets[1:] - 1
    pairs = ends(last, fit.from_upstream[last]).merge(
        ends(fit.offsets[:-1], fit.estimates), on="event", suffixes=("", "_next")
    )
    dz = pairs.z_next - pairs.z
    miss = np.hypot(
        pairs.x_next - pairs.x - (pairs.tx + pairs.tx_next) / 2 * dz,
        pairs.y_next - pairs.y - (pairs.ty + pairs.ty_next) / 2 * dz,
    )
    pairs = pairs.assign(miss=miss / (MAX_MISS + MAX_MISS_PER_CM * dz.abs()))
    facing = (pairs.plane_next - pairs.plane).between(-MAX_OVERLAP, MAX_GAP) & (pairs.miss < 1)
    pairs = pairs[facing].sort_values("miss", kind="stable")
    return zip(pairs["index"].tolist(), pairs.index_next.tolist(), strict=True)
