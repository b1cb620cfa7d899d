"""The one way in which hot loops are compiled."""

import threading
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event

from trackfpga.core.cache import store, unpacked
from trackfpga.core.signals import exit_if_signalled
from trackfpga.core.sources import module_digest

_FOLDERS: dict[Any, Path] = {}
"""Where numba saves each function of ours."""
_digest = cache(module_digest)


class _Storing(event.Listener):
    """Puts new code into the user's cache. numba saves it after compiling, and before it frees its lock."""

    def __init__(self) -> None:
        self._compiled: dict[int, Path] = {}

    def on_start(self, started: event.Event) -> None:
        if started.kind == "numba:compile":
            exit_if_signalled()

    def on_end(self, ended: event.Event) -> None:
        thread = threading.get_ident()
        if ended.kind == "numba:compile":
            if folder := _FOLDERS.get(ended.data["dispatcher"]):
                self._compiled[thread] = folder
        elif folder := self._compiled.pop(thread, None):
            store(folder)


_STORING = _Storing()
event.register("numba:compile", _STORING)
event.register("numba:compiler_lock", _STORING)


def compiled(function: Any) -> Any:
    """Compile on first use and keep the result in the user's cache. The code lets other threads run."""
    # numba notices a change in a function's own file, but not in the functions and constants that it uses.
    entry = f"{function.__name__}-{_digest(Path(function.__code__.co_filename))}"
    settings: Any = numba.config
    usual = settings.CACHE_DIR
    try:
        settings.CACHE_DIR = str(folder := unpacked(entry))
        dispatcher = numba.njit(function, cache=True, nogil=True, error_model="numpy")
        _FOLDERS[dispatcher] = folder
    except OSError:  # There is not even a temporary folder.
        dispatcher = numba.njit(function, nogil=True, error_model="numpy")
    finally:
        settings.CACHE_DIR = usual
    return dispatcher


def lean(function: Any, **options: Any) -> Any:
    """Compile a function that allocates nothing, and that only compiled code can call.

    It then need not count references to its arrays, which in a short function takes most of the time.
    """
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(error_model="numpy", fastmath={"contract"}, **options)(function)


def inlined(function: Any) -> Any:
    """Like `lean`, but the code becomes part of its callers'."""
    return lean(function, forceinline=True)
