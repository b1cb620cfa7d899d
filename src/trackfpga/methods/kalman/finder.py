"""From seeds to the table of tracks."""

from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trackfpga.config import Following
from trackfpga.methods.kalman.arbitration import QOP_SPREAD, find_in_events
from trackfpga.methods.kalman.fit import Fit, Track, fit_tracks, residuals
from trackfpga.methods.kalman.following import Cuts
from trackfpga.methods.kalman.kalman import QOP, STATE, X, Y, step
from trackfpga.methods.kalman.kinks import resolve_kinks
from trackfpga.methods.kalman.seeds import Seeds
from trackfpga.methods.kalman.straws import Straws

PARAMETERS = ("x", "y", "tx", "ty", "q_over_p")
COVARIANCE = {
    f"cov_{PARAMETERS[row]}_{PARAMETERS[column]}": (row, column)
    for row, column in combinations_with_replacement(range(len(PARAMETERS)), 2)
}


class Found(NamedTuple):
    track_id: np.ndarray
    """For each row of the hit table: its track, numbered from 0 within the event, or -1."""
    tracks: pd.DataFrame
    """A row a track, with its parameters at its first hit and their `COVARIANCE`."""
    residuals: np.ndarray
    """For each row of the hit table: its residual and the error of that, in cm, or NaN."""


def trajectory(track: Any, last_z: float, planes: np.recarray) -> pd.DataFrame:
    """Return x, y and z at each plane up to `last_z`, for a row of the table of tracks."""
    estimate = np.zeros((6, len(PARAMETERS)))
    estimate[STATE] = [getattr(track, name) for name in PARAMETERS]
    points = [(track.x, track.y, track.z)]
    for plane in range(*(int(np.abs(planes.z - z).argmin()) for z in (track.z, last_z))):
        if not step(estimate, planes, plane, 1, 0.0, 0.0):
            break
        points.append((estimate[STATE, X], estimate[STATE, Y], planes.z[plane + 1]))
    return pd.DataFrame(points, columns=["x", "y", "z"])


def find_tracks(straws: Straws, seeds: Seeds, settings: Following) -> Found:
    events = np.arange(len(straws.event_id) + 1)
    event_seeds = np.searchsorted(straws.event[seeds.hits[seeds.offsets[:-1]]], events)
    cuts = Cuts(**settings.model_dump(include=set(Cuts._fields)))
    owner, side, guesses, scores = find_in_events(
        straws.hits, straws.starts, *seeds, event_seeds, straws.planes, cuts
    )
    members = np.argsort(owner, kind="stable")[(owner < 0).sum() :]
    each = np.split(members, np.cumsum(np.bincount(owner[members]))[:-1])
    tracks = list(map(Track, each, guesses, scores))
    tracks = resolve_kinks(tracks, fit_tracks(tracks, straws, side), straws, side, settings)
    fit = fit_tracks(tracks, straws, side)

    table = _track_table(straws, fit, [track.score for track in tracks])
    rows = straws.rows[fit.members]
    track_id = np.full(len(owner), -1)
    track_id[rows] = table.track_id.repeat(table.hits)
    misses = np.full((len(owner), 2), np.nan)
    misses[rows] = residuals(fit, straws, side)
    return Found(track_id, table, misses)


def _track_table(straws: Straws, fit: Fit, scores: list[float]) -> pd.DataFrame:
    first = fit.members[fit.offsets[:-1]]
    counts = np.diff(fit.offsets)
    event = straws.event[first]
    x, y, tx, ty, q_over_p = fit.estimates[:, STATE].T
    error = np.sqrt(fit.estimates[:, QOP, QOP])
    return pd.DataFrame(
        {
            "event_id": straws.event_id[event],
            "track_id": np.arange(len(event)) - np.searchsorted(event, event),
            "x": x,
            "y": y,
            "z": straws.planes.z[straws.hits.plane[first]],
            "tx": tx,
            "ty": ty,
            "q_over_p": q_over_p,
            "q_over_p_error": error,
            # A track that stays out of the dipole has only the momentum that was assumed.
            "p": 1 / np.where(error < QOP_SPREAD / 5, np.abs(q_over_p), np.nan),
            "chi2": fit.chi2,
            "ndf": counts - len(PARAMETERS),
            "hits": counts,
            "score": np.array(scores, float),
            **{name: fit.estimates[:, row, column] for name, (row, column) in COVARIANCE.items()},
        }
    )
