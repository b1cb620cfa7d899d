"""What every Verilog project has: its library, its clock and Vivado's scripts."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from trackfpga.config import Hardware
from trackfpga.core.templating import render

HERE = Path(__file__).parent
TRIGGER = "trigger"
TRIPLETS = "triplets"
"""The cores that take other modules than the whole library."""


def write_files(folder: Path, generated: Mapping[str, str], cores: Sequence[str], hardware: Hardware) -> None:
    """Write generated files with what every Verilog project has: its library, and Vivado's scripts."""
    files = {
        "vivado/clock.xdc": f"create_clock -name aclk -period {hardware.clock_ns} [get_ports aclk]\n",
        "bench/ports.h": (HERE / "ports.h").read_text(encoding="utf-8"),
    }
    for core in cores:
        tcl = render(HERE / "templates/vivado.tcl.j2", name=core, hardware=hardware, sources=sources(core))
        files[script(core).as_posix()] = tcl
        files |= {f"src/{path.name}": path.read_text(encoding="utf-8") for path in _library(core)}
    for name, text in (files | dict(generated)).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def _library(core: str) -> list[Path]:
    shared = [HERE / f"verilog/trackfpga_{name}.v" for name in ("delay", "queue")]
    own = {
        TRIGGER: shared + sorted(HERE.parents[1].glob("methods/trigger/rtl/verilog/*.v")),
        TRIPLETS: shared,
    }
    return own.get(core, sorted(HERE.glob("verilog/*.v")))


def sources(core: str) -> list[str]:
    """Return the Verilog files of one core, relative to the project."""
    return [
        f"src/{name}"
        for name in (*(path.name for path in _library(core)), f"{core}_lanes.v", f"{core}_core.v")
    ]


def script(core: str) -> Path:
    """Return the Tcl for Vivado, relative to the project."""
    return Path("vivado", f"{core}.tcl")


def vectors_folder(folder: Path, core: str) -> Path:
    return folder / "bench" / core
