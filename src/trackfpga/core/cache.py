"""The user's cache of compiled code. If it is damaged, full, read-only or absent, only time is lost."""

import atexit
import hashlib
import io
import shutil
import tempfile
import zipfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from trackfpga.core.files import atomic_file

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def cache_folder() -> Path:
    try:
        return user_cache_path("trackfpga").expanduser()
    except RuntimeError:  # There is no home, as for a container's user who has a number and no name.
        return scratch_folder()


@cache
def scratch_folder() -> Path:
    """Return a folder of this process's own, which ends with it."""
    folder = tempfile.mkdtemp(prefix="trackfpga-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def unpacked(entry: str) -> Path:
    """Return this process's copy of a cached folder. It is empty unless the cache has that whole."""
    folder = scratch_folder() / entry
    if not folder.exists():
        folder.mkdir(parents=True, exist_ok=True)
        if archive := _read(entry):
            zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)
    return folder


def store(folder: Path) -> None:
    """Put a folder from `unpacked` into the cache, if that can be written."""
    with suppress(OSError):
        with zipfile.ZipFile(archive := io.BytesIO(), "w", strict_timestamps=False) as packed:
            for path in folder.rglob("*"):
                packed.write(path, path.relative_to(folder))
        with atomic_file(_file_of(folder.name)) as partial:
            partial.write_bytes(hashlib.sha256(archive.getvalue()).digest() + archive.getvalue())


def _read(entry: str) -> bytes | None:
    try:
        content = _file_of(entry).read_bytes()
    except OSError:
        return None
    checksum, archive = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return archive if hashlib.sha256(archive).digest() == checksum else None


def _file_of(entry: str) -> Path:
    return cache_folder() / "loops" / f"{entry}.nbc"
