"""Each hit less the fit of its track's hits in the other layers."""

import math

import numpy as np

from trackfpga.core.compiling import compiled
from trackfpga.methods.kalman.candidates import NO_HIT, TRACK, Event, copy_track
from trackfpga.methods.kalman.fit import Passes, compare, fit
from trackfpga.methods.kalman.kalman import ESTIMATE, PARAMETERS, cov


@compiled
def residuals_of(tracks: np.ndarray, event: Event, passes: Passes) -> np.ndarray:
    """Return each hit's residual, in cm towards +x, and the error of that. Both are NaN off the tracks."""
    residuals = np.full((len(event.hits), 2), np.nan)
    both = np.empty((2, ESTIMATE))
    own = np.zeros(1, TRACK)
    for number in range(len(tracks)):
        track = own[0]
        copy_track(tracks[number], track)
        fit(track, event, passes)
        for plane in range(track.first, track.last + 1):
            _combine(passes.down.before[plane], passes.up.before[plane], both)
            for place in range(2):
                choice = track.hits[plane, place]
                if choice != NO_HIT:
                    _, residual, variance, stretch = compare(both[0], choice, event)
                    residuals[choice // 2, 0] = residual / stretch
                    residuals[choice // 2, 1] = math.sqrt(variance) / stretch
    return residuals


@compiled
def _combine(one: np.ndarray, other: np.ndarray, result: np.ndarray) -> None:
    """Put the weighted mean of two independent estimates into `result[0]`.

    The other's parameters are made independent of each other, and then taken in one at a time.
    """
    mean, left = result[0], result[1]
    for place in range(ESTIMATE):
        mean[place], left[place] = one[place], other[place]
    mixing, gain = np.eye(PARAMETERS), np.empty(PARAMETERS)
    for pivot in range(PARAMETERS):
        residual, variance = left[pivot], left[cov(pivot, pivot)]
        for row in range(PARAMETERS):
            gain[row] = 0
            for column in range(PARAMETERS):
                gain[row] += mean[cov(row, column)] * mixing[pivot, column]
            residual -= mixing[pivot, row] * mean[row]
            variance += mixing[pivot, row] * gain[row]
        for row in range(PARAMETERS):
            mean[row] += gain[row] * residual / variance
            for column in range(row + 1):
                mean[cov(row, column)] -= gain[row] * gain[column] / variance
        for row in range(pivot + 1, PARAMETERS):
            factor = left[cov(row, pivot)] / left[cov(pivot, pivot)]
            left[row] -= factor * left[pivot]
            for column in range(PARAMETERS):
                mixing[row, column] -= factor * mixing[pivot, column]
            for column in range(pivot + 1, row + 1):
                left[cov(row, column)] -= factor * left[cov(column, pivot)]
