"""Writes the Verilog of a model's cores, with their bench."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from trackfpga.convert.core import Core
from trackfpga.convert.rtl.layout import Layout
from trackfpga.convert.vectors import VECTORS_HEADER
from trackfpga.templating import render

HERE = Path(__file__).parent
LIBRARY = sorted((HERE / "verilog").glob("*.v"))
TOP = "trackfpga_top"


def write(cores: Sequence[Core], folder: Path) -> None:
    layouts = [Layout(core) for core in cores]
    period = cores[0].hardware.clock_ns
    files = {
        f"src/{TOP}.v": render(HERE / "templates/top.v.j2", cores=layouts),
        "README.md": render(HERE / "templates/README.md.j2", cores=layouts),
        "vivado/clock.xdc": f"create_clock -name aclk -period {period} [get_ports aclk]\n",
    }
    for core in cores:
        files[script(core.name).as_posix()] = render(
            HERE / "templates/vivado.tcl.j2",
            name=core.name,
            hardware=core.hardware,
            sources=sources(core.name),
        )
    for layout in layouts:
        files[f"src/{layout.name}_core.v"] = render(HERE / "templates/core.v.j2", c=layout)
        files[f"src/{layout.name}_lanes.v"] = "\n".join(lane.verilog for lane in layout.lane_modules.values())
        files[f"bench/{layout.name}/device.h"] = render(HERE / "templates/device.h.j2", c=layout)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    for path in LIBRARY:
        shutil.copyfile(path, folder / "src" / path.name)
    for path in (HERE / "bench.cpp", VECTORS_HEADER):
        shutil.copyfile(path, folder / "bench" / path.name)


def sources(core: str) -> list[str]:
    """Return the Verilog files of one core, relative to the project."""
    return [f"src/{name}" for name in (*(path.name for path in LIBRARY), f"{core}_lanes.v", f"{core}_core.v")]


def script(core: str) -> Path:
    """Return the Tcl for Vivado, relative to the project."""
    return Path("vivado", f"{core}.tcl")


def vectors_folder(folder: Path, core: str) -> Path:
    return folder / "bench" / core
