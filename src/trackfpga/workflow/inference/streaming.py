"""From files to files, a chunk of events at a time, so that memory does not grow with the input."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.core.errors import InputError
from trackfpga.core.files import is_pipe, write_json
from trackfpga.core.table_writing import table_writer
from trackfpga.core.workers import Workers
from trackfpga.detectors.paths import Inputs, hit_files, refuse_overwriting
from trackfpga.detectors.reading import iter_hits, stream_detector
from trackfpga.methods.method import ON_THE_HOST, method_of
from trackfpga.nn.model import Model
from trackfpga.workflow.inference.executors import executor
from trackfpga.workflow.inference.plausibility import log_verdict
from trackfpga.workflow.inference.tables import (
    Job,
    apply,
    apply_and_fit,
    apply_to_stream,
    require_fit,
    require_streaming,
    require_supported,
)
from trackfpga.workflow.inference.tally import Tally

HITS_PER_CHUNK = 50_000
TREES = {"predict": ["scores"], "track": ["hits", "tracks"]}
"""The names of a job's tables in ROOT files."""


def predict_files(
    model: Model,
    inputs: Inputs,
    output: str | Path,
    *,
    backend: str = "torch",
    workers: Workers | None = None,
) -> None:
    """Write the table of `predict`, a chunk at a time. The arguments are those of `track_files`.

    Example:
        >>> predict_files(model, "hits.csv", "scores.parquet")
        >>> bool(pd.read_parquet("scores.parquet").score.between(0, 1).all())
        True
    """
    _stream("predict", model, inputs, [Path(output)], backend, workers)


def track_files(
    model: Model,
    inputs: Inputs,
    output: str | Path,
    *,
    parameters: str | Path | None = None,
    backend: str = "torch",
    workers: Workers | None = None,
) -> None:
    """Write the table of `track`, a chunk at a time.

    Args:
        model: As from `load_model`.
        inputs: Files or folders of hits.
        output: A .csv, .csv.gz, .root or .parquet file.
        parameters: Another, for the second table of `fit_tracks`. PANDA's conditions for `fits.csv` go
            beside it, into `fits.conditions.json`.
        backend: As for `track`.
        workers: From `executor`. By default, all processors work.

    Example:
        >>> track_files(model, "hits.csv", "tracks.csv")
        >>> pd.read_csv("tracks.csv").event_id.nunique()
        10
    """
    if parameters:
        require_fit(model)
    record = model.detector.conditions_record(model.design)
    record_file = _record_file(Path(str(parameters))) if parameters and record else None
    _stream("track", model, inputs, [Path(path) for path in (output, parameters) if path], backend, workers)
    if record_file:
        write_json(record_file, record)


def _record_file(parameters: Path) -> Path | None:
    """The user did not choose this name, so a file of their own may have it."""
    path = Path(str(parameters).removesuffix(".gz")).with_suffix(".conditions.json")
    if path.is_file() and b'"format_version"' not in path.read_bytes():
        raise InputError(f"{path} would be overwritten, and is not one of ours. Choose another --parameters.")
    return None if is_pipe(parameters) else path


def _stream(
    job: Job, model: Model, inputs: Inputs, outputs: Sequence[Path], backend: str, workers: Workers | None
) -> None:
    require_supported(model, backend)
    refuse_overwriting(inputs, outputs, model.design.conditions.tables.values())
    method = method_of(model.design)
    files = hit_files(inputs)
    streaming = stream_detector(files, model.design.detector)
    if streaming:
        require_streaming(model.design, str(files[0]))
    had_truth = False
    tally = Tally(model)

    def noted(hits: pd.DataFrame) -> pd.DataFrame:
        nonlocal had_truth
        had_truth |= model.detector.has_truth(hits)
        tally.count_hits(hits)
        return hits

    work = apply_and_fit if len(outputs) > 1 else apply
    lost: Counter[str] = Counter()
    with ExitStack() as stack:
        writers = [stack.enter_context(table_writer(*own)) for own in zip(outputs, TREES[job], strict=False)]
        workers = workers or stack.enter_context(executor())
        truth = None if method.filters_by_truth(model) else False
        pieces = map(
            noted, iter_hits(files, model.design.detector, truth=truth, unused=method.unused_columns)
        )
        if streaming:
            results = apply_to_stream(job, model, pieces, backend, workers, str(files[0]))
        elif backend in ON_THE_HOST:
            chunks = _chunks(pieces, HITS_PER_CHUNK)
            results = workers.map(work, ((job, model, own, backend) for own in chunks))
        else:  # These back ends are built for each chunk, and already work in parallel.
            chunks = _chunks(pieces, 10 * HITS_PER_CHUNK)
            results = (workers.submit(work, job, model, own, backend).result() for own in chunks)
        for output in results:
            for write, table in zip(writers, output.tables, strict=False):
                write(table)
            lost.update(output.lost)
            if job == "track":
                tally.count_tracks(*output.tables[:2])
    method.log_caveats(model, +lost, had_truth)
    if job == "track":
        log_verdict(tally)


def _chunks(pieces: Iterator[pd.DataFrame], size: int) -> Iterator[pd.DataFrame]:
    """Files with other columns, such as those of the truth, share no chunk."""
    for _, alike in groupby(pieces, key=set):
        yield from _chunks_of_alike(alike, size)


def _chunks_of_alike(pieces: Iterator[pd.DataFrame], size: int) -> Iterator[pd.DataFrame]:
    """Cut between events. The cuts depend on the hits alone, so every executor gives the same table."""
    waiting = []
    count = 0
    for piece in pieces:
        waiting.append(piece)
        count += len(piece)
        if count >= size:
            hits = pd.concat(waiting, ignore_index=True)
            waiting = []
            count = 0
            starts = np.append(0, np.flatnonzero(np.diff(hits.event_id)) + 1)
            firsts = np.unique(
                starts[np.searchsorted(starts, range(0, len(hits) - size + 1, size), "right") - 1]
            )
            yield from (hits.iloc[first:end] for first, end in pairwise([*firsts, len(hits)]))
    if waiting:
        yield pd.concat(waiting, ignore_index=True)
