"""From files to files, a chunk of events at a time, so that memory does not grow with the input."""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd

from trackfpga.applying.executors import Workers, executor
from trackfpga.applying.tables import Output, edge_tables, require_fit, tell_of, track_tables
from trackfpga.convert import BACKENDS
from trackfpga.ingest import iter_hits, refuse_overwriting, table_writer
from trackfpga.ingest.paths import Inputs
from trackfpga.model import Model

HITS_PER_CHUNK = 50_000
Job = Callable[[Model, pd.DataFrame, str], Output]


def predict_files(
    model: Model,
    inputs: Inputs,
    output: str | Path,
    *,
    backend: str = "torch",
    workers: Workers | None = None,
) -> None:
    """Write the table of `predict`. `workers` comes from `executor`; by default, all processors work."""
    _stream(edge_tables, model, inputs, [Path(output)], backend, workers)


def track_files(
    model: Model,
    inputs: Inputs,
    output: str | Path,
    *,
    parameters: str | Path | None = None,
    backend: str = "torch",
    workers: Workers | None = None,
) -> None:
    """Write the table of `track`, and to `parameters` the second table of `fit_tracks`."""
    if parameters:
        require_fit(model)
    _stream(
        track_tables, model, inputs, [Path(path) for path in (output, parameters) if path], backend, workers
    )


def _stream(
    job: Job, model: Model, inputs: Inputs, outputs: Sequence[Path], backend: str, workers: Workers | None
) -> None:
    refuse_overwriting(inputs, outputs)
    # Firmware is generated for each call, and its cores already run side by side.
    firmware = backend in BACKENDS
    chunks = iter_hits(inputs) if firmware else _small_chunks(inputs)
    with ExitStack() as stack:
        writers = [stack.enter_context(table_writer(path)) for path in outputs]
        workers = workers or stack.enter_context(executor())
        lost: Counter[str] = Counter()
        for output in _in_order(workers, 1 if firmware else 2 * workers.size, job, model, chunks, backend):
            for write, table in zip(writers, output.tables, strict=False):
                write(table)
            lost += output.lost
    tell_of(model, output._replace(lost=lost))


def _small_chunks(inputs: Inputs) -> Iterator[pd.DataFrame]:
    """Cut between events. The cuts depend on the hits alone, so every executor gives the same table."""
    for hits in iter_hits(inputs):
        events = hits.event_id.to_numpy()
        firsts = np.unique(np.searchsorted(events, events[::HITS_PER_CHUNK]))
        yield from (hits.iloc[first:end] for first, end in zip(firsts, [*firsts[1:], len(hits)], strict=True))


def _in_order(
    workers: Workers, ahead: int, job: Job, model: Model, chunks: Iterator[pd.DataFrame], backend: str
) -> Iterator[Output]:
    """Like `Executor.map`, but read only `ahead` chunks further than the writer has come."""
    running: deque[Future[Output]] = deque()
    for chunk in chunks:
        running.append(workers.submit(job, model, chunk, backend))
        if len(running) >= ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
