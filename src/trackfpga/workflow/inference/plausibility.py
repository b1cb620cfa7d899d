"""Compares the results of `track` with what the model knows. None of this reaches a finder."""

import logging
import math

import numpy as np
import pandas as pd

from trackfpga.methods.method import method_of
from trackfpga.nn.experience import Usual
from trackfpga.workflow.inference.tally import Tally

HITS_TO_TELL = 200
LEAST_SHARE, DEVIATIONS, LEAST_SPREAD = 0.45, 4.0, 0.3
"""A share of hits on tracks is low under that part of the usual one, and so many of its errors below it."""
LARGEST_SHOWER = 2500
"""Hits. A larger event tells as much as several do."""
EVENTS_TO_TELL = 5
ANY_MODELS_SHARE = 0.05
"""A model that knows nothing is expected to put that share on tracks."""
CHI2_FACTOR, RESIDUAL_FACTOR, LENGTH_FACTOR, OCCUPANCY_FACTOR = 2.0, 4.0, 2.5, 3.0
SIZE_FACTOR, LONE_SIZE_FACTOR = 4.0, 8.0
"""A figure is far from the usual one beyond such a factor."""
ROUNDING = 1e-5
"""Of the hits' positions. Ideal tracks have no larger residuals."""

log = logging.getLogger(__name__)


def log_verdict(tally: Tally) -> None:
    """Say how many hits are on tracks, and warn if the results are implausible."""
    model = tally.model
    seen, usual = tally.figures(), model.experience.usual
    count = f"{tally.on_tracks:,} of {tally.hits:,} hits ({seen.on_tracks:.0%}) are on {tally.kind}."
    log.info(f"{count} In training, {usual.on_tracks:.0%} were." if usual and tally.events else count)
    if tally.hits >= HITS_TO_TELL and (doubt := _doubt(tally, seen, usual)):
        log.warning(doubt)
    if method_of(model.design).fits_tracks:
        model.detector.log_fit_caveats(model.design, tally.fits)


def _doubt(tally: Tally, seen: Usual, usual: Usual | None) -> str | None:
    """A stream may be mostly noise. Its share is judged by its touching pairs instead, as it is tracked."""
    remedy = tally.model.detector.few_tracks_remedy
    if not (usual and usual.on_tracks):
        few = _effective_events(tally) > 2 and seen.on_tracks < ANY_MODELS_SHARE
        return f"Only {seen.on_tracks:.0%} of the hits are on {tally.kind}. {remedy}" if few else None
    if not tally.events:
        return (
            symptom := _large_residuals(seen, usual)
        ) and f"{symptom} {tally.model.detector.stream_remedy}"
    if tally.model.detector.refuses_other_units:
        seen = seen.model_copy(update={"sizes": {}})
    ratios = _size_ratios(seen, usual)
    many = _effective_events(tally) >= EVENTS_TO_TELL
    all_off = ratios.min() > SIZE_FACTOR or ratios.max() < 1 / SIZE_FACTOR
    off = ratios[[all_off or (many and _far(ratio, LONE_SIZE_FACTOR)) for ratio in ratios]]
    if len(off):
        return (
            f"The size of the hits' {', '.join(off.index)} is about {off.median():.2g} times that in "
            "training. Give the unit of the training, or train a model on such events."
        )
    symptom = _few_on_tracks(tally, seen, usual) or _large_residuals(seen, usual)
    symptom = symptom or (_odd_lengths(seen, usual) if many else None)
    return symptom and f"{symptom} {_likely_cause(seen, usual)}{remedy}"


def _effective_events(tally: Tally) -> float:
    """One shower can hold most of the hits and no track, so the events count by their weight."""
    return max(tally.hits**2 / tally.squared_sizes, tally.hits / LARGEST_SHOWER) if tally.events else 0


def _few_on_tracks(tally: Tally, seen: Usual, usual: Usual) -> str | None:
    error = max(usual.spread, LEAST_SPREAD * usual.on_tracks) / math.sqrt(_effective_events(tally))
    if seen.on_tracks >= min(LEAST_SHARE * usual.on_tracks, usual.on_tracks - DEVIATIONS * error):
        return None
    share = f"{seen.on_tracks:.0%} of the hits are on {tally.kind}"
    return f"Only {share}, against {usual.on_tracks:.0%} in training."


def _large_residuals(seen: Usual, usual: Usual) -> str | None:
    if seen.chi2 and usual.chi2 and seen.chi2 > CHI2_FACTOR * usual.chi2:
        return f"The residuals are large: chi2/ndf is {seen.chi2:.3g}, against {usual.chi2:.3g} in training."
    if seen.residual is None or usual.residual is None:
        return None
    if seen.residual <= RESIDUAL_FACTOR * max(
        usual.residual, ROUNDING * max(usual.sizes.values(), default=1)
    ):
        return None
    return f"The residuals are large: {seen.residual:.3g}, against {usual.residual:.3g} in training."


def _odd_lengths(seen: Usual, usual: Usual) -> str | None:
    if (
        seen.hits_per_track
        and usual.hits_per_track
        and _far(seen.hits_per_track / usual.hits_per_track, LENGTH_FACTOR)
    ):
        return f"A track has {seen.hits_per_track:.1f} hits, against {usual.hits_per_track:.1f} in training."
    return None


def _likely_cause(seen: Usual, usual: Usual) -> str:
    """Return a sentence and a space, if the hits show a cause."""
    ratios = _size_ratios(seen, usual)
    if len(ratios) and _far(ratios[name := np.log(ratios).abs().idxmax()], SIZE_FACTOR):
        return f"`{name}` is about {ratios[name]:.2g} times its size in training, so its unit may be wrong. "
    if _far(seen.hits_per_event / usual.hits_per_event, OCCUPANCY_FACTOR):
        return (
            f"An event has {seen.hits_per_event:,.0f} hits, against {usual.hits_per_event:,.0f}, "
            "so the events may be of another kind, or event_id may join or split them. "
        )
    return ""


def _far(ratio: float, factor: float) -> bool:
    return not 1 / factor <= ratio <= factor


def _size_ratios(seen: Usual, usual: Usual) -> pd.Series:
    return (pd.Series(seen.sizes, dtype=float) / pd.Series(usual.sizes, dtype=float)).dropna()
