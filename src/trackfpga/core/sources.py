"""Digests of the source that does a job, so that a cached result knows when it is stale."""

import hashlib
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^ *from trackfpga\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)


def digest(files: Iterable[Path]) -> str:
    """Return a hash of the files' contents, wherever they lie."""
    hashes = sorted(hashlib.sha256(path.read_bytes()).digest() for path in files)
    return hashlib.sha256(b"".join(hashes)).hexdigest()[:16]


def with_imports(file: Path) -> set[Path]:
    """Return a Python file, and the modules of this package that it imports, directly or not."""
    found: set[Path] = set()
    waiting = {file}
    while waiting:
        found |= waiting
        waiting = {imported for path in waiting for imported in _imports(path)} - found
    return found


@cache
def _imports(file: Path) -> set[Path]:
    """A regular expression does, as this package only uses `from ... import`, and it is quick."""
    found = set()
    for module, names in _IMPORT.findall(file.read_text(encoding="utf-8")):
        base = PACKAGE.joinpath(*module.split("."))
        for name in re.findall(r"(?:^|[,(])\s*(\w+)", names):
            homes = (
                base / f"{name}.py",
                base / name / "__init__.py",
                base / "__init__.py",
                base.with_suffix(".py"),
            )
            found.update([path for path in homes if path.is_file()][:1])
    return found


@cache
def package_digest() -> str:
    """Return a hash of all our source: Python, templates, Verilog and C++."""
    skipped = {"__pycache__", "shipped", "starters"}
    files = (path for path in PACKAGE.rglob("*") if skipped.isdisjoint(path.relative_to(PACKAGE).parts))
    return digest(filter(Path.is_file, files))
