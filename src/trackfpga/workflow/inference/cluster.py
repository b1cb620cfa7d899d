"""Chunks on a Dask cluster. A run ends with a plain message if the cluster can no longer finish it."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from multiprocessing import resource_tracker
from types import SimpleNamespace
from typing import Any

from distributed import Client, KilledWorker, LocalCluster

from trackfpga.core.cache import scratch_folder
from trackfpga.core.errors import CheckError, InputError
from trackfpga.core.signals import FATAL
from trackfpga.core.workers import Workers

WAIT_FOR_FIRST = 600
"""Seconds. Workers may still stand in a batch queue."""
WAIT_AFTER_LAST = 30
"""Seconds. A worker that died is restarted well within them."""
POLL_SECONDS = 0.5

log = logging.getLogger(__name__)


@contextmanager
def dask_workers(
    address: str, workers: int | None, processors: int, patience: float | None
) -> Iterator[Workers]:
    with ExitStack() as stack:
        fetcher = ThreadPoolExecutor(1)
        stack.callback(fetcher.shutdown, wait=False)
        if address == "local":
            with _shielded():
                address = stack.enter_context(_local_cluster(processors)).scheduler_address
        try:
            client = stack.enter_context(Client(address, set_as_default=False))
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address}. Give its tcp://HOST:PORT, or `local`."
            ) from error
        threads = sum(client.nthreads().values())
        cluster = _Cluster(client, address, fetcher, patience, had_workers=threads > 0)
        yield Workers(cluster.submit, workers or threads or 1)


def _local_cluster(workers: int) -> LocalCluster:
    scratch = str(scratch_folder())  # A worker that is killed cannot remove its own files.
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        dashboard_address=None,
        silence_logs=logging.CRITICAL,
        local_directory=scratch,
        env={"TMPDIR": scratch},
    )


@contextmanager
def _shielded() -> Iterator[None]:
    """Hold signals back, since a cluster that is half started cannot be closed.

    Ctrl-C goes to every process of a terminal. Those that start here never get it: this one closes them.
    """
    resource_tracker.ensure_running()  # Its start would unblock the signal.
    held: list[int] = []
    on_main_thread = threading.current_thread() is threading.main_thread()
    handled = [one for one in (signal.SIGINT, *FATAL) if on_main_thread and callable(signal.getsignal(one))]
    usual = {one: signal.signal(one, lambda number, _: held.append(number)) for one in handled}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for number, handler in usual.items():
            signal.signal(number, handler)
        for received in held:
            signal.raise_signal(received)


@dataclass
class _Cluster:
    client: Client
    address: str
    fetcher: ThreadPoolExecutor
    """It waits for results, so that the caller is free to watch the workers."""
    patience: float | None
    had_workers: bool

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        # Dask's own `get_executor` fails if a worker dies just after its result was fetched.
        self._require_scheduler()
        future = self.client.submit(function, *arguments, pure=False)
        return SimpleNamespace(result=partial(self._result, future))

    def _result(self, future: Any) -> Any:
        fetching = self.fetcher.submit(future.result)
        alone_since = None
        try:
            while not wait([fetching], timeout=POLL_SECONDS).done:
                alone_since = self._check_workers(alone_since)
            self.had_workers = True
            return fetching.result()
        except KilledWorker as error:
            raise CheckError(
                f"Each Dask worker at {self.address} that took one of the chunks died. "
                "See the workers' logs, and give them more memory."
            ) from error
        except (CancelledError, OSError):
            self._require_scheduler()
            raise

    def _check_workers(self, alone_since: float | None) -> float | None:
        """Return since when there has been no worker, or None if there is one."""
        if self.client.nthreads():
            self.had_workers = True
            return None
        limit = self.patience or (WAIT_AFTER_LAST if self.had_workers else WAIT_FOR_FIRST)
        if alone_since is None:
            log.warning(f"The Dask scheduler at {self.address} has no worker. Waiting {limit:g} s for one.")
            return time.monotonic()
        if time.monotonic() - alone_since > limit:
            raise CheckError(
                f"The Dask scheduler at {self.address} has had no worker for {limit:g} s. "
                "Start workers and run again, or give a longer --dask-wait."
            )
        return alone_since

    def _require_scheduler(self) -> None:
        if self.client.status != "running":
            raise CheckError(f"The Dask scheduler at {self.address} is gone. Start it, and run again.")
