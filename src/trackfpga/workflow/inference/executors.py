"""Where chunks run. Each place takes a call, and returns its future."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from trackfpga.core.errors import needs_extra
from trackfpga.core.workers import Workers


@contextmanager
def executor(
    workers: int | None = None, dask: str | None = None, *, dask_wait: float | None = None
) -> Iterator[Workers]:
    """Yield the workers for `track_files` and `predict_files`.

    Args:
        workers: How many chunks to work on at once. By default, one for each processor.
        dask: `local` for a new Dask cluster, or a scheduler's address. Without it, threads do the work.
        dask_wait: Seconds without any Dask worker after which a job ends in a `CheckError`. By default,
            600 before the first worker, and 30 after the last.

    Example:
        >>> with executor(2) as workers:
        ...     trackfpga.track_files(model, "hits.csv", "tracks.csv", workers=workers)
    """
    size = workers or len(
        os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
    )
    if dask:
        with needs_extra("dask"):
            import distributed  # noqa: F401

            from trackfpga.workflow.inference.cluster import dask_workers
    with dask_workers(dask, workers, size, dask_wait) if dask else _in_process(size) as pool:
        yield pool


@contextmanager
def _in_process(size: int) -> Iterator[Workers]:
    # Whole chunks in parallel gain more than torch does within these small matrices.
    usual = sys.modules["torch"].get_num_threads() if "torch" in sys.modules else size
    pool = ThreadPoolExecutor(size, initializer=_set_torch_threads, initargs=(1,))
    try:
        yield Workers(pool.submit, size)
    finally:
        pool.shutdown(cancel_futures=True)
        _set_torch_threads(usual)


def _set_torch_threads(count: int) -> None:
    """Most models run without torch, and it is slow to import."""
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(count)
