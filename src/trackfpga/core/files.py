"""Atomic writes, and JSON that carries a format version."""

import errno
import gzip
import hashlib
import json
import os
import re
import secrets
import shutil
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from trackfpga.core import limits
from trackfpga.core.errors import InputError, NewerFormatError
from trackfpga.core.signals import signals_as_exits

FORMAT_VERSION = 1
_STDOUT = 1


def has_ending(path: Path, *endings: str) -> bool:
    return path.name.lower().endswith(endings)


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def open_unpacked(path: Path) -> Any:
    return gzip.open(path) if has_ending(path, ".gz") else path.open("rb")


def beside(path: Path, prefix: str, word: str, endings: Iterable[str]) -> Path | None:
    """Return the file `prefix + word + ending` in the folder of `path`; the last two in any usual case."""
    cases = str.lower, str.upper, str.title
    names = (prefix + one(word) + other(ending) for ending in endings for one in cases for other in cases)
    return next(filter(Path.exists, map(path.with_name, names)), None)


def read_arrays(path: Path) -> dict[str, Any]:
    """Read an npz file, with no pickles."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > limits.EVENT_FILE_BYTES:
                raise limits.too_large(limits.EVENT_FILE_BYTES, path, "an npz file")
        with np.load(path) as arrays:
            return dict(arrays)
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError) as error:
        raise InputError(f"{path} is cut short, or is no npz file of plain arrays. Save it again.") from error


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """Yield a temporary name with the same ending. Its content goes to `path` if the block succeeds.

    A link stays a link, a pipe or a device gets the bytes, and a file keeps its group and permissions.
    """
    with signals_as_exits(), _sent_to(path) if is_pipe(path) else _renamed_to(path) as partial:
        yield partial


def is_pipe(path: Path) -> bool:
    """Whether `path` is a pipe or a device, or the standard output, even where that goes to a file."""
    return _is_stdout(path) or (path.exists() and not path.is_file() and not path.is_dir())


def _is_stdout(path: Path) -> bool:
    try:
        return os.path.samestat(path.stat(), os.fstat(_STDOUT))
    except OSError:
        return False


@contextmanager
def _sent_to(pipe: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as folder:
        yield (partial := Path(folder, pipe.name))
        # To open the standard output anew would empty a file that the shell appends to.
        sink = os.fdopen(os.dup(_STDOUT), "wb") if _is_stdout(pipe) else pipe.open("wb")
        with sink, partial.open("rb") as whole:
            shutil.copyfileobj(whole, sink)


@contextmanager
def _renamed_to(path: Path) -> Iterator[Path]:
    target = Path(os.path.realpath(path)) if path.is_symlink() else path
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        earlier = target.stat()
    except FileNotFoundError:
        earlier = None
    if earlier and not os.access(target, os.W_OK):  # A rename would not ask.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    partial = target.with_name(f".partial-{secrets.token_hex(4)}-{path.name}")
    try:
        yield partial
        if earlier:
            with suppress(OSError):  # Not every user or file system may set these.
                partial.chmod(stat.S_IMODE(earlier.st_mode))
                os.chown(partial, -1, earlier.st_gid)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Write `content` with the format version. NaN becomes null, which every JSON reader takes."""
    with atomic_file(path) as partial:
        partial.write_text(to_json({"format_version": FORMAT_VERSION} | content) + "\n", encoding="utf-8")


def to_json(content: Any) -> str:
    """Return indented, strict JSON. A list of numbers stays on one line."""
    text = json.dumps(json.loads(json.dumps(content), parse_constant=lambda _: None), indent=1)
    return re.sub(r"\[\n[-+\d.e,\s]+\]", lambda numbers: "".join(numbers[0].split()), text)


def read_json(path: Path) -> dict[str, Any]:
    """Read a file that `write_json` wrote, and refuse one from a newer release."""
    try:
        content = json.loads(path.read_bytes())
        version = int(content.pop("format_version"))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is missing or damaged ({error}). Restore it, or make it again.") from error
    refuse_newer(path, version)
    return content


def refuse_newer(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"{path} has format version {version}, but this release reads up to {FORMAT_VERSION}. "
            "Upgrade trackfpga."
        )
