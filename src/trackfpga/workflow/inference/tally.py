"""Figures of the hits that go into `track` and of the tables that come out, in bounded memory."""

import math
from contextlib import suppress

import numpy as np
import pandas as pd

from trackfpga.core.errors import InputError
from trackfpga.core.keys import HIT
from trackfpga.methods.method import method_of
from trackfpga.nn.experience import Usual
from trackfpga.nn.model import Model

SAMPLED_HITS, SAMPLED_FITS = 20_000, 10_000
"""Medians are taken over about the first so many."""
TRACKS_TO_TELL = 10


class Tally:
    """Give it each piece of hits, and later each piece of the tables."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.hits = 0
        self.on_tracks = 0
        self.kind = "tracks"
        self.events = 0
        """0 for a stream."""
        self.squared_sizes = 0.0
        """Summed over the events."""
        self._first_hits: list[pd.DataFrame] = []
        self._first_events: list[int] = []
        self._first_tracks: list[pd.DataFrame] = []
        self._first_fits: list[pd.DataFrame] = []

    def count_hits(self, hits: pd.DataFrame) -> None:
        if not self.model.detector.is_stream(hits):
            sizes = hits.event_id.value_counts(sort=False)
            self.events += len(sizes)
            self.squared_sizes += (sizes.to_numpy(np.float64) ** 2).sum()
            if self.hits < SAMPLED_HITS:
                self._first_events += sizes.index[self.hits + sizes.cumsum() - sizes < SAMPLED_HITS].tolist()
                self._first_hits.append(hits[hits.event_id.isin(self._first_events)])
        self.hits += len(hits)

    def count_tracks(self, table: pd.DataFrame, fits: pd.DataFrame | None = None) -> None:
        self.kind = "tracklets" if "segment" in table else "tracks"
        self.on_tracks += int(hits_on_tracks(table).sum())
        if self.events and table.event_id.head(1).isin(self._first_events).any():
            self._first_tracks.append(table[table.event_id.isin(self._first_events) & (table.track_id >= 0)])
        if fits is not None and len(fits) and sum(map(len, self._first_fits)) < SAMPLED_FITS:
            self._first_fits.append(fits.head(SAMPLED_FITS))

    @property
    def fits(self) -> pd.DataFrame | None:
        """The first rows of the second table."""
        return pd.concat(self._first_fits) if self._first_fits else None

    def figures(self) -> Usual:
        fits = self.fits
        chi2 = _median(fits.chi2 / fits.ndf) if fits is not None and {"chi2", "ndf"} <= set(fits) else None
        overall = {
            "hits_per_event": self.hits / max(self.events, 1),
            "on_tracks": self.on_tracks / max(self.hits, 1),
        }
        if not self._first_hits:
            return Usual(**overall, chi2=chi2)
        hits = pd.concat(self._first_hits, ignore_index=True)
        sizes = self.model.detector.measured(hits).select_dtypes("floating").abs().median()
        return Usual(**overall, chi2=chi2, sizes=sizes[sizes > 0].to_dict(), **self._track_figures(hits))

    def _track_figures(self, hits: pd.DataFrame) -> dict[str, float | None]:
        if not self._first_tracks:
            return {}
        tracks = pd.concat(self._first_tracks)
        lengths = tracks.filter(["event_id", "segment", "track_id"]).value_counts()
        if len(lengths) < TRACKS_TO_TELL:
            return {}
        residual = None
        if self.model.detector.has_fit and not method_of(self.model.design).fits_tracks:
            with suppress(InputError):  # its hits may have no positions
                found = hits.drop(columns="track_id", errors="ignore").merge(tracks, on=HIT)
                residual = _median(
                    self.model.detector.fit(found, self.model.design).get("residual", pd.Series())
                )
        return {"hits_per_track": lengths.mean(), "residual": residual}


def _median(values: pd.Series) -> float | None:
    finite = values[values.abs() < math.inf]
    return finite.median() if len(finite) >= TRACKS_TO_TELL else None


def hits_on_tracks(table: pd.DataFrame) -> pd.Series:
    """Mark one row of each hit that is on a track. Tracklets, and tracks in a stream, may share a hit."""
    found = table.track_id >= 0
    if "event_id" in table and "segment" not in table:
        return found
    return found & ~table.filter(HIT).assign(found=found).duplicated()


def usual_figures(model: Model, hits: pd.DataFrame, tables: list[pd.DataFrame]) -> Usual:
    """Return what a model is to remember of framed events, and of the tables that `track` gave for them."""
    tally = Tally(model)
    tally.count_hits(hits)
    tally.count_tracks(*tables[:2])
    figures = tally.figures()
    sizes = hits.event_id.value_counts()
    found = hits_on_tracks(tables[0]).groupby(tables[0].event_id).sum().reindex(sizes.index, fill_value=0)
    spread = math.sqrt(np.average((found / sizes - figures.on_tracks) ** 2, weights=sizes))
    return figures.model_copy(update={"spread": spread})
