"""Event ids that stay distinct over several files."""

import logging
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from trackfpga.detectors.detector import Chunk, Detector

log = logging.getLogger(__name__)


class Numbering:
    """The event ids of the files so far."""

    def __init__(self) -> None:
        self._taken: list[np.ndarray] = []
        self._highest = np.iinfo(np.int64).min

    def apart(self, chunks: Iterator[Chunk], path: Path, detector: Detector) -> Iterator[Chunk]:
        """Yield a file's chunks. If one of its ids is taken, all are raised above those of earlier files."""
        ahead, taken = self._until_settled(chunks)
        shift = 0 if taken is None else self._highest + 1 - ahead[0][0][0]
        if shift and detector.layouts:  # Graph files have no ids of their own to keep.
            log.warning(
                f"{path} repeats the event_id {taken} of an earlier file, so all its ids are raised by "
                f"{shift:,}. If the files hold parts of the same events, join them into one table."
            )
        for ids, hits in chain(ahead, chunks):
            self._taken.append(np.add(ids, shift))
            self._highest = max(self._highest, ids[-1] + shift)
            yield ids, hits.assign(event_id=hits.event_id + shift) if shift else hits

    def _until_settled(self, chunks: Iterator[Chunk]) -> tuple[list[Chunk], int | None]:
        """Read on until an id is taken, and return it, or until the ids have risen past all that are."""
        ahead = []
        for ids, hits in chunks:
            ahead.append((ids, hits))
            if ids[0] > self._highest:
                break
            self._taken = [np.concatenate(self._taken)]
            if (repeats := np.isin(ids, self._taken[0])).any():
                return ahead, ids[int(repeats.argmax())]
        return ahead, None
