"""The final fit of tracks whose hits are chosen: their parameters and errors, and their hits' residuals."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trackfpga.core.compiling import compiled
from trackfpga.core.graphs.columns import offsets_of
from trackfpga.methods.kalman.filtering import NO_KINK, ROUGHNESS, filter_hits
from trackfpga.methods.kalman.kalman import STATE, TX, TY, X, Y, copy_estimate
from trackfpga.methods.kalman.straws import Straws

ROUGH_ODDS = 0.04
"""That the field's roughness matters to a track, before its hits are seen."""


class Track(NamedTuple):
    members: np.ndarray
    """Its hits in `Straws`, by plane."""
    guess: np.ndarray
    """A rough estimate at the first."""
    score: float
    kink: np.ndarray = NO_KINK


class Fit(NamedTuple):
    """Of many tracks. Track t has the hits from `offsets[t]` to `offsets[t + 1]`."""

    members: np.ndarray
    offsets: np.ndarray
    estimates: np.ndarray
    """Of each track, at its first hit."""
    chi2: np.ndarray
    from_upstream: np.ndarray
    """The estimate at each hit, from the hits before it."""
    from_downstream: np.ndarray

    def disagreement(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the difference of the two estimates at each hit, and that over its covariance."""
        apart = self.from_downstream[:, STATE] - self.from_upstream[:, STATE]
        covariance = self.from_downstream[:, :STATE] + self.from_upstream[:, :STATE]
        return apart, np.linalg.solve(covariance, apart[:, :, None])[:, :, 0]


def fit_tracks(tracks: Sequence[Track], straws: Straws, side: np.ndarray) -> Fit:
    """The parameters allow for a rough field, which costs little in a smooth one.

    Their covariance is the expected square of their error over both kinds of field, each weighted by how well
    it explains the hits.
    """
    members = np.concatenate([np.empty(0, np.int64), *(track.members for track in tracks)])
    offsets = offsets_of(np.array([len(track.members) for track in tracks], np.int64))
    guesses = np.array([track.guess for track in tracks]).reshape(-1, 6, 5)
    kinks = np.array([track.kink for track in tracks]).reshape(-1, len(NO_KINK))
    return Fit(
        members, offsets, *_fit(straws.hits[members], side[members], offsets, guesses, kinks, straws.planes)
    )


def residuals(fit: Fit, straws: Straws, side: np.ndarray) -> np.ndarray:
    """Return each hit less the fit of its track's other hits, in cm towards +x, and the error of that."""
    hits = straws.hits[fit.members]
    dxdy = straws.planes.dxdy[hits.plane]
    before = fit.from_upstream[:, :STATE]
    after = fit.from_downstream[:, :STATE]
    state = fit.from_upstream[:, STATE] + (before @ fit.disagreement()[1][:, :, None])[:, :, 0]
    covariance = before @ np.linalg.solve(before + after, after)
    spread = covariance[:, X, X] - 2 * dxdy * covariance[:, X, Y] + dxdy**2 * covariance[:, Y, Y]
    shortening = 1 / np.sqrt(1 + dxdy**2 + (state[:, TX] - dxdy * state[:, TY]) ** 2)
    to_wire = (hits.wire - state[:, X] + dxdy * state[:, Y]) * shortening
    error = np.sqrt(spread * shortening**2 + hits.error**2)
    return np.column_stack([to_wire + side[fit.members] * hits.iso, error])


@compiled
def _fit(
    hits: np.ndarray,
    side: np.ndarray,
    offsets: np.ndarray,
    guesses: np.ndarray,
    kinks: np.ndarray,
    planes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    estimates = np.empty_like(guesses)
    chi2 = np.empty(len(guesses))
    from_upstream = np.empty((len(hits), 6, 5))
    from_downstream = np.empty((len(hits), 6, 5))
    down, up = np.int64(1), np.int64(-1)
    for track, guess in enumerate(guesses):
        own = slice(offsets[track], offsets[track + 1])
        chosen = hits[own], side[own]
        kink = kinks[track]
        end = filter_hits(*chosen, guess, guess, kink, down, planes, ROUGHNESS, from_upstream[own]).estimate
        smooth = filter_hits(*chosen, end, guess, kink, up, planes, 0.0, from_downstream[own])
        rough = filter_hits(*chosen, end, guess, kink, up, planes, ROUGHNESS, from_downstream[own])
        if_smooth = 1 / (1 + ROUGH_ODDS * math.exp(min(rough.log_likelihood - smooth.log_likelihood, 50)))
        copy_estimate(rough.estimate, estimates[track])
        apart = rough.estimate[STATE] - smooth.estimate[STATE]
        for row in range(5):
            for column in range(5):
                square = smooth.estimate[row, column] + apart[row] * apart[column]
                estimates[track, row, column] += if_smooth * (square - rough.estimate[row, column])
        chi2[track] = rough.chi2
    return estimates, chi2, from_upstream, from_downstream
