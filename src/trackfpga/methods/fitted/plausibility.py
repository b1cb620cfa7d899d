"""Tells where a stream does not suit its conditions. None of this reaches a finder."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np
import pandas as pd

from trackfpga.core.errors import UnitError
from trackfpga.detectors.panda.coincidences import MOST_HITS, Lag, hot_tubes, usual_lag
from trackfpga.detectors.panda.conditions import Setup
from trackfpga.detectors.panda.geometry import tubes
from trackfpga.detectors.panda.readout import PULSE_TAIL, TDC_BIN, WALL
from trackfpga.methods.method import Output, joined

Chunks = Iterator[pd.DataFrame]
Tracker = Callable[[Chunks], Iterator[Output]]
HITS_TO_TELL, MOST_NAMED = 5000, 20
LAG_SHARES, USUAL_RADII = (0.4, 1.1), np.array([0.125, 0.375])
"""Touching tubes fire so far apart, as shares of the lag of a particle that crosses them at these radii."""
TRIED_HITS, TRIED_LAG_SHARES, NEAR_ONE = 8000, np.array([0.45, 0.53, 0.63, 0.75]), 1.1
"""The units that are tried bring the lag to these shares. It is shorter at a high rate."""
SHORT_STREAM, COMMON_UNITS = 2000, np.array([1e-3, 0.025, 0.1, 0.5, 1e3, 1e6, 1e9])
"""These are tried on so few hits, if they show no lag, and if the mean gap between hits then is usual."""
USUAL_GAPS = 0.1, 100
LEAST_GAIN, LEAST_GAINED_HITS = 1.15, 60
LEAST_ON_TRACKS = 0.25
"""For each hit that is one of a touching pair."""
HARDLY_ANY, HITS_TO_TELL_HARDLY_ANY = 0.1, 3000
LONGEST, LEAST_LAYERS, TRACKS_TO_TELL = 0.9, 0.9, 50
"""At that quantile, a track has hits in this share of the working layers, whatever the rate and the beam."""
TOT_SLACK = 15.0
"""ns."""
REMEDY = "Check that times are in ns, and give `conditions.drift` and `conditions.time_offsets`."

log = logging.getLogger(__name__)


def watched(track: Tracker, chunks: Chunks, setup: Setup) -> Iterator[Output]:
    """Yield the pieces of `track(chunks)`. Refuse another unit of time; warn of hot tubes or odd tracks."""
    first, chunks = _beginning(chunks)
    lag = usual_lag(first.assign(time=first.time - setup.time_offsets[first.tube_id - 1]))
    widest_lag = np.ptp(setup.drift.time_at(USUAL_RADII))
    hot: Counter[int] = Counter()
    lengths: Counter[int] = Counter()
    sound_hits = on_tracks = 0

    def noted(hits: pd.DataFrame) -> pd.DataFrame:
        nonlocal sound_hits
        noisy = hot_tubes(hits.tube_id.to_numpy())
        hot.update(tube for tube in noisy if not setup.dead[tube - 1])
        sound_hits += int((~hits.tube_id.isin(noisy)).sum())
        return hits

    def try_other_units() -> None:
        if lag:
            _refuse_other_unit(
                track, first, widest_lag / max(lag.time, TDC_BIN) * TRIED_LAG_SHARES, lag.share
            )
        elif 0 < len(first) < SHORT_STREAM:
            gaps = COMMON_UNITS * np.ptp(first.time) / len(first)
            _refuse_other_unit(track, first, COMMON_UNITS[(gaps > USUAL_GAPS[0]) & (gaps < USUAL_GAPS[1])], 1)

    odd_lag = lag and not LAG_SHARES[0] < lag.time / widest_lag < LAG_SHARES[1]
    if tried := odd_lag or (first.time % 1 == 0).all():
        try_other_units()
    for output in track(map(noted, chunks)):
        table, fits = output.tables
        on_tracks += table.hit_id[table.track_id >= 0].nunique()
        if "chi2" not in fits:  # Else that tells more.
            lengths.update(fits.hits.value_counts().to_dict())
        yield output
    if not tried and on_tracks < LEAST_ON_TRACKS * (lag.share if lag else 1) * sound_hits:
        try_other_units()
    if hot:
        named = ", ".join(str(tube) for tube, _ in hot.most_common(MOST_NAMED))
        more = f" and {len(hot) - MOST_NAMED} more" * (len(hot) > MOST_NAMED)
        log.warning(
            f"The tube_id {named}{more} fired far more often than any particles explain. "
            "Put them in `conditions.dead_tubes`."
        )
    if doubt := _few_on_tracks(sound_hits, on_tracks, lag) or _short_tracks(lengths, setup):
        log.warning(doubt)


def _few_on_tracks(hits: int, on_tracks: int, lag: Lag | None) -> str | None:
    if hits < HITS_TO_TELL_HARDLY_ANY:
        return None
    share = on_tracks / hits
    if not lag and share < HARDLY_ANY**2:
        return (
            "Hardly any hits are on tracks, and touching tubes do not fire together. Either the stream is "
            f"all noise, or `tube_id` is numbered otherwise than in PandaRoot. {REMEDY}"
        )
    if lag and share < lag.share * (LEAST_ON_TRACKS if hits >= HITS_TO_TELL else HARDLY_ANY):
        return (
            f"Only {share:.0%} of the hits are on tracks, though {lag.share:.0%} come in "
            f"touching pairs. {REMEDY}"
        )
    return None


def _short_tracks(lengths: Counter[int], setup: Setup) -> str | None:
    """Hits that miss their track by a little are left off it, so even the longest tracks are short."""
    if lengths.total() < TRACKS_TO_TELL:
        return None
    longest = np.quantile(list(lengths), LONGEST, weights=list(lengths.values()), method="inverted_cdf")
    layers = pd.Series(~setup.dead).groupby(tubes().layer_id.to_numpy()).mean().sum()
    if longest >= LEAST_LAYERS * layers:
        return None
    return (
        f"Even the longest tracks lack hits: only a tenth have over {longest}, in {layers:.0f} layers. "
        "Give any `conditions.alignment`, `conditions.time_offsets`, `conditions.drift` "
        "or `conditions.dead_tubes`."
    )


def _refuse_other_unit(track: Tracker, first: pd.DataFrame, units: np.ndarray, paired: float) -> None:
    """Track the first hits as if their times were in each of `units`, in ns. A good stream gains by none."""
    sample = first.head(TRIED_HITS).filter(["hit_id", "tube_id", "time"])
    units = units[(units < 1 / NEAR_ONE) | (units > NEAR_ONE)]
    if len(sample) < LEAST_GAINED_HITS or not len(units):
        return

    def on_tracks(unit: float) -> int:
        time = (sample.time - sample.time.iloc[0]) * unit
        table = joined(track(iter([sample.assign(time=time)]))).tables[0]
        return table.hit_id[table.track_id >= 0].nunique()

    found = {unit: on_tracks(unit) for unit in units}
    best = max(found, key=found.__getitem__)
    as_given = on_tracks(1)
    if found[best] > max(LEAST_GAIN * as_given + LEAST_GAINED_HITS, LEAST_ON_TRACKS * paired * len(sample)):
        raise UnitError(
            f"the times are not in ns, or do not suit the drift curve: of the first {len(sample):,} rows "
            f"{as_given:,} are on tracks, and {found[best]:,} with times in units of {best:.2g} ns. "
            "Give times in ns, not in TDC counts, or give the run's `conditions.drift`."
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
