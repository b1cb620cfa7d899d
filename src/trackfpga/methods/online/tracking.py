"""From a stream to the tables of `track`, by the fixed-point model or by the Verilog."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trackfpga.detectors.panda.conditions import Setup
from trackfpga.methods.method import Output
from trackfpga.methods.online.fixed import FixedChooser
from trackfpga.methods.online.loading import condition_values, cut_values
from trackfpga.methods.online.registers import REGISTERS
from trackfpga.methods.online.running import LOSSES, Answer
from trackfpga.methods.online.stages.choice import COUNT_BITS
from trackfpga.methods.online.traffic import START_NS, Traffic, as_played
from trackfpga.methods.online.unpacking import UNITS, hit_rows, parameters, unwrapped
from trackfpga.nn.model import Model

Runner = Callable[[Traffic], Answer]
HITS_AT_ONCE = 400_000
OVERLAP_NS = 3000.0
"""A longer stream is run in pieces, each with so much of its neighbours. No track reaches that far."""


class Tracked(NamedTuple):
    fits: pd.DataFrame
    rows: np.ndarray
    """By track and layer, the row of its hit in the stream, or -1."""
    last_hits: np.ndarray
    """The cycle in which each track's last hit came in."""
    answer: Answer

    @property
    def latencies(self) -> np.ndarray:
        return self.answer.cycles - self.last_hits

    def tables(self, stream: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Return the hits on tracks, and the fits."""
        track, layer = np.nonzero(self.rows >= 0)
        on_tracks = pd.DataFrame(
            {"hit_id": stream.hit_id.to_numpy()[self.rows[track, layer]], "track_id": track}
        )
        return on_tracks, self.fits.rename_axis("track_id").reset_index()


def register_values(model: Model, setup: Setup) -> dict[str, Any]:
    """Return all that the chip must be told, by register."""
    online, fixed = model.design.online, model.fixed(FixedChooser)
    by_cuts = online.chooser == "cuts"
    threshold = online.least_count << COUNT_BITS if by_cuts else fixed.logit_cut(online.threshold)
    choice = {"use_cuts": by_cuts, "threshold": threshold, "model_id": fixed.checksum}
    return condition_values(setup) | cut_values(online.cuts) | choice | fixed.registers


def traffic_of(stream: pd.DataFrame, model: Model, setup: Setup, start: float = START_NS) -> Traffic:
    writes = REGISTERS.writes(register_values(model, setup))
    return Traffic.of(stream.tube_id.to_numpy(), as_played(stream.time.to_numpy(), start), writes)


def tracked(stream: pd.DataFrame, model: Model, setup: Setup, run: Runner) -> Tracked:
    """Load a fresh core, and play it the stream."""
    traffic = traffic_of(stream, model, setup)
    answer = run(traffic)
    played = stream.assign(time=as_played(stream.time.to_numpy()))
    t0 = unwrapped(answer.tracks[:, 0], answer.cycles + traffic.epoch)
    rows = hit_rows(answer.tracks[:, 1 + len(UNITS) : -1], t0, played, setup)
    fits = parameters(answer.tracks, t0)
    skipped = np.append(stream.time - played.time, 0)[rows.max(axis=1, initial=-1)]
    fits = fits.assign(t0=fits.t0 + skipped, hits=(rows >= 0).sum(axis=1))
    return Tracked(fits, rows, np.append(traffic.arrivals, 0)[rows].max(axis=1, initial=0), answer)


def pieces(chunks: Iterable[pd.DataFrame]) -> Iterator[tuple[pd.DataFrame, float, float]]:
    """Yield hits, and the span of time that they answer for. How the chunks are cut does not matter."""
    start = -np.inf
    hits = pd.DataFrame(
        {"hit_id": np.empty(0, np.int64), "tube_id": np.empty(0, np.int64), "time": np.empty(0)}
    )
    for chunk in chunks:
        hits = pd.concat([hits, chunk[list(hits)]], ignore_index=True)
        while (last := hits.time.searchsorted(start, "right") + HITS_AT_ONCE) < len(hits):
            end = hits.time.iloc[last]
            if hits.time.iloc[-1] < end + OVERLAP_NS:
                break
            yield hits[hits.time < end + OVERLAP_NS], start, end
            hits, start = hits[hits.time >= end - OVERLAP_NS], end
    yield hits, start, np.inf


def output_of(
    hits: pd.DataFrame, start: float, end: float, model: Model, setup: Setup, run: Runner
) -> Output:
    """Return the tracks with a t0 in the span, counted from 0, and its hits that are on no track."""
    found = tracked(hits, model, setup, run)
    free = hits.time.between(start, end, "left").to_numpy() & ~np.isin(np.arange(len(hits)), found.rows)
    own = found.fits.t0.between(start, end, "left").to_numpy()
    on_tracks, fits = found._replace(
        fits=found.fits[own].reset_index(drop=True), rows=found.rows[own]
    ).tables(hits)
    on_none = pd.DataFrame({"hit_id": hits.hit_id[free], "track_id": -1})
    table = pd.concat([on_tracks, on_none]).sort_values(["hit_id", "track_id"], ignore_index=True)
    lost = _losses(found.answer)
    # The counters tell no times. The piece before has counted what is lost of the hits that the two share.
    if len(shared := hits[hits.time < start + OVERLAP_NS]):
        lost -= _losses(run(traffic_of(shared, model, setup)))
    return Output([table, fits], lost)


def _losses(answer: Answer) -> Counter[str]:
    return Counter({name: answer.counters[name] for name in LOSSES})
