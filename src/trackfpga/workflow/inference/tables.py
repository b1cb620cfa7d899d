"""From a table of hits to tables of edges, tracklets or tracks, and to figures of merit."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd

from trackfpga.config import Design
from trackfpga.core.errors import InputError, UnitError
from trackfpga.core.table_reading import plain_name
from trackfpga.core.workers import Workers
from trackfpga.detectors.reading import refuse_crowded
from trackfpga.hardware.backends import backend_for
from trackfpga.methods.method import IN_FIXED_POINT, ON_THE_HOST, Output, joined, method_of
from trackfpga.nn.experience import Experience
from trackfpga.nn.model import Model
from trackfpga.workflow.inference.plausibility import ANY_MODELS_SHARE, HITS_TO_TELL, log_verdict
from trackfpga.workflow.inference.tally import Tally, usual_figures

Job = Literal["predict", "track"]
REMEMBERED_HITS, REMEMBERED_EVENTS = 30_000, 6
"""The first so many tell what is usual; whichever is more."""

log = logging.getLogger(__name__)


def predict(model: Model, hits: pd.DataFrame, backend: str = "torch") -> pd.DataFrame:
    """Return each edge's score, from 0 to 1; hit_a is upstream. The arguments are those of `track`.

    A stream has no `event_id`, and a triplet also has `hit_c`.
    A transformer gives `event_id, hit_id` and the parameters of each hit's track.

    Example:
        >>> list(predict(model, hits, "fixed"))
        ['event_id', 'segment', 'hit_a', 'hit_b', 'score']
    """
    return _run_job("predict", model, hits, backend)[0]


def track(model: Model, hits: pd.DataFrame, backend: str = "torch") -> pd.DataFrame:
    """Return each hit's track. Tracks count from 0 within an event, and -1 is on no track.

    Only tracklets have `segment`, and a row for each hit in each segment that spans its layer.

    Args:
        model: As from `load_model`.
        hits: Of its detector, as from `read_hits`. Any other DataFrame is checked as a file would be.
        backend: `torch` in floating point, `fixed` in fixed point, or firmware such as `rtl`, simulated.

    Example:
        >>> list(track(model, hits))
        ['event_id', 'hit_id', 'segment', 'track_id']
    """
    return _run_job("track", model, hits, backend)[0]


def track_with_kernel(
    model: Model, hits: pd.DataFrame, kernel: Callable[[np.ndarray], np.ndarray]
) -> pd.DataFrame:
    """Like `track`, but `kernel`, such as a board's driver, runs a transformer's layers on the chip.

    It takes and returns an event's states, as integers of shape (hits, width).

    Example:
        >>> encoder = trackfpga.load_model("redvid-encreg").with_settings({"hardware.kernel.layers": [1, 1]})
        >>> event = encoder.detector.simulate(trackfpga.Config(simulation={"events": 1}))
        >>> def first_layer(states):
        ...     return encoder.segments[0].integers.through(range(1), states, np.array([0, len(states)]))
        >>> track_with_kernel(encoder, event, first_layer).equals(track(encoder, event, "fixed"))
        True
    """
    if not method_of(model.design).takes_kernel:
        raise InputError(f"{model.design.name} has no encoder kernel. Use a model such as redvid-encreg.")
    return _run_job("track", model, hits, "hls", kernel)[0]


def fit_tracks(model: Model, hits: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the table of `track`, and one with each track's parameters.

    PANDA's have a position (cm), slopes and a momentum (GeV/c), from a method such as `kalman`. Other
    detectors' tracks get a line or a helix; docs/own-detector.md has the columns.

    Example:
        >>> on_tracks, tracks = fit_tracks(trackfpga.load_model("panda-fts"), hits)
        >>> len(on_tracks) == len(hits), tracks.empty
        (True, False)
    """
    hits = _plainly_named(model, hits)
    require_fit(model)
    on_tracks, tracks = _run_job("track", model, hits, "torch", work=apply_and_fit)
    return on_tracks, tracks


def evaluate(model: Model, hits: pd.DataFrame) -> dict[str, Any]:
    """Return the figures of `model` on `hits` with truth, as in a run's `metrics.json`.

    They are under `torch`, `fixed`, and `quantization`, which compares the two. `fixed` counts an edge beyond
    the capacity as rejected; `quantization` leaves such edges out. For `method: kalman` they are under
    `edges`, and under `network` and `classical` for the two finders.
    For PANDA, `conditions` records those used. `trained_on` counts any events that the model has seen.

    Example:
        >>> evaluate(model, hits)["fixed"]["mean"]["tracklets"]["purity"] > 0.8
        True
    """
    hits = _plainly_named(model, hits)
    return assess(model, hits if model.detector.is_stream(hits) else _checked(model, hits))[0]


def assess(model: Model, hits: pd.DataFrame) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """Return the result of `evaluate`, and the tables that go with it."""
    if model.detector.is_stream(hits):
        require_streaming(model.design, "The table")
    if not model.detector.has_truth(hits):
        raise InputError(f"The hits have no truth to evaluate against. {model.detector.truth_remedy}")
    if "event_id" not in hits:
        hits = model.detector.as_sample(pd.concat(_checked_stream(model, hits), ignore_index=True))
    metrics, tables = method_of(model.design).assess(model, model.detector.labelled(hits))
    if "conditions" in model.design.spec.keys and (
        record := model.detector.conditions_record(model.design, hits)
    ):
        metrics["conditions"] = record
        if method_of(model.design).fits_tracks:
            model.detector.log_fit_caveats(model.design)
    if len(seen := model.experience.trained_on(hits, model.detector)):
        metrics["trained_on"] = {"events": len(seen)}
        log.warning(
            f"{model.design.name} was trained or validated on at least {len(seen):,} of these "
            f"{hits.event_id.nunique():,} events, such as event {seen[0]}, so its figures may be too good. "
            "Evaluate it on other events, or simulate with another seed."
        )
    return metrics, tables


