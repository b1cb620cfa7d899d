"""Imports that wait until they are needed, as torch and its kin take seconds."""

from collections.abc import Callable, Mapping
from importlib import import_module
from pkgutil import resolve_name
from typing import Any, TypeVar

T = TypeVar("T")


def resolved(given: T | str) -> T:
    """Return the object that `package.module:name` stands for, or the object that is given in its place."""
    return resolve_name(given) if isinstance(given, str) else given


def forwarding(module: str, homes: Mapping[str, str]) -> Callable[[str], Any]:
    """Return a module's `__getattr__`. `homes` gives the module of ours that has, or is, each name."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        home = import_module(f"trackfpga.{homes[name]}")
        return home if homes[name] == name else getattr(home, name)

    return find
