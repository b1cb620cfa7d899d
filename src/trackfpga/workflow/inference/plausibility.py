"""Holds the results of `track` against what the model knows. None of this reaches a finder."""

import logging
import math
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from trackfpga.detectors import Detector
from trackfpga.methods.method import method_of
from trackfpga.nn.experience import Usual
from trackfpga.nn.model import Model

HITS_TO_TELL, FITS_TO_TELL = 200, 10
SAMPLED_HITS, SAMPLED_FITS = 20_000, 10_000
"""Medians are taken over the first so many."""
LEAST_SHARE, DEVIATIONS, LEAST_SPREAD = 0.5, 4.0, 0.15
"""A share of hits on tracks is low under that part of the usual one, and so many of its errors below it."""
ANY_MODELS_SHARE, ANY_MODELS_HITS = 0.05, 500
"""A model that knows nothing is expected to put that share on tracks, of so many hits or more."""
CHI2_FACTOR, LENGTH_FACTOR, SIZE_FACTOR, OCCUPANCY_FACTOR = 2.0, 2.5, 4.0, 3.0
"""A figure is far from the usual one beyond such a factor."""

log = logging.getLogger(__name__)


@dataclass
class Tally:
    """Counts the hits that go into `track` and the tables that come out, piece by piece."""

    detector: Detector
    hits: int = 0
    events: int = 0
    """0 for a stream."""
    squared_sizes: float = 0.0
    """Summed over the events."""
    on_tracks: int = 0
    kind: str = "tracks"
    measured: pd.DataFrame | None = None
    lengths: list[float] = field(default_factory=list)
    fits: pd.DataFrame | None = None

    def count_hits(self, hits: pd.DataFrame) -> None:
        if self.hits < SAMPLED_HITS:
            self.measured = pd.concat([self.measured, self.detector.measured(hits.head(SAMPLED_HITS))])
        self.hits += len(hits)
        if not self.detector.is_stream(hits):
            sizes = hits.event_id.value_counts(sort=False).to_numpy(np.float64)
            self.events += len(sizes)
            self.squared_sizes += (sizes**2).sum()

    def count_tracks(self, table: pd.DataFrame, fits: pd.DataFrame | None = None) -> None:
        if "segment" in table:
            self.kind = "tracklets"
        if self.on_tracks < SAMPLED_HITS:
            first = table[table.track_id >= 0].head(SAMPLED_HITS)
            self.lengths += first.filter(["event_id", "segment", "track_id"]).value_counts().tolist()
        self.on_tracks += int(_on_tracks(table).sum())
        if fits is not None and len(fits) and (self.fits is None or len(self.fits) < SAMPLED_FITS):
            self.fits = pd.concat([self.fits, fits.head(SAMPLED_FITS)])

    @property
    def figures(self) -> Usual:
        sizes = (
            pd.Series() if self.measured is None else self.measured.select_dtypes("floating").abs().median()
        )
        fitted = (
            self.fits is not None and len(self.fits) >= FITS_TO_TELL and {"chi2", "ndf"} <= set(self.fits)
        )
        chi2 = (self.fits.chi2 / self.fits.ndf).median() if fitted else math.nan  # type: ignore[union-attr]
        return Usual(
            hits_per_event=self.hits / max(self.events, 1),
            on_tracks=self.on_tracks / max(self.hits, 1),
            hits_per_track=float(np.mean(self.lengths)) if self.lengths else None,
            chi2=chi2 if math.isfinite(chi2) else None,
            sizes=sizes[sizes > 0].to_dict(),
        )


def _on_tracks(table: pd.DataFrame) -> pd.Series:
    """Mark one row of each hit that is on a track. Tracklets, and tracks in a stream, may share a hit."""
    found = table.track_id >= 0
    if "event_id" in table and "segment" not in table:
        return found
    return found & ~table.filter(["event_id", "hit_id"]).assign(found=found).duplicated()


def usual_figures(detector: Detector, hits: pd.DataFrame, tables: list[pd.DataFrame]) -> Usual:
    """Return what a model is to remember of framed events, and of the tables that `track` gave for them."""
    tally = Tally(detector)
    tally.count_hits(hits)
    tally.count_tracks(*tables[:2])
    sizes = hits.event_id.value_counts()
    shares = (
        _on_tracks(tables[0]).groupby(tables[0].event_id).sum().reindex(sizes.index, fill_value=0) / sizes
    )
    spread = math.sqrt(np.average((shares - tally.figures.on_tracks) ** 2, weights=sizes))
    return tally.figures.model_copy(update={"spread": spread})


