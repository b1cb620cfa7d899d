"""Writes the Verilog of a model's cores, with their bench."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from trackfpga.config import Hardware
from trackfpga.core.templating import render
from trackfpga.hardware.core import TRIGGER, TRIPLETS, Core
from trackfpga.methods.interaction.rtl.layout import Layout
from trackfpga.methods.interaction.vectors import VECTORS_HEADER

HERE = Path(__file__).parent
TOP = "trackfpga_top"


def write(cores: Sequence[Core], folder: Path) -> None:
    layouts = [Layout(core) for core in cores]
    files = {
        f"src/{TOP}.v": render(HERE / "templates/top.v.j2", cores=layouts),
        "README.md": render(HERE / "templates/README.md.j2", cores=layouts),
    }
    for layout in layouts:
        files[f"src/{layout.name}_core.v"] = render(HERE / "templates/core.v.j2", c=layout)
        files[f"src/{layout.name}_lanes.v"] = "\n".join(lane.verilog for lane in layout.lane_modules.values())
        files[f"bench/{layout.name}/device.h"] = render(HERE / "templates/device.h.j2", c=layout)
    write_files(folder, files, [core.name for core in cores], cores[0].hardware)
    for path in (HERE / "bench.cpp", VECTORS_HEADER):
        shutil.copyfile(path, folder / "bench" / path.name)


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
    own = {TRIGGER: shared + sorted(HERE.parent.glob("trigger/verilog/*.v")), TRIPLETS: shared}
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
