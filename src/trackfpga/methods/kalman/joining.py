"""The slices' tracks joined into those of the stream, and grouped into collisions."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from trackfpga.core.compiling import compiled
from trackfpga.core.graphs.columns import offsets_of

MOST_SHARED = 0.3
"""A track that has more of its hits on an earlier slice's tracks is one of those again."""
COLLISION_SIGMAS, COLLISION_SLACK, COLLISION_REACH = 2.5, 1.0, 10.0
"""Tracks are of one collision if their t0 are within so many errors plus ns, and at most the last, in ns."""


class Finding(NamedTuple):
    """What a job found."""

    first_row: int
    hit_id: np.ndarray
    """Of its hits, which are the rows of the whole stream from `first_row` on."""
    tracks: pd.DataFrame
    """By slice and t0."""
    members: pd.DataFrame
    """For each of their hits: its `row`, the place of its `track`, and more columns for the hits' table."""
    until: float
    """No later job has a track before this t0."""


def joined_tables(findings: Iterable[Finding]) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Yield the table of hits and that of tracks, in pieces. A hit waits until no later job can claim it."""
    hits = tracks = None
    first_row = next_track = next_collision = 0
    for finding in findings:
        extras = finding.members.columns.drop(["row", "track"])
        own = pd.DataFrame({"hit_id": finding.hit_id, "track_id": -1} | dict.fromkeys(extras, np.nan))
        done = own.iloc[:0]
        if hits is not None:
            done, seen = (
                hits.iloc[: finding.first_row - first_row],
                hits.iloc[finding.first_row - first_row :],
            )
            own = pd.concat([seen, own.iloc[len(seen) :]], ignore_index=True)
        hits, first_row = own, finding.first_row

        rows = finding.members.row.to_numpy() - first_row
        offsets = offsets_of(np.bincount(finding.members.track, minlength=len(finding.tracks)))
        owner = hits.track_id.to_numpy().copy()
        track_id = _accept(rows, offsets, owner, next_track)
        hits["track_id"] = owner
        won = (owner[rows] == track_id[finding.members.track]) & (owner[rows] >= 0)
        for name in extras:
            hits.loc[rows[won], name] = finding.members[name].to_numpy()[won]
        accepted = finding.tracks.assign(track_id=track_id)[track_id >= 0]
        next_track += len(accepted)

        tracks = _in_collisions(pd.concat([tracks, accepted]), next_collision)
        waits = tracks.t0.groupby(tracks.collision_id).transform("max") > finding.until - COLLISION_REACH
        next_collision += tracks.collision_id[~waits].nunique()
        yield done, tracks[~waits]
        tracks = tracks[waits]
    if hits is not None and tracks is not None:
        yield hits, tracks


@compiled
def _accept(rows: np.ndarray, offsets: np.ndarray, owner: np.ndarray, next_id: int) -> np.ndarray:
    """Give each new track an id, and those of its hits that are free. A repeated one gets -1."""
    track_id = np.full(len(offsets) - 1, -1)
    for track in range(len(track_id)):
        shared = 0
        for row in rows[offsets[track] : offsets[track + 1]]:
            shared += owner[row] >= 0
        if shared <= MOST_SHARED * (offsets[track + 1] - offsets[track]):
            for row in rows[offsets[track] : offsets[track + 1]]:
                owner[row] = next_id if owner[row] < 0 else owner[row]
            track_id[track] = next_id
            next_id += 1
    return track_id


def _in_collisions(tracks: pd.DataFrame, first_id: int) -> pd.DataFrame:
    """Return the tracks by t0, each with its collision and the weighted mean t0 of that."""
    tracks = tracks.sort_values(["t0", "track_id"], ignore_index=True)
    reach = COLLISION_SLACK + COLLISION_SIGMAS * np.hypot(tracks.t0_error, tracks.t0_error.shift())
    collision_id = first_id + (tracks.t0.diff() > np.minimum(reach, COLLISION_REACH)).cumsum()
    first = tracks.t0.groupby(collision_id).transform("first")
    weight = tracks.t0_error**-2
    total = weight.groupby(collision_id).transform("sum")
    later = (weight * (tracks.t0 - first)).groupby(collision_id).transform("sum") / total
    return tracks.assign(collision_id=collision_id, collision_t0=first + later)