def log_verdict(model: Model, tally: Tally) -> None:
    """Say how many hits are on tracks, and warn if the results are implausible."""
    seen, usual = tally.figures, model.experience.usual
    log.info(f"{tally.on_tracks:,} of {tally.hits:,} hits ({seen.on_tracks:.0%}) are on {tally.kind}.")
    factor = usual and tally.events and tally.hits >= HITS_TO_TELL and _common_factor(seen, usual)
    if factor:
        log.warning(
            f"The hits' {', '.join(seen.sizes)} are about {factor:.2g} times those that {model.design.name} "
            "was trained on. Give them in the unit of its training, or train a model on such events."
        )
    elif symptom := _large_residuals(seen, usual) or _few_tracks(tally, seen, usual):
        cause = _unlike_training(seen, usual) if usual and tally.events else ""
        log.warning(f"{symptom} {cause}{model.detector.few_tracks_remedy}")
    if method_of(model.design).fits_tracks:
        model.detector.log_fit_caveats(model.design, tally.fits)


def _large_residuals(seen: Usual, usual: Usual | None) -> str | None:
    """A fit that knows no errors has a chi2 on any scale, so only a model that knows its own can tell."""
    if seen.chi2 and usual and usual.chi2 and seen.chi2 > CHI2_FACTOR * usual.chi2:
        return f"The residuals are large: chi2/ndf is {seen.chi2:.3g}, against {usual.chi2:.3g} in training."
    return None


def _few_tracks(tally: Tally, seen: Usual, usual: Usual | None) -> str | None:
    """A stream may be mostly noise. It is judged by its touching pairs instead, as it is tracked."""
    if not tally.events or tally.hits < HITS_TO_TELL:
        return None
    few = f"Only {seen.on_tracks:.0%} of the hits are on {tally.kind}"
    if not (usual and usual.on_tracks):
        return f"{few}." if tally.hits >= ANY_MODELS_HITS and seen.on_tracks < ANY_MODELS_SHARE else None
    # One shower can hold most of the hits, so the events count by their weight.
    events = min(tally.hits**2 / tally.squared_sizes, tally.hits / usual.hits_per_event)
    error = max(usual.spread, LEAST_SPREAD * usual.on_tracks) / math.sqrt(events)
    if seen.on_tracks < min(LEAST_SHARE * usual.on_tracks, usual.on_tracks - DEVIATIONS * error):
        return f"{few}, against {usual.on_tracks:.0%} in training."
    lengths = seen.hits_per_track, usual.hits_per_track
    if len(tally.lengths) >= FITS_TO_TELL and lengths[0] and lengths[1] and _far(*lengths, LENGTH_FACTOR):
        return (
            f"The {tally.kind} have {lengths[0]:.1f} hits on average, against {lengths[1]:.1f} in training."
        )
    return None


def _far(value: float, usual: float, factor: float) -> bool:
    return not usual / factor <= value <= usual * factor


def _size_ratios(seen: Usual, usual: Usual) -> pd.Series:
    return (pd.Series(seen.sizes, dtype=float) / pd.Series(usual.sizes, dtype=float)).dropna()


def _common_factor(seen: Usual, usual: Usual) -> float | None:
    """Return the factor by which all lengths are off, as with another unit."""
    ratios = _size_ratios(seen, usual)
    all_off = len(ratios) and (ratios.min() > SIZE_FACTOR or ratios.max() < 1 / SIZE_FACTOR)
    return float(ratios.median()) if all_off else None


def _unlike_training(seen: Usual, usual: Usual) -> str:
    """Name the likely cause, if the hits show one."""
    ratios = _size_ratios(seen, usual)
    if len(ratios) and _far(ratios[name := np.log(ratios).abs().idxmax()], 1, SIZE_FACTOR):
        return f"`{name}` is about {ratios[name]:.2g} times its size in training, so its unit may be wrong. "
    if _far(seen.hits_per_event, usual.hits_per_event, OCCUPANCY_FACTOR):
        return (
            f"An event has {seen.hits_per_event:,.0f} hits, against {usual.hits_per_event:,.0f} in training, "
            "so the events may be of another kind, or event_id may not tell them apart. "
        )
    return ""
