"""From a table of hits to tables of edges, tracklets or tracks, and to figures of merit."""

import logging
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
import pandas as pd

from trackfpga.config import Design
from trackfpga.core.errors import InputError
from trackfpga.core.workers import Workers
from trackfpga.detectors.panda.conditions import SIMULATED_SETTING, record_of, setup_of
from trackfpga.hardware.backends import backend_for
from trackfpga.methods.method import ON_THE_HOST, Output, joined, method_of
from trackfpga.nn.model import Model

Job = Literal["predict", "track"]

log = logging.getLogger(__name__)


def predict(model: Model, hits: pd.DataFrame, backend: str = "torch") -> pd.DataFrame:
    """Return each edge's score, from 0 to 1; hit_a is upstream. The arguments are those of `track`.

    A triplet also has `hit_c`. A transformer gives `event_id, hit_id` and the parameters of each hit's track.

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
        hits: Of its detector, as from `read_hits`.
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
    require_fit(model)
    on_tracks, tracks = _with_parameters(model, hits, _run_job("track", model, hits, "torch"))
    return on_tracks, tracks


def evaluate(model: Model, hits: pd.DataFrame) -> dict[str, Any]:
    """Return the figures of `model` on `hits` with truth, as in a run's `metrics.json`.

    They are under `torch`, `fixed`, and `quantization`, which compares the two. `fixed` counts an edge beyond
    the capacity as rejected; `quantization` leaves such edges out. For `method: kalman` they are under
    `edges`, and under `network` and `classical` for the two finders.
    For PANDA, `conditions` records those used.

    Example:
        >>> evaluate(model, hits)["fixed"]["mean"]["tracklets"]["purity"] > 0.8
        True
    """
    return assess(model, hits)[0]


def assess(model: Model, hits: pd.DataFrame) -> tuple[dict[str, Any], dict[str, pd.DataFrame]]:
    """Return the result of `evaluate`, and the tables that go with it."""
    if model.detector.is_stream(hits):
        require_streaming("track", model.design, "The table")
    else:
        _require_columns(model, hits)
    if not model.detector.has_truth(hits):
        raise InputError(f"The hits have no truth to evaluate against. {model.detector.truth_remedy}")
    if "event_id" not in hits:
        hits = model.detector.as_sample(pd.concat(model.detector.checked_stream(hits), ignore_index=True))
    metrics, tables = method_of(model.design).assess(model, model.detector.labelled(hits))
    if "conditions" in model.design.spec.keys:
        metrics["conditions"] = record_of(model.design.conditions)
    if SIMULATED_SETTING in hits:  # simulated at several settings, each of which is known
        metrics.pop("conditions", None)
    else:
        warn_of_assumed_field(model)
    return metrics, tables


def warn_of_assumed_field(model: Model) -> None:
    if method_of(model.design).fits_tracks and model.design.conditions.assumed:
        log.warning(
            "The magnets are assumed to be set for a beam of 8.9 GeV/c. At another setting every momentum is "
            "wrong by one factor, and the hits cannot tell. Give `--set conditions.beam_momentum=P`."
        )


def require_fit(model: Model) -> None:
    if not (method_of(model.design).fits_tracks or model.detector.has_fit):
        raise InputError(
            f"{model.design.name} finds tracks or tracklets with no fit. Use a model such as panda-fts."
        )


def require_streaming(job: Job, design: Design, source: str) -> None:
    if not method_of(design).takes_streams:
        raise InputError(
            f"{source} holds a triggerless stream, and {design.name} needs framed events. "
            "Use a model such as panda-fts."
        )
    if job != "track":
        raise InputError(
            f"{source} holds a triggerless stream, and `{job}` needs framed events. Use `track`."
        )


def require_supported(model: Model, backend: str) -> None:
    if model.design.conditions.tables:
        setup_of(model.design.conditions)  # A bad table is refused before any hit is read.
    if backend not in ON_THE_HOST:
        backend_for(model, backend)
    elif backend == "fixed":
        model.require_reachable()


def apply(job: Job, model: Model, hits: pd.DataFrame, backend: str, *more: Any) -> Output:
    return getattr(method_of(model.design), job)(model, hits, backend, *more)


def apply_and_fit(job: Job, model: Model, hits: pd.DataFrame, backend: str) -> Output:
    output = apply(job, model, hits, backend)
    return output._replace(tables=_with_parameters(model, hits, output.tables))


def _with_parameters(model: Model, hits: pd.DataFrame, tables: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """The detector fits the tracks of a method that does not."""
    if method_of(model.design).fits_tracks:
        return tables
    found = hits.drop(columns="track_id", errors="ignore").merge(tables[0], on=["event_id", "hit_id"])
    return [tables[0], model.detector.fit(found, model.design)]


def _run_job(job: Job, model: Model, hits: pd.DataFrame, backend: str, *more: Any) -> list[pd.DataFrame]:
    require_supported(model, backend)
    if model.detector.is_stream(hits):
        require_streaming(job, model.design, "The table")
        output = _track_stream(model, hits, backend)
    else:
        _require_columns(model, hits)
        output = apply(job, model, hits, backend, *more)
    method_of(model.design).log_caveats(model, output.lost, model.detector.has_truth(hits))
    if job == "track":
        warn_of_assumed_field(model)
    return output.tables


def _track_stream(model: Model, hits: pd.DataFrame, backend: str) -> Output:
    chunks = model.detector.checked_stream(hits)
    return joined(method_of(model.design).track_stream(model, chunks, backend, Workers()))


def _require_columns(model: Model, hits: pd.DataFrame) -> None:
    if missing := [name for name in ("event_id", "hit_id", *model.detector.columns) if name not in hits]:
        raise InputError(
            f"The hits have no column {missing[0]}, which {model.design.name} needs. "
            f"Give it {model.detector.name} hits from `read_hits`."
        )
