"""The candidates of a table of hits, event by event: as graphs for the network, and then as tracks."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from trackfpga.core.errors import InputError
from trackfpga.core.graphs.columns import Graphs, offsets_of, truth_of
from trackfpga.detectors.trackml.geometry import sensor_kind
from trackfpga.methods.following.features import FEATURES, candidate_features
from trackfpga.methods.following.follow import MOST_HITS
from trackfpga.methods.following.layers import layer_of
from trackfpga.methods.following.search import CrowdedError, claim_hits, find_candidates

PURITY = 0.7
"""A true candidate has this share of its hits from one particle, and over half of its pixel hits."""


class Searched(NamedTuple):
    hits: pd.DataFrame
    event_id: np.ndarray
    offsets: np.ndarray
    """Where each event's candidates begin."""
    rows: np.ndarray
    """Shape (candidates, `MOST_HITS`): their rows in `hits` from the innermost on, and then -1."""
    odds: np.ndarray
    features: np.ndarray

    @classmethod
    def of(cls, hits: pd.DataFrame) -> Self:
        points = hits[["x", "y", "z"]].to_numpy(np.float64)
        layer = layer_of(hits.volume_id.to_numpy(), np.hypot(points[:, 0], points[:, 1]), points[:, 2])
        events = hits.groupby("event_id").indices
        parts = [
            (
                np.empty((0, MOST_HITS), np.int32),
                np.empty(0, np.float32),
                np.empty((0, len(FEATURES)), np.int8),
            )
        ]
        for event, own in events.items():
            try:
                found = find_candidates(points[own], layer[own])
            except CrowdedError:
                raise InputError(
                    f"Event {event} has so many hits close together that the search would not end. "
                    "Check that event_id tells the events apart."
                ) from None
            rows = np.append(own, -1).astype(np.int32)[found.rows]
            parts.append((rows, found.summaries["odds"], candidate_features(found)))
        offsets = offsets_of(np.array([len(rows) for rows, _, _ in parts[1:]], np.int64))
        return cls(
            hits, np.array(list(events), np.int64), offsets, *map(np.concatenate, zip(*parts, strict=True))
        )

    def graphs(self) -> Graphs:
        """Return each candidate as an edge from its innermost hit to its outermost one."""
        last = np.take_along_axis(self.rows, (self.rows >= 0).sum(axis=1, keepdims=True) - 1, axis=1)
        ends = np.hstack([self.rows[:, :1], last]).ravel()
        return Graphs(
            event_id=self.event_id,
            node_offsets=2 * self.offsets,
            edge_offsets=self.offsets,
            hit_id=self.hits.hit_id.to_numpy()[ends],
            particle_id=truth_of(self.hits, ends),
            nodes=self.hits[["x", "y", "z"]].to_numpy(np.float32)[ends],
            edges=self.features,
            edge_index=np.arange(len(ends)).reshape(-1, 2).T,
            edge_truth=self._labels() if "particle_id" in self.hits else None,
        )

    def tracks(self, scores: np.ndarray, threshold: float) -> np.ndarray:
        """Return each hit's track, counted from 0 within its event. The best candidates choose first."""
        event = np.arange(len(self.event_id)).repeat(np.diff(self.offsets))
        order = np.lexsort((-self.odds, -scores, event))
        order = order[scores[order] >= threshold]
        owner = np.full(len(self.hits), -1, np.int32)
        won = claim_hits(self.rows[order], owner)
        before = offsets_of(np.bincount(event[order[won]], minlength=len(self.event_id)))
        return np.append(np.cumsum(won) - 1 - before[event[order]], -1)[owner]

    def _labels(self) -> np.ndarray:
        filled = self.rows >= 0
        particle = np.where(filled, self.hits.particle_id.to_numpy()[self.rows], -1)
        in_pixels = filled & (sensor_kind(self.hits.volume_id.to_numpy()) == 0)[self.rows]
        # A majority holds the middle of a sorted row, whose padding sorts first.
        middle = MOST_HITS - 1 - filled.sum(axis=1, keepdims=True) // 2
        own = (particle == np.take_along_axis(np.sort(particle, axis=1), middle, axis=1)) & (particle >= 0)
        pixel_majority = 2 * (own & in_pixels).sum(axis=1) > in_pixels.sum(axis=1)
        return (own.sum(axis=1) >= PURITY * filled.sum(axis=1)) & (pixel_majority | ~in_pixels.any(axis=1))
