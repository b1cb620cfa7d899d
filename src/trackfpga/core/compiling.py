"""The one way in which hot loops are compiled."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import config
from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.runtime import rtsys
from platformdirs import user_cache_path

from trackfpga.core.sources import module_digest


class _Entry(CompileResultCacheImpl):
    def reduce(self, compiled: Any) -> Any:
        """Leave out the empty environments of numba's own functions: to load one imports the compiler."""
        *rest, environments = super().reduce(compiled)
        return *rest, tuple(own for own in environments if own.consts)


class _Cache(FunctionCache):
    """A damaged entry is compiled again, and one that cannot be stored is only missed later."""

    _impl_class = _Entry

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first load all of its compiler, and SciPy's BLAS. Machine code needs only the runtime.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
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
        # Other packages' extensions, such as awkward's, can wait until there is something to compile.
        dispatcher._compilation_chain_init_hook = lambda: None
        return dispatcher
    finally:
        config.CACHE_DIR = usual  # type: ignore[attr-defined]


def lean(function: Any, **options: Any) -> Any:
    """Compile a function that allocates nothing, and that only compiled code can call.

    It then need not count references to its arrays, which in a short function takes most of the time.
    """
    options |= {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return numba.njit(error_model="numpy", fastmath={"contract"}, **options)(function)


def inlined(function: Any) -> Any:
    """Like `lean`, but the code becomes part of its callers'."""
    return lean(function, forceinline=True)


@cache
def _cache_folder(module: Path) -> str:
    """numba notices a change in a function's own file, but not in the functions and constants it uses."""
    return str(user_cache_path("trackfpga") / f"numba-{module_digest(module)}")
