"""The triggerless stream: hits with a tube and a time, and no events. This checks and orders it."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from trackfpga.core.errors import InputError
from trackfpga.detectors.checks import Require, typed
from trackfpga.detectors.panda import geometry
from trackfpga.detectors.panda.coincidences import usual_lag
from trackfpga.detectors.panda.hits import MORE_TRUTH
from trackfpga.detectors.panda.readout import BEAM_GAP, BURST, TDC_BIN

MEASURED = ("tube_id", "time")
TRUTH = ("collision_id", "particle_id", "t0", "pz")
IDS = ("hit_id", "tube_id", "collision_id", "particle_id", "charge", "pdg")

LATEST = 2.0**50
"""ns, or 13 days. Up to here a double holds a quarter of a ns."""
USUAL_TOTS, USUAL_LAGS = (5, 2000), (4.5, 250)
"""ns. Outside these, the median `tot` and the lag between touching tubes are in another unit."""
HITS_FOR_A_LAG, TUBES_FOR_A_MEDIAN, MOST_AT_ONE_TIME = 5000, 20, 100
REPEATS = "repeats. Give each hit its own, or drop the column."
FILE_OVERLAP = 1000.0
"""ns by which a file may begin before the end of the last."""

log = logging.getLogger(__name__)


class Batch(NamedTuple):
    """Some rows of a stream, as they were read."""

    source: str
    rows: pd.DataFrame
    require: Require


@dataclass
class _File:
    """What is known of the file that is being read."""

    source: str
    columns: set
    known_ids: np.ndarray
    """Those of its first batch. A counter that wraps, or a file that counts anew, repeats some of them."""
    last_ids: np.ndarray
    shift: int = 0
    """Of its hit ids."""
    next_id: int = 0
    latest: float = -np.inf

    def has(self, ids: pd.Series) -> pd.Series:
        """To keep every id would take ever more memory."""
        return ids.isin(self.known_ids) | ids.isin(self.last_ids)

    def raised(self, ids: pd.Series) -> np.ndarray:
        self.last_ids = ids.to_numpy()
        return self.last_ids + self.shift


def is_stream(hits: pd.DataFrame) -> bool:
    return set(MEASURED) <= set(hits) and not {"event_id", "iso"} <= set(hits)


def ordered_stream(batches: Iterable[Batch]) -> Iterator[pd.DataFrame]:
    """Check the rows, and yield them by time. No chunk is empty.

    Rows wait until a later batch lies well beyond them. So a stream that is nearly in order passes in bounded
    memory, and one that is shuffled is sorted whole.
    """
    waiting: list[pd.DataFrame] = []
    given = earliest = -np.inf
    for batch, hits in _joined(batches):
        batch.require(hits.time >= given, "time", "is far out of order. Sort the rows by time.")
        times = hits.time.to_numpy()
        ready = times.min() - max(np.ptp(times) / 2, FILE_OVERLAP)
        earliest = min(earliest, times.min()) if waiting else times.min()
        waiting.append(hits)
        if earliest < ready:
            hits = _by_time(waiting)
            count = hits.time.searchsorted(ready)
            yield hits.iloc[:count]
            waiting = [hits.iloc[count:]]
            given = hits.time.iloc[count - 1]
            earliest = hits.time.iloc[count]
    if waiting:
        yield _by_time(waiting)


def _by_time(parts: list[pd.DataFrame]) -> pd.DataFrame:
    hits = pd.concat(parts, ignore_index=True)
    # A complex number sorts by its real part first, and a stable sort is quick on rows that are in order.
    order = np.argsort(hits.time.to_numpy() + 1j * hits.tube_id.to_numpy(), kind="stable")
    return hits.take(order).reset_index(drop=True)


def _joined(batches: Iterable[Batch]) -> Iterator[tuple[Batch, pd.DataFrame]]:
    """Check each batch, and that a file goes on where the last one ended. Give each hit an id."""
    last: _File | None = None
    for source, own in groupby((batch for batch in batches if len(batch.rows)), lambda batch: batch.source):
        file = None
        for batch in own:
            hits = _checked(batch)
            if file is None:
                file = _begin(source, hits, batch.require, last)
            elif "hit_id" in hits:
                batch.require(~file.has(hits.hit_id), "hit_id", REPEATS)
            ids = file.raised(hits.pop("hit_id")) if "hit_id" in hits else file.next_id + np.arange(len(hits))
            hits.insert(0, "hit_id", ids)
            file.latest = max(file.latest, hits.time.max())
            file.next_id = max(file.next_id, ids.max() + 1)
            yield batch, hits
        last = file


def _begin(source: str, hits: pd.DataFrame, require: Require, last: _File | None) -> _File:
    """Check a file's first batch."""
    _require_nanoseconds(hits, require)
    ids = np.asarray(hits.get("hit_id", []))
    file = _File(source, set(hits), ids, ids)
    if last is None:
        return file
    if odd := sorted(last.columns ^ file.columns):
        raise InputError(f"Only one of {last.source} and {source} gives {', '.join(odd)}. Read them apart.")
    remedy = "Give files in the order of time, and separate runs one at a time."
    require(hits.time > last.latest - FILE_OVERLAP, "time", f"is before the end of {last.source}. {remedy}")
    file.next_id, file.shift = last.next_id, last.shift
    if len(ids) and last.has(hits.hit_id).any():
        file.shift = last.next_id - min(ids.min(), 0)
        log.warning(f"{source} repeats hit ids of {last.source}, so its own are raised by {file.shift:,}.")
    return file


