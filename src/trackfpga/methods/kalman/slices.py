"""A stream cut into overlapping slices of time, whose tracks can be found apart and then joined."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from trackfpga.core.errors import InputError
from trackfpga.core.graphs.columns import ranges
from trackfpga.detectors.panda.coincidences import hot_tubes
from trackfpga.detectors.panda.conditions import Setup
from trackfpga.detectors.panda.readout import PULSE_TAIL

HITS_PER_JOB, MOST_HITS = 50_000, 1_000_000
MARGINS_PER_SLICE = 10
GUARD, LONGEST_FLIGHT = 25.0, 50.0
"""ns. A slice also reports the tracks within `GUARD` of its borders, as two fits of one t0 differ."""


@dataclass(frozen=True)
class Grid:
    """Slice s owns the tracks with a t0 from `origin + s * length` up to the next. All are ns."""

    origin: float
    length: float
    before: float
    """It also sees the hits this much earlier: those of rival tracks, and those that keep a tube busy."""
    after: float
    """And this much later: its last tracks' own, and their rivals'."""

    @classmethod
    def of(cls, first_time: float, setup: Setup) -> Self:
        slack = GUARD + np.abs(setup.time_offsets).max()
        before = np.ceil(setup.drift.longest + PULSE_TAIL + slack)
        after = np.ceil(2 * setup.drift.longest + LONGEST_FLIGHT + slack)
        return cls(first_time - after, MARGINS_PER_SLICE * (before + after), before, after)

    def start(self, number: np.ndarray | int) -> np.ndarray:
        return np.asarray(self.origin + number * self.length)

    def first_seeing(self, time: np.ndarray | float) -> np.ndarray:
        return np.asarray((time - self.after - self.origin) // self.length, np.int64)

    def last_seeing(self, time: np.ndarray | float) -> np.ndarray:
        return np.asarray((time + self.before - self.origin) // self.length, np.int64)


class Job(NamedTuple):
    """Some slices, with every hit that they see."""

    grid: Grid
    slices: range
    first_row: int
    """Of its hits, in the whole stream."""
    hits: pd.DataFrame

    def sliced(self) -> pd.DataFrame:
        """Return each slice's hits as an event, with times from its start, and the hot tubes left out.

        A hit's id is its row in the whole stream.
        """
        time = self.hits.time.to_numpy()
        hot = hot_tubes(self.hits.tube_id.to_numpy())
        first = np.maximum(self.grid.first_seeing(time), self.slices.start)
        counts = np.minimum(self.grid.last_seeing(time) + 1, self.slices.stop) - first
        counts[np.isin(self.hits.tube_id, hot)] = 0
        rows = np.repeat(np.arange(len(time)), counts)
        number = ranges(first, counts)
        measured = self.hits.filter(["tube_id", "tot"]).take(rows).reset_index(drop=True)
        return measured.assign(
            event_id=number, hit_id=self.first_row + rows, time=time[rows] - self.grid.start(number)
        )


def jobs_of(chunks: Iterable[pd.DataFrame], setup: Setup) -> Iterator[Job]:
    """Yield at least one job. The cuts depend on the hits' times alone, and not on the chunks."""
    rest = None
    for chunk in chunks:
        measured = chunk.filter(["hit_id", "tube_id", "time", "tot"])
        if rest is None:
            rest = Job(Grid.of(chunk.time.iloc[0], setup), range(0), 0, measured)
        else:
            rest = rest._replace(hits=pd.concat([rest.hits, measured], ignore_index=True))
        # A job is whole only once a hit beyond it has come.
        while len(rest.hits) > HITS_PER_JOB and len((parts := _split(rest))[0].hits) < len(rest.hits):
            job, rest = parts
            yield job
        if len(rest.hits) > MOST_HITS:
            raise InputError(
                f"The stream has over {MOST_HITS:,} hits within {rest.grid.length:,.0f} ns, from the time "
                f"{rest.hits.time.iloc[0]:.10g} on. The tubes cannot give so many. Give times in ns."
            )
    if rest is None:
        nothing = pd.DataFrame({"hit_id": 0, "tube_id": 0, "time": np.empty(0)})
        yield Job(Grid.of(0, setup), range(0), 0, nothing)
    while rest is not None and len(rest.hits):
        job, rest = _split(rest)
        yield job


def _split(waiting: Job) -> tuple[Job, Job]:
    """Return the next job, and the hits that later ones need."""
    grid, slices, first_row, hits = waiting
    time = hits.time.to_numpy()
    stop = int(grid.last_seeing(time[min(HITS_PER_JOB, len(time) - 1)])) + 1
    seen = int(np.searchsorted(grid.first_seeing(time), stop))
    done = int(np.searchsorted(grid.last_seeing(time[:seen]), stop))
    job = Job(grid, range(slices.start, stop), first_row, hits.iloc[:seen])
    return job, Job(grid, range(stop, stop), first_row + done, hits.iloc[done:])
