"""Some libraries and tools fail, or complain, if they cannot write to the user's cache folder."""

import os
import tempfile

from trackfpga.core.cache import cache_folder, scratch_folder

FOLDER_VARIABLES = ("MPLCONFIGDIR", "POCL_CACHE_DIR", "YOWASP_CACHE_DIR")


def redirect_tool_caches() -> None:
    """Give them a temporary folder in that case. Ours stays, since it may be filled and read-only."""
    if _is_cache_writable():
        return
    os.environ.setdefault("PYOPENCL_NO_CACHE", "1")
    for variable in FOLDER_VARIABLES:
        os.environ.setdefault(variable, str(scratch_folder() / variable.lower()))


def _is_cache_writable() -> bool:
    folder = cache_folder()
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder.parent).close()
    except OSError:
        return False
    return folder != scratch_folder()
