"""What a model remembers of its training, to tell when its input or its results are unlike that."""

import base64
import logging
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from trackfpga.detectors import Detector

LEAST_MARKED_HITS = 4
"""Fewer could recur by chance."""
DROPPED_BITS = 13
"""Of a float32. About three digits stay, so a mark survives a file that rounds."""

log = logging.getLogger(__name__)


class Usual(BaseModel, frozen=True):
    """Figures of some events and of their tracks, which need no truth."""

    hits_per_event: float
    on_tracks: float
    """The share of the hits."""
    spread: float = 0.0
    """Of that share between events."""
    hits_per_track: float | None = None
    chi2: float | None = None
    """The median for each degree of freedom, where the method fits the tracks."""
    residual: float | None = None
    """Else the median of the detector's own fit."""
    sizes: dict[str, float] = {}
    """The median size of each measured column that holds no integers."""


class Experience(BaseModel, frozen=True):
    usual: Usual | None = None
    """On the validation events."""
    marks: str = ""
    """For each event that was trained on, a hash of its longest track's hits, in base 64.

    One track is enough, and is still there after other hits were selected, added or renumbered.
    """
    lost_auc: float = 0.0
    """What fixed point lost on the validation events, if that was more than the config allowed."""

    @classmethod
    def of(
        cls, usual: Usual | None, trained_on: pd.DataFrame, detector: Detector, lost_auc: float = 0.0
    ) -> Self:
        tracks = _marked_tracks(trained_on, detector).sort_values(["hits", "mark"])
        marks = np.unique(tracks.drop_duplicates("event_id", keep="last").mark)
        encoded = base64.b64encode(marks.astype("<u8").tobytes()).decode()
        return cls(usual=usual, marks=encoded, lost_auc=lost_auc)

    def warn_of_lost_auc(self) -> None:
        if self.lost_auc:
            log.warning(
                f"This model lost {self.lost_auc:.4f} of AUC in fixed point, and its firmware does too. "
                "Train it with more bits, or with quantization-aware training."
            )

    def trained_on(self, hits: pd.DataFrame, detector: Detector) -> np.ndarray:
        """Return the ids of the events that the model has seen, among hits with truth."""
        if not self.marks:
            return np.empty(0, np.int64)
        tracks = _marked_tracks(hits, detector)
        return tracks.event_id[tracks.mark.isin(np.frombuffer(base64.b64decode(self.marks), "<u8"))].unique()


def _marked_tracks(hits: pd.DataFrame, detector: Detector) -> pd.DataFrame:
    """Return `event_id, hits, mark` for each particle. A sum does not depend on the order of the rows."""
    measured = detector.measured(hits).to_numpy(np.float32) + 0.0
    rows = (detector.labelled(hits).particle_id >= 0).to_numpy() & ~np.isnan(measured).any(axis=1)
    rounded = (measured[rows].view(np.uint32) + (1 << DROPPED_BITS - 1)) >> DROPPED_BITS
    marks = hits.loc[rows, ["event_id", "particle_id"]].assign(mark=np.uint64(0))
    for column in rounded.T:
        marks["mark"] = pd.util.hash_array(marks.mark.to_numpy() + column)
    tracks = marks.groupby(["event_id", "particle_id"]).mark.agg(hits="size", mark="sum").reset_index()
    return tracks[tracks.hits >= LEAST_MARKED_HITS]
