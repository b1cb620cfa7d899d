"""Writes the Verilog of a model's cores, with their bench."""

from __future__ import annotations

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from trackfpga.core.templating import render
from trackfpga.hardware.rtl.project import write_files
from trackfpga.hardware.vectors import VECTORS_HEADER
from trackfpga.methods.interaction.rtl.layout import Layout

if TYPE_CHECKING:
    from trackfpga.methods.interaction.core import GraphCore

HERE = Path(__file__).parent


TOP = "trackfpga_top"


def write(cores: Sequence[GraphCore], folder: Path) -> None:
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
