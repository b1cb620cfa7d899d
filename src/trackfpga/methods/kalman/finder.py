"""From seeds to the table of tracks."""

from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trackfpga.config import Following
from trackfpga.config.tracks import MOST_MERGE_HITS
from trackfpga.core.compiling import compiled
from trackfpga.detectors.panda.cells import CELLS
from trackfpga.detectors.panda.planes import kick_on_axis
from trackfpga.detectors.panda.readout import LIGHT_SPEED
from trackfpga.methods.kalman.aiming import QOP_SPREAD
from trackfpga.methods.kalman.arbitration import Workspace, arbitrate
from trackfpga.methods.kalman.candidates import NO_HIT, TRACK, Cuts, Event
from trackfpga.methods.kalman.fit import Passes, is_proton
from trackfpga.methods.kalman.kalman import (
    ESTIMATE,
    PION_MASS,
    QOP,
    SOFTEST,
    TIME,
    X,
    Y,
    cov,
    proton_lag,
    step,
)
from trackfpga.methods.kalman.kinks import fit_with_kinks
from trackfpga.methods.kalman.residuals import residuals_of
from trackfpga.methods.kalman.seeds import Seeds
from trackfpga.methods.kalman.straws import Straws

PARAMETERS = ("x", "y", "tx", "ty", "q_over_p")
COVARIANCE = {
    f"cov_{PARAMETERS[row]}_{PARAMETERS[column]}": cov(row, column)
    for row, column in combinations_with_replacement(range(len(PARAMETERS)), 2)
}
FLIGHT_ERROR, SOFT_FLIGHT_ERROR = 0.1, 0.3
"""ns, of the flight from the target, which is not seen; the second is for each unit of 1/p^2."""


class Found(NamedTuple):
    track_id: np.ndarray
    """For each row of the hit table: its track, numbered from 0 within the event, or -1."""
    tracks: pd.DataFrame
    """A row a track, with its parameters at its first hit and their `COVARIANCE`."""
    residuals: np.ndarray
    """For each row of the hit table: its residual and the error of that, in cm, or NaN."""


def trajectory(track: Any, last_z: float, planes: np.recarray) -> pd.DataFrame:
    """Return x, y and z at each plane up to `last_z`, for a row of the table of tracks."""
    estimate = np.zeros(ESTIMATE)
    estimate[: len(PARAMETERS)] = [getattr(track, name) for name in PARAMETERS]
    first, last = (int(np.abs(planes.z - z).argmin()) for z in (track.z, last_z))
    return pd.DataFrame(_points(estimate, planes, first, last), columns=["x", "y", "z"])


@compiled
def _points(
    estimate: np.ndarray, planes: np.ndarray, first: int, last: int
) -> list[tuple[float, float, float]]:
    points = [(estimate[X], estimate[Y], planes[first].z)]
    for plane in range(first, last):
        if not step(estimate, planes, plane, np.int64(1), 0.0, 0.0):
            break
        points.append((estimate[X], estimate[Y], planes[plane + 1].z))
    return points


def find_tracks(straws: Straws, seeds: Seeds, settings: Following, *, residuals: bool = False) -> Found:
    """The residuals cost another fit, and are NaN unless they are asked for."""
    count = len(straws.hits)
    event_seeds = np.searchsorted(
        straws.event[seeds.hits[seeds.offsets[:-1]]], np.arange(len(straws.event_id) + 1)
    )
    cuts = Cuts(**settings.model_dump(include=set(Cuts._fields)))
    if straws.timed:  # In a stream, paths that meet in one hit may differ in their time.
        cuts = cuts._replace(merge_hits=MOST_MERGE_HITS)
    events = Event(straws.hits, straws.starts, np.zeros(count, bool), straws.planes, straws.drift)
    tracks = np.zeros(2 * (count // cuts.min_hits), TRACK)  # each may be cut in two
    kick, passes = kick_on_axis(straws.planes)[-1], Passes.empty()
    tracks = tracks[
        : _find(events, *seeds, event_seeds, kick, cuts, Workspace.of(count, cuts), passes, tracks)
    ]
    tracks = tracks[(tracks["count"] >= cuts.min_hits) & np.isfinite(tracks["chi2"])]

    table = _track_table(straws, tracks)
    track_id = np.full(count, -1)
    track_id[straws.rows[tracks["hits"][tracks["hits"] != NO_HIT] // 2]] = table.track_id.repeat(table.hits)
    misses = np.full((count, 2), np.nan)
    if residuals:
        misses[straws.rows] = residuals_of(tracks, events, passes)
    return Found(track_id, table, misses)


@compiled
def _find(
    events: Event,
    seed_hits: np.ndarray,
    seed_offsets: np.ndarray,
    event_seeds: np.ndarray,
    kick: float,
    cuts: Cuts,
    work: Workspace,
    passes: Passes,
    tracks: np.ndarray,
) -> int:
    """Fill `tracks`, and return their number. Event e has the seeds `event_seeds[e]` onwards."""
    total = 0
    for number in range(len(event_seeds) - 1):
        starts = events.starts[number * CELLS : (number + 1) * CELLS + 1]
        event = Event(events.hits, starts, events.taken, events.planes, events.drift)
        offsets = seed_offsets[event_seeds[number] : event_seeds[number + 1] + 1]
        count = arbitrate(seed_hits, offsets, event, cuts, work, tracks[total:])
        total += fit_with_kinks(tracks[total:], count, kick, event, cuts, passes)
    return total


def _at_target(tracks: np.ndarray, distance: np.ndarray) -> dict[str, np.ndarray]:
    """Return t0 and its error, for a straight flight as the likelier of a pion and a proton."""
    estimates, chance = tracks["start"].T, tracks["proton"]
    q_over_p = estimates[QOP]
    lag = distance * proton_lag(q_over_p)
    flight = distance * np.hypot(1, PION_MASS * q_over_p) / LIGHT_SPEED + lag * is_proton(chance)
    variance = (
        estimates[cov(TIME, TIME)]
        + FLIGHT_ERROR**2
        + (SOFT_FLIGHT_ERROR * np.minimum(q_over_p**2, SOFTEST)) ** 2
        + np.minimum(chance, 1 - chance) * lag**2
    )
    return {"t0": estimates[TIME] - flight, "t0_error": np.sqrt(variance)}


def _track_table(straws: Straws, tracks: np.ndarray) -> pd.DataFrame:
    first_hit = tracks["hits"][np.arange(len(tracks)), tracks["first"], 0] // 2
    event = straws.event[first_hit]
    estimates = tracks["start"].T
    x, y, tx, ty, q_over_p = estimates[:TIME]
    z = straws.planes.z[tracks["first"]]
    error = np.sqrt(estimates[cov(QOP, QOP)])
    timed = _at_target(tracks, np.sqrt(x**2 + y**2 + z**2)) if straws.timed else {}
    return pd.DataFrame(
        {
            "event_id": straws.event_id[event],
            "track_id": np.arange(len(event)) - np.searchsorted(event, event),
            "x": x,
            "y": y,
            "z": z,
            "tx": tx,
            "ty": ty,
            "q_over_p": q_over_p,
            "q_over_p_error": error,
            # A track that stays out of the dipole has only the momentum that was assumed.
            "p": 1 / np.where(error < QOP_SPREAD / 5, np.abs(q_over_p), np.nan),
            **timed,
            "chi2": tracks["chi2"],
            "ndf": tracks["count"] - len(PARAMETERS) - bool(timed),
            "hits": tracks["count"],
            "score": tracks["score"],
            **{name: estimates[place] for name, place in COVARIANCE.items()},
        }
    )
