"""A back end: one way to write a network out as sources, and to check them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from trackfpga.config import Design
from trackfpga.config.methods import MethodSpec, known_methods
from trackfpga.core.errors import InputError
from trackfpga.core.files import read_json
from trackfpga.core.lazy import resolved
from trackfpga.hardware import hls
from trackfpga.hardware.bench import run_bench
from trackfpga.hardware.bundle.writing import example_event, write_bundle
from trackfpga.hardware.core import Core, core_kind, cores_of
from trackfpga.hardware.hls.interface import warn_of_unmet_keys
from trackfpga.hardware.rtl.project import has_own_bench, read_field_map, vectors_folder, write_files
from trackfpga.hardware.rtl.simulation import build, build_own_bench
from trackfpga.nn.model import Model


@dataclass(frozen=True)
class Backend:
    """One way to write a model out as sources, and to check them. `RTL` and `HLS` serve any `Core`.

    Example:
        >>> def write(model, folder, hits):
        ...     (folder / "core.v").write_text("module core; endmodule")
        >>> trackfpga.Backend(write, check=lambda folder, core, simulator: 0, checked_by="nothing").exact
        True
    """

    write: Callable[[Model, Path, pd.DataFrame | None], None]
    """Writes the sources and the bench into a folder, with the hits and corner cases as test vectors."""
    check: Callable[[Path, str, str], int]
    """Takes that folder, a core's name and a simulator, runs the vectors, and returns how many results
    were compared. A difference is a `CheckError`."""
    checked_by: str
    """What the report names as the source of that count."""
    hardware_keys: tuple[str, ...] = ()
    """The keys under `hardware` that shape its project. A run folder notes any other that it reads."""
    exact: bool = True
    """Whether it equals the fixed-point model in every bit. If not, it follows torch, in floats."""


def _check_rtl(folder: Path, core: str, simulator: str) -> int:
    vectors = vectors_folder(folder, core)
    if has_own_bench(folder):
        return run_bench(build_own_bench(folder, core, simulator), vectors, str(vectors)).compared
    kind: type[Core] = resolved(known_methods()[read_json(folder / "project.json")["method"]].core)
    return kind.stream_vectors(build(folder, read_field_map(folder, core), simulator), vectors).compared


def _write_hls(model: Model, folder: Path, hits: pd.DataFrame | None) -> None:
    core_kind(model.design).write_hls(model, folder, hits)
    warn_of_unmet_keys(next(iter(cores_of(model).values())))
    if (folder / "packer.py").exists():
        for core in cores_of(model).values():
            write_files(folder, example_event(core, hls.vectors_folder(folder, core.name)))


RTL_SHAPE = ("lanes", "node_lanes", "dsp", "deep_pipeline", "timed_graph")
RTL = Backend(
    write=write_bundle,
    check=_check_rtl,
    checked_by="rtl-simulation",
    hardware_keys=(*RTL_SHAPE, "interface", "part", "clock_ns", "simulator", "vendor.implement"),
)
HLS = Backend(
    write=_write_hls,
    check=hls.check,
    checked_by="g++",
    hardware_keys=(
        "part",
        "clock_ns",
        "hls",
        "interface",
        "kernel",
        "lanes",
        "node_lanes",
        "timed_graph",
        *(f"vendor.{step}" for step in (*hls.HLS_STEPS, "implement")),
    ),
)


def require_backend(design: Design, name: str) -> None:
    """Refuse a back end that cannot build the design."""
    if name not in (supported := design.spec.backends):
        raise InputError(
            f"{design.name}, with `method: {design.method}`, has no firmware for `{name}`. "
            f"Use the back end {' or '.join(supported or ['torch'])}."
        )


def backend_of(spec: MethodSpec, name: str) -> Backend:
    """Import one of a method's back ends, which may need an extra."""
    return resolved(spec.backends[name])


def backend_for(model: Model, name: str) -> Backend:
    """Return a back end, or say why it cannot run the model."""
    require_backend(model.design, name)
    backend = backend_of(model.design.spec, name)
    if backend.exact:
        model.require_reachable()
    return backend
