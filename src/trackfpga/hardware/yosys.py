"""Area and longest path of a core, by Yosys."""

import json
import re
import shutil
import tempfile
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trackfpga.core.errors import CheckError
from trackfpga.core.templating import render
from trackfpga.core.tools import run_yosys, side_by_side
from trackfpga.hardware.rtl.project import sources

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


def map_core(project: Path, core: str, family: str) -> dict[str, Any]:
    """Return `lut, ff, dsp, bram, delay_ns`, and `blocks`: the same for each kind of lane and for the rest.

    Each distinct lane is mapped once, and counted by instance. That hides no path: a lane starts with a
    register and ends at one.
    """
    top, files = f"{core}_core", " ".join(sources(core))
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as name:
        work = Path(name)
        shutil.copytree(project / "src", work / "src")
        elaborate = f"read_verilog -defer -sv {files}; hierarchy -check -top {top}"
        run_yosys(
            f"{elaborate}; proc; setattr -mod -set keep_hierarchy 1 *_lane; flatten; "
            "tee -q -o used.json stat -json",
            work,
        )
        gangs = _write_gangs(core, _cells(work / "used.json")[top], work)
        jobs = {
            top: f"{elaborate}; blackbox *_lane",
            "gangs": f"read_verilog -sv src/{core}_lanes.v gangs.v",
        }

        def synthesise(module: str) -> str:
            options = f"-family {family} -flatten -noiopad -noclkbuf -nodsp -top {module}"
            return run_yosys(
                f"{jobs[module]}; synth_xilinx {options}; tee -q -o {module}.json stat -json", work
            )

        logs = side_by_side(synthesise, jobs, f"mapping {core}")
        modules = {name: cells for module in jobs for name, cells in _cells(work / f"{module}.json").items()}
    rest = {cell: count for cell, count in modules[top].items() if not cell.endswith("_lane")}
    blocks: dict[str, Counter[str]] = defaultdict(Counter, memory_and_control=Counter(area(rest)))
    for gang, (kind, copies) in gangs.items():
        blocks[kind].update(area({cell: count * copies for cell, count in modules[gang].items()}))
    totals = {resource: sum(block[resource] for block in blocks.values()) for resource in CELLS}
    return totals | {
        "delay_ns": max(map(longest_path, logs)),
        "blocks": {kind: dict(own) for kind, own in blocks.items()},
    }


def _cells(path: Path) -> dict[str, dict[str, int]]:
    modules = json.loads(path.read_bytes())["modules"]
    return {name.lstrip("\\"): module["num_cells_by_type"] for name, module in modules.items()}


def _write_gangs(core: str, used: Mapping[str, int], work: Path) -> dict[str, tuple[str, int]]:
    """Join the lanes of one kind that are built equally often, as Yosys takes seconds for any module.

    Return each such gang's kind and that number.
    """
    text, members = (work / f"src/{core}_lanes.v").read_text(encoding="utf-8"), defaultdict(list)
    for lane, *tops in re.findall(r"module (\w+) \(.*?\[(\d+):0\] in,.*?\[(\d+):0\] out", text, re.DOTALL):
        kind = re.sub(r"_\d+_", "_", lane.removeprefix(f"{core}_"))  # the trigger's lanes carry their layer
        members[kind, used.get(lane, 0)].append((lane, *(int(top) + 1 for top in tops)))
    gangs = {f"{kind}s_by_{copies}": (kind, copies) for kind, copies in members}
    lanes = {gang: members[key] for gang, key in gangs.items()}
    (work / "gangs.v").write_text(
        render(Path(__file__).with_name("gangs.v.j2"), gangs=lanes), encoding="utf-8"
    )
    return gangs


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