def _checked(batch: Batch) -> pd.DataFrame:
    require = batch.require
    truth = [name for name in (*TRUTH, *MORE_TRUTH) if name in batch.rows] * (set(TRUTH) <= set(batch.rows))
    columns = [name for name in ("hit_id", *MEASURED, "tot") if name in batch.rows]
    rows = batch.rows[[*columns, *truth]]
    if truth:  # noise may leave its truth empty
        of_noise = pd.DataFrame(
            dict.fromkeys(truth, 0) | {"collision_id": -1}, rows.index[rows.particle_id < 0]
        )
        rows = rows.fillna(of_noise)
    hits = typed(rows, IDS, require)
    geometry.require_tubes(hits.tube_id, require)
    remedy = "Give times in ns from the start of the run."
    require(hits.time.abs() < LATEST, "time", f"is too large to hold fractions of a ns. {remedy}")
    if batch.rows.time.dtype == np.float32:
        fine = np.spacing(batch.rows.time.abs().to_numpy()) <= 2 * TDC_BIN
        require(fine, "time", "has lost digits in single precision. Store times as doubles or integers.")
    if "tot" in hits:
        require(hits.tot >= 0, "tot", "is negative. Give the pulse's length in ns, or drop the column.")
    if "hit_id" in hits:
        require(~hits.hit_id.duplicated(), "hit_id", REPEATS)
    return hits


def _require_nanoseconds(hits: pd.DataFrame, require: Require) -> None:
    if (sharing := hits.time.value_counts()).median() > MOST_AT_ONE_TIME:
        complaint = f"is the time of {sharing.iloc[0]:,} hits. Save times in ns, with all their digits."
        require(hits.time != sharing.index[0], "time", complaint)
    least = USUAL_LAGS[0] if len(hits) >= HITS_FOR_A_LAG else TDC_BIN  # in one shower, tubes fire at once
    if (lag := usual_lag(hits)) and not least <= lag.time <= USUAL_LAGS[1]:
        complaint = (
            f"lies {lag.time:.3g} from the hit of a touching tube, as is usual here. "
            "Drift makes that about 45 ns. Give times in ns, not in TDC counts, with the drift time in them."
        )
        require(np.arange(len(hits)) != lag.row, "time", complaint)
    if "tot" not in hits:
        return
    median = hits.drop_duplicates("tube_id").tot.quantile(
        interpolation="higher"
    )  # so that no hot tube sets it
    if hits.tube_id.nunique() >= TUBES_FOR_A_MEDIAN and not USUAL_TOTS[0] <= median <= USUAL_TOTS[1]:
        complaint = "is the median, where a pulse lasts about 150 ns. Give it in ns, or drop the column."
        require(hits.tot != median, "tot", complaint)


def with_run_wide_particles(stream: pd.DataFrame) -> pd.DataFrame:
    """Number the particles across all collisions. Noise keeps -1."""
    number = stream.groupby(["collision_id", "particle_id"]).ngroup()
    return stream.assign(particle_id=number.where(stream.particle_id >= 0, -1))


def in_bursts(stream: pd.DataFrame) -> pd.DataFrame:
    """Make a stream with truth into a sample to train on: each event is one burst's collisions."""
    start = stream.t0.where(stream.particle_id >= 0, stream.time)
    event_id = (start // (BURST + BEAM_GAP)).astype(np.int64)
    return with_run_wide_particles(stream).assign(event_id=event_id)
