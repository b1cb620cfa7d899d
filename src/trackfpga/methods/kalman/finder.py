"""From seeds to the table of tracks."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trackfpga.config import Following
from trackfpga.detectors.panda.planes import PLANES
from trackfpga.methods.kalman.arbitration import FIT_COLUMNS, QOP_SPREAD, find_in_events
from trackfpga.methods.kalman.following import Cuts
from trackfpga.methods.kalman.kalman import STATE, X, Y, step
from trackfpga.methods.kalman.seeds import Seeds
from trackfpga.methods.kalman.straws import Straws

PARAMETERS = 5


class Found(NamedTuple):
    track_id: np.ndarray
    """For each row of the hit table: its track, numbered from 0 within the event, or -1."""
    tracks: pd.DataFrame
    """A row a track, with its parameters at its first hit."""


def trajectory(track: Any, last_z: float) -> pd.DataFrame:
    """Return x, y and z at each plane up to `last_z`, for a row of the table of tracks."""
    estimate, first = np.zeros((6, PARAMETERS)), int(np.searchsorted(PLANES.z, track.z))
    estimate[STATE] = track.x, track.y, track.tx, track.ty, track.q_over_p
    points = [(track.x, track.y, track.z)]
    for plane in range(first, int(np.abs(PLANES.z - last_z).argmin())):
        if not step(estimate, PLANES, plane, 1):
            break
        points.append((estimate[STATE, X], estimate[STATE, Y], PLANES.z[plane + 1]))
    return pd.DataFrame(points, columns=["x", "y", "z"])


def find_tracks(straws: Straws, seeds: Seeds, settings: Following, planes: np.ndarray = PLANES) -> Found:
    events = np.arange(len(straws.event_id) + 1)
    event_seeds = np.searchsorted(straws.event[seeds.hits[seeds.offsets[:-1]]], events)
    cuts = Cuts(**settings.model_dump(include=set(Cuts._fields)))
    owner, rows = find_in_events(straws.hits, straws.starts, *seeds, event_seeds, planes, cuts)
    fits = pd.DataFrame(rows, columns=FIT_COLUMNS)
    event, error = fits.event.to_numpy(int), np.sqrt(fits.q_over_p_variance)
    number = np.arange(len(fits)) - np.searchsorted(event, event)
    hits = np.bincount(owner[owner >= 0], minlength=len(fits))
    tracks = pd.DataFrame(
        {
            "event_id": straws.event_id[event],
            "track_id": number,
            "x": fits.x,
            "y": fits.y,
            "z": planes["z"][fits.plane.to_numpy(int)],
            "tx": fits.tx,
            "ty": fits.ty,
            "q_over_p": fits.q_over_p,
            "q_over_p_error": error,
            # A track that stays out of the dipole has only the momentum that was assumed.
            "p": (1 / fits.q_over_p.abs()).where(error < QOP_SPREAD / 5),
            "chi2": fits.chi2,
            "ndf": hits - PARAMETERS,
            "hits": hits,
            "score": fits.score,
        }
    )
    track_id = np.empty(len(owner), np.int64)
    track_id[straws.rows] = np.append(number, -1)[owner]
    return Found(track_id, tracks)
