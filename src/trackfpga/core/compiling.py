"""The one way in which hot loops are compiled."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import config
from numba.core.caching import FunctionCache
from platformdirs import user_cache_path

from trackfpga.core.sources import module_digest


class _Cache(FunctionCache):
    """A damaged entry is compiled again, and one that cannot be stored is only missed later."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:  # unpickling can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)


def compiled(function: Any) -> Any:
    """Compile on first use and keep the result in the user's cache. The code lets other threads run."""
    usual = config.CACHE_DIR  # type: ignore[attr-defined]
    config.CACHE_DIR = _cache_folder(Path(function.__code__.co_filename))  # type: ignore[attr-defined]
    try:
        dispatcher: Any = numba.njit(nogil=True, error_model="numpy")(function)
        dispatcher._cache = _Cache(function)
        return dispatcher
    finally:
        config.CACHE_DIR = usual  # type: ignore[attr-defined]


@cache
def _cache_folder(module: Path) -> str:
    """numba notices a change in a function's own file, but not in the functions and constants it uses."""
    return str(user_cache_path("trackfpga") / f"numba-{module_digest(module)}")
