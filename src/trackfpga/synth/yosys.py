"""Area and longest path of a core, by Yosys."""

import json
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trackfpga.convert.rtl.project import sources
from trackfpga.errors import CheckError
from trackfpga.tools import run_yosys

# What one cell takes of the device. Inverters, shift registers and distributed memory all take LUTs.
CELLS: dict[str, dict[str, float]] = {
    "lut": {f"LUT{inputs}": 1 for inputs in range(1, 7)}
    | {"INV": 1, "SRL16E": 1, "SRLC32E": 1, "RAM32X1S": 1, "RAM64X1S": 1, "RAM32X1D": 2, "RAM64X1D": 2}
    | {
        "RAM128X1S": 2,
        "RAM128X1D": 4,
        "RAM256X1S": 4,
        "RAM32M": 4,
        "RAM64M": 4,
        "RAM256X1D": 8,
        "RAM512X1S": 8,
    }
    | {"RAM32M16": 8, "RAM64M8": 8, "RAM32X16DR8": 8, "RAM64X8SW": 8},
    "ff": {"FDRE": 1, "FDSE": 1, "FDCE": 1, "FDPE": 1},
    "dsp": {"DSP48E2": 1},
    "bram": {"RAMB18E2": 0.5, "RAMB36E2": 1},
}
FREE_CELLS = {"CARRY4", "CARRY8", "MUXF7", "MUXF8", "MUXF9", "$scopeinfo"}


def map_core(project: Path, core: str, family: str, *, flat: bool = False) -> dict[str, Any]:
    """Return `lut, ff, dsp, bram, delay_ns`, and `blocks`: the same for each kind of lane and for the rest.

    Each kind of lane is mapped once, and counted by instance. That hides no path: a lane starts with a
    register and ends at one. `flat` maps everything together, which takes several times as long.
    """
    top = f"{core}_core"
    keep_lanes = "" if flat else "setattr -mod -set keep_hierarchy 1 *_lane; "
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as work:
        shutil.copytree(project / "src", Path(work, "src"))
        log = run_yosys(
            f"read_verilog -defer -sv {' '.join(sources(core))}; hierarchy -check -top {top}; {keep_lanes}"
            f"synth_xilinx -family {family} -flatten -noiopad -noclkbuf -nodsp -top {top}; "
            "tee -q -o stat.json stat -json",
            Path(work),
        )
        statistics = json.loads(Path(work, "stat.json").read_bytes())
    modules = {
        name.lstrip("\\"): module["num_cells_by_type"] for name, module in statistics["modules"].items()
    }
    blocks = {}
    for name, cells in modules.items():
        instances = modules[top].get(name, 1)
        own = {cell: count * instances for cell, count in cells.items() if cell not in modules}
        blocks["memory_and_control" if name == top else name.removeprefix(f"{core}_")] = area(own) | {
            "instances": instances
        }
    totals = {resource: sum(block[resource] for block in blocks.values()) for resource in CELLS}
    return totals | {"delay_ns": longest_path(log), "blocks": blocks}


def area(cells: Mapping[str, int]) -> dict[str, float]:
    if unknown := set(cells) - FREE_CELLS.union(*CELLS.values()):
        raise CheckError(
            f"Yosys left cells of unknown size: {', '.join(sorted(unknown))}. Please report this."
        )
    return {
        resource: sum(sizes.get(cell, 0) * count for cell, count in cells.items())
        for resource, sizes in CELLS.items()
    }


def longest_path(log: str) -> float:
    """Return the worst delay in ns. ABC prints one after each pass over a module, and the last one holds."""
    modules = [
        re.findall(r"Del =\s*([\d.]+?)\.?\s", part) for part in log.split("Executing ABC9_EXE pass")[1:]
    ]
    if not modules or not all(modules):
        raise CheckError(
            "Yosys's log has no delay from ABC. Install the `pyosys` release that trackfpga asks for."
        )
    return max(float(delays[-1]) for delays in modules) / 1000
