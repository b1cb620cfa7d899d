"""Users' Python files, which register their own detectors and methods, or define their own networks."""

import os
import runpy
import sys
import traceback
from functools import cache
from types import ModuleType

from trackfpga.core.errors import InputError

PLUGINS = "TRACKFPGA_PLUGINS"
"""Lists Python files to run. Worker processes inherit it, and no config or model can name code to run."""
_NETWORKS: dict[str, type] = {}


def run_plugins() -> None:
    """Run each plug-in, once in a process."""
    for path in filter(None, os.environ.get(PLUGINS, "").split(os.pathsep)):
        _run_plugin(path)


@cache
def _run_plugin(path: str) -> None:
    try:
        names = runpy.run_path(path, run_name=path)  # so that its classes can name their file
    except Exception as error:  # It is the user's code, so anything can go wrong.
        lines = [
            frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path
        ]
        place = f"{path}, line {lines[-1]}" if lines else path
        raise InputError(f"{place}: {type(error).__name__}: {error}. Mend the plug-in.") from error
    # PyG looks a class's module up when it makes an instance.
    vars(sys.modules.setdefault(path, ModuleType(path))).update(names)
    _NETWORKS.update({name: own for name, own in names.items() if _is_network(own)})


def _is_network(kind: object) -> bool:
    torch = sys.modules.get("torch")
    return bool(torch and isinstance(kind, type) and issubclass(kind, torch.nn.Module))


def register_network(kind: type) -> type:
    """Make a torch module's class known to this process, so that a config can name it in `network.module`.

    The classes of a `--plugin` file are known without it. It can serve as a decorator.

    Example:
        >>> import torch
        >>> @register_network
        ... class Difference(torch.nn.Linear):
        ...     def forward(self, x, edge_index):
        ...         return super().forward(x[edge_index[1]] - x[edge_index[0]])
        >>> config.Network(module="Difference", arguments={"in_features": 2, "out_features": 1}).module
        'Difference'
    """
    if not _is_network(kind):
        raise InputError(f"{kind!r:.60} is no subclass of `torch.nn.Module`. Register the class itself.")
    _NETWORKS[kind.__name__] = kind
    return kind


def find_network(name: str) -> type:
    run_plugins()
    if name not in _NETWORKS:
        raise InputError(
            f"`network.module` is {name}, and no plug-in has a torch module of that name. "
            "Give the class's name alone, and load its file with `trackfpga --plugin FILE.py`."
        )
    return _NETWORKS[name]
