"""The one way in which hot loops are compiled."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import config
from platformdirs import user_cache_path

COMPILED_FROM = ("geometry", "graphs", "tracking")


def compiled(function: Any) -> Any:
    """Compile on first use and keep the result in the user's cache. The code lets other threads run."""
    usual = config.CACHE_DIR  # type: ignore[attr-defined]
    config.CACHE_DIR = _cache_folder()  # type: ignore[attr-defined]
    try:
        return numba.njit(cache=True, nogil=True, error_model="numpy")(function)
    finally:
        config.CACHE_DIR = usual  # type: ignore[attr-defined]


@cache
def _cache_folder() -> str:
    """numba notices a change in a function's own file, but not in the functions and constants it uses."""
    sources = sorted(path for name in COMPILED_FROM for path in Path(__file__).with_name(name).rglob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    return str(user_cache_path("trackfpga") / f"numba-{digest.hexdigest()[:16]}")
