"""The methods by name, and what each declares before any of its code is imported."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Literal

from trackfpga.core.errors import InputError
from trackfpga.core.lazy import resolved
from trackfpga.core.plugins import run_plugins

BUILT_IN = (
    "interaction:TRACKLETS",
    "kalman:KALMAN",
    "trigger:TRIGGER",
    "online:ONLINE",
    "interaction:EDGES",
    "following:FOLLOWING",
    "triplets:TRIPLETS",
    "transformer:TRANSFORMER",
)
"""Each is a `MethodSpec` in the `__init__.py` of a folder under `methods`."""
HLS = "trackfpga.hardware.backends:HLS"
RTL = "trackfpga.hardware.backends:RTL"
"""The back ends that serve any `Core`."""


@dataclass(frozen=True)
class MethodSpec:
    """A method's declaration: where its parts are, and which config keys it reads.

    A part is the object itself, or `package.module:name`, which is imported only when it is needed.
    A key is dotted, and stands for all keys below it.

    Example:
        >>> spec = MethodSpec("mine", "my_package.method:Mine", graph_keys=("options",))
        >>> spec.keys
        ('options',)
    """

    name: str
    """The value of the config key `method`."""
    method: type | str
    """Its subclass of `Method`."""
    detectors: tuple[str, ...] = ()
    """Those from whose hits it builds its own graphs. It also serves any detector that lists it."""
    core: type | str = "trackfpga.hardware.core:Core"
    """Its subclass of `Core`."""
    backends: Mapping[str, Any] = field(default_factory=dict)
    """Each `Backend` that can build it, by name."""
    report: type | str = "trackfpga.methods.sections:Headline"
    """Its subclass of `ReportSection`."""
    graph_keys: tuple[str, ...] = ()
    """The keys that shape its graphs."""
    network_keys: tuple[str, ...] = ()
    """Those that shape its training, besides `training` and `seed`."""
    quantization_keys: tuple[str, ...] = ()
    """Those that shape its fixed-point model."""
    hardware_keys: tuple[str, ...] = ()
    """Those under `hardware` that it reads and other methods do not."""
    adjustable: tuple[str, ...] = ()
    """Those that may be set on a trained model, besides `hardware`."""
    fixed_point: Literal["required", "by default", "with bits"] = "by default"
    """When it gets a fixed-point model: always, unless `quantization.skip`, or with `quantization.bits`."""
    check: Callable[[Any], None] = lambda config: None
    """Gets a `Config`, and raises `ValueError` if the method cannot work with it."""

    @property
    def keys(self) -> tuple[str, ...]:
        """All that it declares."""
        trained = self.graph_keys + self.network_keys + self.quantization_keys
        return tuple(dict.fromkeys(trained + self.hardware_keys + self.adjustable))

    @property
    def has_capacity(self) -> bool:
        """Whether its firmware holds a graph, of at most so many nodes and edges."""
        return "hardware.max_nodes" in self.hardware_keys


_REGISTERED: dict[str, MethodSpec] = {}


def register_method(spec: MethodSpec) -> None:
    """Make the method of `spec` known to this process, so that a config can name it under `method`.

    Example:
        >>> register_method(MethodSpec("mine", trackfpga.Edges, detectors=("panda-fts",)))
        >>> trackfpga.Config(method="mine").spec.detectors
        ('panda-fts',)
    """
    if spec.name in built_in_methods():
        raise InputError(f"The method `{spec.name}` is built in. Give yours another name.")
    _REGISTERED[spec.name] = spec


@cache
def built_in_methods() -> dict[str, MethodSpec]:
    specs: list[MethodSpec] = [resolved(f"trackfpga.methods.{place}") for place in BUILT_IN]
    return {spec.name: spec for spec in specs}


def known_methods() -> dict[str, MethodSpec]:
    run_plugins()
    return built_in_methods() | _REGISTERED


def find_method(name: str) -> MethodSpec:
    # Plug-ins run only for a name that is new, since a plug-in may itself make a config.
    if spec := built_in_methods().get(name) or _REGISTERED.get(name) or known_methods().get(name):
        return spec
    raise InputError(
        f"There is no `method: {name}`. Use one of {', '.join(known_methods())}, "
        "or load your own with `trackfpga --plugin FILE.py`."
    )
