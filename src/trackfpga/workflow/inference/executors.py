"""Where chunks run. Each place takes a call, and returns its future."""

import logging
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial

from trackfpga.core.errors import InputError, needs_extra
from trackfpga.core.workers import Workers


@contextmanager
def executor(workers: int | None = None, dask: str | None = None) -> Iterator[Workers]:
    """Yield the workers for `track_files` and `predict_files`.

    Args:
        workers: How many chunks to work on at once. By default, one for each processor.
        dask: `local` for a new Dask cluster, or a scheduler's address. Without it, threads do the work.

    Example:
        >>> with executor(2) as workers:
        ...     trackfpga.track_files(model, "hits.csv", "tracks.csv", workers=workers)
    """
    size = workers or len(
        os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1)
    )
    with _on_dask(dask, workers, size) if dask else _in_process(size) as pool:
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


@contextmanager
def _on_dask(address: str, workers: int | None, processors: int) -> Iterator[Workers]:
    with needs_extra("dask"):
        from distributed import Client, LocalCluster
    with ExitStack() as stack:
        if address == "local":
            cluster = LocalCluster(
                n_workers=processors, threads_per_worker=1, dashboard_address=None, silence_logs=logging.ERROR
            )
            address = stack.enter_context(cluster).scheduler_address
        try:
            client = stack.enter_context(Client(address, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address}. Give its tcp://HOST:PORT, or `local`."
            ) from error
        # Dask's own `get_executor` fails if a worker dies just after its result was fetched.
        yield Workers(partial(client.submit, pure=False), workers or max(sum(client.nthreads().values()), 1))