def experience_of(model: Model, validation: pd.DataFrame, trained_on: pd.DataFrame) -> Experience:
    """Return what a model is to remember. It knows no usual figures if it tracks no framed events."""
    detector = model.detector
    framed = validation[detector.measured(validation).notna().all(axis="columns")]  # a mix also has streams
    events = np.union1d(framed.event_id.head(REMEMBERED_HITS), framed.event_id.unique()[:REMEMBERED_EVENTS])
    first = framed[framed.event_id.isin(events)].reset_index(drop=True)
    usual = None
    if len(first) and not detector.is_stream(first):
        with suppress(InputError, NotImplementedError):
            usual = usual_figures(model, first, apply("track", model, first, "torch").tables)
    if usual and usual.on_tracks < ANY_MODELS_SHARE and len(first) >= HITS_TO_TELL:
        log.warning(
            f"The model puts only {usual.on_tracks:.0%} of the validation hits on tracks. "
            "Train it on more events or for more `training.epochs`, or lower its threshold."
        )
    return Experience.of(usual, trained_on, detector, model.experience.lost_auc)


def require_fit(model: Model) -> None:
    if not (method_of(model.design).fits_tracks or model.detector.has_fit):
        raise InputError(
            f"{model.design.name} finds tracks or tracklets with no fit. Use a model such as panda-fts."
        )


def require_streaming(design: Design, source: str) -> None:
    if not method_of(design).takes_streams:
        raise InputError(
            f"{source} holds a triggerless stream, and {design.name} needs framed events. "
            "Use a model such as panda-fts."
        )


def require_supported(model: Model, backend: str) -> None:
    model.detector.conditions_record(model.design)  # A bad table is refused before any hit is read.
    if backend not in ON_THE_HOST:
        backend_for(model, backend)
    elif backend == "fixed":
        model.require_reachable()
    if backend in IN_FIXED_POINT:
        model.experience.warn_of_lost_auc()


def apply(job: Job, model: Model, hits: pd.DataFrame, backend: str, *more: Any) -> Output:
    return getattr(method_of(model.design), job)(model, hits, backend, *more)


def apply_to_stream(
    job: Job, model: Model, chunks: Iterator[pd.DataFrame], backend: str, workers: Workers, source: str
) -> Iterator[Output]:
    try:
        yield from getattr(method_of(model.design), f"{job}_stream")(model, chunks, backend, workers)
    except UnitError as error:
        raise InputError(f"{source}, every row, column time: {error}") from error


def apply_and_fit(job: Job, model: Model, hits: pd.DataFrame, backend: str) -> Output:
    """The detector fits the tracks of a method that does not."""
    output = apply(job, model, hits, backend)
    if method_of(model.design).fits_tracks:
        return output
    on_tracks = output.tables[0]
    found = hits.drop(columns="track_id", errors="ignore").merge(on_tracks, on=["event_id", "hit_id"])
    return output._replace(tables=[on_tracks, model.detector.fit(found, model.design)])


def _run_job(
    job: Job, model: Model, hits: pd.DataFrame, backend: str, *more: Any, work: Callable[..., Output] = apply
) -> list[pd.DataFrame]:
    hits = _plainly_named(model, hits)
    require_supported(model, backend)
    method = method_of(model.design)
    if not method.filters_by_truth(model):
        hits = hits.drop(columns="particle_id", errors="ignore")
    if model.detector.is_stream(hits):
        require_streaming(model.design, "The table")
        output = joined(
            apply_to_stream(job, model, _checked_stream(model, hits), backend, Workers(), "The hits")
        )
    else:
        hits = _checked(model, hits)
        output = work(job, model, hits, backend, *more)
    method.log_caveats(model, output.lost, model.detector.has_truth(hits))
    if job == "track":
        tally = Tally(model)
        tally.count_hits(hits)
        tally.count_tracks(*output.tables[:2])
        log_verdict(tally)
    return output.tables


def _plainly_named(model: Model, hits: pd.DataFrame) -> pd.DataFrame:
    """Refuse the names of a model or a file, and read the columns' titles as those of a file."""
    if not (isinstance(model, Model) and isinstance(hits, pd.DataFrame)):
        raise InputError(
            f"The arguments are a {type(model).__name__} and a {type(hits).__name__}. Give a model from "
            "`load_model`, and a DataFrame such as from `read_hits`; `track_files` takes files."
        )
    known = {"hit_id", "particle_id", *model.detector.optional, *chain(*model.detector.layouts)}
    names = {title: plain_name(str(title)) for title in hits}
    changed = {title: name for title, name in names.items() if name in known and name not in hits}
    return hits.rename(columns=changed) if changed else hits


def _checked_stream(model: Model, hits: pd.DataFrame) -> Iterator[pd.DataFrame]:
    unused = list(method_of(model.design).unused_columns)
    return model.detector.checked_stream(hits.drop(columns=unused, errors="ignore"))


def _checked(model: Model, hits: pd.DataFrame) -> pd.DataFrame:
    hits = model.detector.checked(hits)
    refuse_crowded(hits, model.detector, "The hits")
    return hits
