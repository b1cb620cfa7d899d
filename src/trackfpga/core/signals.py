"""The signals with which a batch system ends a job. They become exits, so that `finally` blocks run."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

FATAL = (signal.SIGTERM, signal.SIGHUP, signal.SIGXCPU)

_received: list[int] = []


@contextmanager
def signals_as_exits() -> Iterator[None]:
    """A signal that is already handled or ignored, as under `nohup`, is left alone."""
    on_main_thread = threading.current_thread() is threading.main_thread()
    taken = [number for number in FATAL if on_main_thread and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, _exit)
    try:
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
        if taken:
            _received.clear()


def exit_if_signalled() -> None:
    """Only the main thread gets a signal, and it waits for the others. So their long work calls this."""
    if _received and not isinstance(sys.exception(), SystemExit):
        sys.exit(128 + _received[0])


def _exit(number: int, _: object) -> None:
    """A second signal, such as `timeout` sends, must not cut the cleaning up short."""
    _received.append(number)
    exit_if_signalled()
