"""Users' Python files, which register their own detectors and methods."""

import os
import runpy
import traceback
from functools import cache

from trackfpga.core.errors import InputError

PLUGINS = "TRACKFPGA_PLUGINS"
"""Lists Python files to run. Worker processes inherit it, and no config or model can name code to run."""


def run_plugins() -> None:
    """Run each plug-in, once in a process."""
    for path in filter(None, os.environ.get(PLUGINS, "").split(os.pathsep)):
        _run_plugin(path)


@cache
def _run_plugin(path: str) -> None:
    try:
        runpy.run_path(path, run_name=path)  # so that its classes can name their file
    except Exception as error:  # It is the user's code, so anything can go wrong.
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path
        ]
        place = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(f"{place}: {type(error).__name__}: {error}. Mend the plug-in.") from error
