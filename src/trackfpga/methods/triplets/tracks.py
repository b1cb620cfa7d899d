"""From scored triplets to tracks. The host does this, whatever scored them."""

from collections.abc import Mapping

import numpy as np

from trackfpga.config import Stitching, Triplets
from trackfpga.core.compiling import compiled, inlined
from trackfpga.core.logistic import expit
from trackfpga.methods.triplets.following import Tracks, add_pieces, whole_track
from trackfpga.methods.triplets.leftovers import leftover_triplets
from trackfpga.methods.triplets.lookup import Lookup
from trackfpga.methods.triplets.planes import Planes
from trackfpga.methods.triplets.stitching import join_clones, stitch
from trackfpga.nn.perceptron.host import float_logits


def first_pass(
    planes: Planes, lookup: Lookup, index: np.ndarray, scores: np.ndarray, settings: Stitching
) -> Tracks:
    head = stitch(len(planes.hits), index, scores, settings.threshold, settings.track_threshold)
    if settings.clone_distance:
        head = join_clones(planes.positions, planes.event_offsets, head, settings.clone_distance)
    tracks = Tracks.none(len(head))
    add_pieces(tracks, lookup, head, settings.pick_up_distance)
    return tracks


def find_tracks(
    planes: Planes,
    index: np.ndarray,
    scores: np.ndarray,
    weights: Mapping[str, np.ndarray],
    settings: Triplets,
) -> tuple[np.ndarray, int]:
    """Return the track of each row of the hit table, counted from 0 within its event, or -1.

    The number is that of the tracks that were too short for a crowded event.
    """
    lookup = Lookup.of(planes)
    tracks = first_pass(planes, lookup, index, scores, settings.stitching)
    if (second := settings.second_pass).hidden:
        index, features = leftover_triplets(planes, lookup, tracks, second)
        scores = expit(float_logits(weights, "second", features))
        head = stitch(len(planes.hits), index, scores, second.threshold, second.track_threshold)
        add_pieces(tracks, lookup, head, settings.stitching.pick_up_distance)
    return _numbered(tracks, planes.event_offsets.copy(), planes.rows, _crowded(planes, settings))


def _crowded(planes: Planes, settings: Triplets) -> np.ndarray:
    """Mark the crowded events of the second upgrade, whose sensors alone give times."""
    if not (settings.crowded_beyond and "t" in planes.table):
        return np.zeros(len(planes.event_id), bool)
    timed = planes.table.event_id[planes.table.t.fillna(0) != 0].unique()
    return (np.diff(planes.event_offsets) > settings.crowded_beyond) & np.isin(planes.event_id, timed)


@inlined
def _crosses_four(modules: int) -> bool:
    for _ in range(3):
        modules &= modules - 1  # clears the lowest bit
    return modules != 0


@compiled
def _numbered(
    tracks: Tracks, offsets: np.ndarray, rows: np.ndarray, crowded: np.ndarray
) -> tuple[np.ndarray, int]:
    numbers = np.full(len(rows) + 1, -1, np.int32)
    track_id = np.empty(len(rows), np.int64)
    short = 0
    for event in range(len(offsets) - 1):
        count = 0
        for hit in range(offsets[event], offsets[event + 1]):
            if tracks.piece[hit] != hit:
                continue
            whole = whole_track(tracks, hit)
            if whole != hit:
                numbers[hit] = numbers[whole]
            elif crowded[event] and not _crosses_four(tracks.modules[hit]):
                short += 1
            else:
                numbers[hit] = count
                count += 1
        for hit in range(offsets[event], offsets[event + 1]):
            track_id[rows[hit]] = numbers[tracks.piece[hit]]
    return track_id, short
