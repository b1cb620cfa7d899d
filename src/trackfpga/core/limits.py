"""Sizes beyond any real use. Past one, the refusal comes before the memory is taken."""

import io
from pathlib import Path
from typing import IO

import numpy as np

from trackfpga.core.errors import InputError

CONFIG_BYTES, CONFIG_VALUES = 1 << 18, 20_000
TABLE_BYTES, TABLE_ROWS = 1 << 30, 20_000_000
"""A table is read whole. Its bytes are counted after unpacking."""
EVENT_FILE_BYTES = 1 << 27
"""Of a VELO event, a graph file or a checkpoint, after unpacking."""
EDGES = 10_000_000
"""In an event."""
SIMULATED_HITS = 100_000_000
"""That a simulator makes in memory."""
TRANSFORMER_HITS = 8192
CORE_NODES, CORE_EDGES = 4096, 16384
LANE_WEIGHTS = 20_000
"""In a network that `hls` or `rtl` writes out as a circuit."""


def read_at_most(file: IO[bytes], most: int, path: Path, what: str) -> bytes:
    if len(content := file.read(most + 1)) > most:
        raise too_large(most, path, what)
    return content


class Limited(io.RawIOBase):
    """A file that is refused once it has given `most` bytes. A packed one shows its size only that way."""

    def __init__(self, file: IO[bytes], most: int, path: Path, what: str) -> None:
        self._file = file
        self._left = most
        self._refusal = too_large(most, path, what)
        if path.stat().st_size > most:
            raise self._refusal

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        content = self._file.read(self._left + 1 if size < 0 else size)
        self._left -= len(content)
        if self._left < 0:
            raise self._refusal
        return content


def too_large(most: int, path: Path, what: str) -> InputError:
    return InputError(
        f"{path} holds over {most / 2**20:,g} MiB, the limit for {what}. "
        "Check that it is the right file, or split it."
    )


def require_edges(counts: np.ndarray, event_id: np.ndarray) -> None:
    """`counts` has each event's edges, or the pairs of hits that must be tried for them."""
    if counts.max(initial=0) > EDGES:
        raise InputError(
            f"Event {event_id[counts.argmax()]} would have over {EDGES:,} edges or triplets, "
            "which is the limit. "
            "Check that event_id tells the events apart, or tighten the cuts; an exhaustive search has none."
        )


def require_simulable(events: int, hits_an_event: float) -> None:
    if events * hits_an_event > SIMULATED_HITS:
        raise InputError(
            f"{events:,} events would have over {SIMULATED_HITS:,} hits, the limit for a sample in memory. "
            "Simulate fewer events, or several samples."
        )
