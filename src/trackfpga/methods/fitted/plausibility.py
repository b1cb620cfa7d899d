"""Warns where a stream does not suit its conditions. None of this reaches a finder."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
import pandas as pd

from trackfpga.detectors.panda.coincidences import MOST_HITS, hot_tubes, usual_lag
from trackfpga.detectors.panda.conditions import Setup
from trackfpga.detectors.panda.readout import PULSE_TAIL, WALL
from trackfpga.methods.method import Output

Chunks = Iterator[pd.DataFrame]
HITS_TO_TELL, MOST_NAMED = 5000, 20
LAG_SHARES, USUAL_RADII = (0.4, 1.1), np.array([0.125, 0.375])
"""Touching tubes fire so far apart, as shares of the lag of a particle that crosses them at these radii."""
LEAST_ON_TRACKS = 0.25
"""For each hit that is one of a touching pair."""
TOT_SLACK = 15.0
"""ns."""
REMEDY = "Check that times are in ns, and give `conditions.drift` and `conditions.time_offsets`."

log = logging.getLogger(__name__)


def watched(track: Callable[[Chunks], Iterator[Output]], chunks: Chunks, setup: Setup) -> Iterator[Output]:
    """Yield the pieces of `track(chunks)`, and warn of hot tubes, and of times that give few tracks."""
    first, chunks = _beginning(chunks)
    first = first.assign(time=first.time - setup.time_offsets[first.tube_id - 1])
    lag = usual_lag(first) if len(first) >= HITS_TO_TELL else None
    hot: Counter[int] = Counter()

    def noted(hits: pd.DataFrame) -> pd.DataFrame:
        hot.update(tube for tube in hot_tubes(hits.tube_id.to_numpy()) if not setup.dead[tube - 1])
        return hits

    hits = on_tracks = 0
    for output in track(map(noted, chunks)):
        hits += len(output.tables[0])
        on_tracks += int((output.tables[0].track_id >= 0).sum())
        yield output
    low, high = np.ptp(setup.drift.time_at(USUAL_RADII)) * np.array(LAG_SHARES)
    if hot:
        named = ", ".join(str(tube) for tube, _ in hot.most_common(MOST_NAMED))
        more = f" and {len(hot) - MOST_NAMED} more" * (len(hot) > MOST_NAMED)
        log.warning(
            f"The tube_id {named}{more} fired far more often than any particles explain. "
            "Put them in `conditions.dead_tubes`."
        )
    if lag and not low < lag.time < high:
        log.warning(
            f"Touching tubes fire a median of {lag.time:.0f} ns apart, "
            f"where the drift curve gives {low:.0f} to {high:.0f}. {REMEDY}"
        )
    elif lag and not hot and on_tracks < LEAST_ON_TRACKS * lag.share * hits:
        log.warning(
            f"Only {on_tracks / hits:.0%} of the hits are on tracks, though {lag.share:.0%} come in "
            f"touching pairs. {REMEDY}"
        )


def without_strange_tot(chunks: Chunks, setup: Setup) -> Chunks:
    """Drop `tot` if the pulses end at another time than those of our model. It would then cost tracks."""
    first, chunks = _beginning(chunks)
    if "tot" not in first or not (lag := usual_lag(first)):
        return chunks
    given = first.tot.iloc[lag.paired].median()
    expected = setup.drift.longest + PULSE_TAIL - setup.drift.time_at(np.array(WALL / 2))
    if not abs(given - expected) > TOT_SLACK:
        return chunks
    log.warning(
        f"`tot` is not used: its median is {given:.0f} ns, where the drift curve gives {expected:.0f}."
    )
    return (hits.drop(columns="tot") for hits in chunks)


def _beginning(chunks: Chunks) -> tuple[pd.DataFrame, Chunks]:
    """Return the first hits, however the chunks are cut, and all the chunks again."""
    taken: list[pd.DataFrame] = []
    while sum(map(len, taken)) < MOST_HITS and (hits := next(chunks, None)) is not None:
        taken.append(hits)
    nothing = pd.DataFrame({"tube_id": 0, "time": np.empty(0)})
    first = pd.concat([own.head(MOST_HITS) for own in taken] or [nothing])
    return first.head(MOST_HITS), chain(taken, chunks)
