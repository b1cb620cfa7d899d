"""Digests of the source that does a job, so that a cached result knows when it is stale."""

import hashlib
import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from trackfpga.core.files import file_hash
from trackfpga.core.lazy import resolved

PACKAGE = Path(__file__).parents[1]
TEMPLATES = (".j2", ".v", ".sv", ".h", ".hpp", ".cpp", ".cl", ".tcl", ".mk", ".vlt")
_IMPORT = re.compile(r"^ *(?:from \.?([\w.]*) )?import (\([^)]*\)|.*)", re.MULTILINE)


def module_digest(file: Path) -> str:
    """Return a hash of a module, and of those that it imports from this package or from beside it."""
    return _digest(map(_hash, _with_imports(file)))


def source_keys(*parts: Any) -> dict[str, str]:
    """Return the hashes of all source behind some functions, classes or objects, with their templates.

    Ours is under `source`. That of users, if there is any, is under `plugins`.
    """
    hashes = {path: sha for part in parts for code in _code_of(resolved(part)) for path, sha in _hashes(code)}
    ours = [sha for path, sha in hashes.items() if PACKAGE in path.parents]
    theirs = [sha for path, sha in hashes.items() if PACKAGE not in path.parents]
    return {"source": _digest(ours)} | ({"plugins": _digest(theirs)} if theirs else {})


def _digest(hashes: Iterable[str]) -> str:
    return hashlib.sha256("".join(sorted(hashes)).encode()).hexdigest()[:16]


def _code_of(part: Any) -> list[Any]:
    if inspect.isfunction(part) or inspect.isclass(part):
        return list(getattr(part, "__mro__", [part]))
    return [*type(part).__mro__, *filter(inspect.isfunction, vars(part).values())]


@cache  # What runs is the source as it was loaded, even if the file has changed since.
def _hashes(code: Any) -> list[tuple[Path, str]]:
    # A plug-in's module is named by its path.
    file = Path(getattr(sys.modules.get(code.__module__), "__file__", None) or code.__module__)
    modules = _with_imports(file) if file.is_file() else set()
    files = modules.union(*map(_templates, modules))
    return [(path, _hash(path)) for path in files]


def _hash(path: Path) -> str:
    return _hash_of_ours(path) if PACKAGE in path.parents else file_hash(path)


_hash_of_ours = cache(file_hash)


def _templates(module: Path) -> list[Path]:
    """Ours lie beside the module. A user's folder may hold anything, so there the module must name them."""
    if PACKAGE in module.parents:
        near = list(module.parent.iterdir())
    else:
        near = [module.parent / name for name in re.findall(r"""["']([\w./-]{1,200})["']""", _text(module))]
    return [path for path in near if path.suffix in TEMPLATES and path.is_file()]


def _with_imports(file: Path) -> set[Path]:
    found: set[Path] = set()
    waiting = {file}
    while waiting:
        found |= waiting
        waiting = {imported for path in waiting for imported in _imported_by(path)} - found
    return found


def _imported_by(file: Path) -> Iterable[Path]:
    return _imported_by_ours(file) if PACKAGE in file.parents else _imports(file)


@cache
def _imported_by_ours(file: Path) -> frozenset[Path]:
    return frozenset(_imports(file))


def _imports(file: Path) -> Iterator[Path]:
    """A regular expression is much quicker than parsing, and to find too much does no harm."""
    for module, names in _IMPORT.findall(_text(file)):
        for name in re.findall(r"(?:^|[,(])\s*([\w.]+)", names):
            parts = [part for part in f"{module}.{name}".split(".") if part]
            if parts[:1] == [PACKAGE.name]:
                yield from _module_file(PACKAGE.parent, parts)
            elif PACKAGE not in file.parents:
                yield from _module_file(file.parent, parts[parts[:1] == [file.parent.name] :])


def _module_file(root: Path, parts: list[str]) -> list[Path]:
    """The last part names a module, or something in the module before it."""
    bases = ["/".join(own) for own in (parts, parts[:-1]) if own]
    homes = (root / f"{base}{ending}" for base in bases for ending in (".py", "/__init__.py"))
    return [path for path in homes if path.is_file()][:1]


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace")
