"""Files that appear whole or not at all, and JSON that carries a format version."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trackfpga.errors import InputError, NewerFormatError

FORMAT_VERSION = 1


@contextmanager
def whole_file(path: Path) -> Iterator[Path]:
    """Yield a temporary name with the same ending; it becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: dict[str, Any]) -> None:
    """Write `content` with the format version. NaN becomes null, which every JSON reader takes."""
    with whole_file(path) as partial:
        partial.write_text(to_json({"format_version": FORMAT_VERSION} | content) + "\n", encoding="utf-8")


def to_json(content: Any) -> str:
    """Return indented, strict JSON."""
    return json.dumps(json.loads(json.dumps(content), parse_constant=lambda _: None), indent=1)


def read_json(path: Path) -> dict[str, Any]:
    """Read a file that `write_json` wrote, and refuse one from a newer release."""
    try:
        content = json.loads(path.read_bytes())
        version = int(content.pop("format_version"))
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is missing or damaged ({error}). Restore it, or make it again.") from error
    if version > FORMAT_VERSION:
        raise NewerFormatError(
            f"{path} has format version {version}, but this release reads up to {FORMAT_VERSION}. "
            "Upgrade trackfpga."
        )
    return content
