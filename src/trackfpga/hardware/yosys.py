"""Area and critical path of a core, by Yosys."""

import json
import re
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from trackfpga.core.errors import CheckError
from trackfpga.core.tools import parallel_map, run_tool, run_yosys, yosys_folder
from trackfpga.hardware.rtl.project import sources, top_module

if TYPE_CHECKING:  # It runs as a program. Named here, it counts among the source of a cached result.
    from trackfpga.hardware import timing_arcs  # noqa: F401

Cells = dict[str, dict[str, float]]

TIMING_ARCS = Path(__file__).with_name("timing_arcs.py")
# What one cell takes of the device. Inverters, shift registers and LUT RAM all take LUTs.
# Only cells that are timed belong here: by ABC itself, or by the arcs of timing_arcs.py.
CELLS: Cells = {
    "lut": {f"LUT{inputs}": 1 for inputs in range(1, 7)}
    | {"INV": 1, "SRL16E": 1, "SRLC32E": 1, "RAM32M16": 8, "RAM64M8": 8}
    | {"RAM32M": 4, "RAM64M": 4, "RAM32X1D": 2, "RAM64X1D": 2, "RAM128X1D": 4},
    "ff": {"FDRE": 1, "FDSE": 1, "FDCE": 1, "FDPE": 1},
    "dsp": {"DSP48E1": 1, "DSP48E2": 1},
    "bram": {"RAMB18E1": 0.5, "RAMB36E1": 1, "RAMB18E2": 0.5, "RAMB36E2": 1},
}
FREE_CELLS = {"CARRY4", "MUXF7", "MUXF8", "MUXF9", "$scopeinfo", "timing_arc"}


class Mapped(NamedTuple):
    cells: dict[str, dict[str, int]]
    """The count of each type of cell, by module."""
    delay_ns: float


def map_verilog(folder: Path, read: str, top: str, family: str, *, dsp: bool) -> Mapped:
    """Map the module `top`, flat, which the Yosys commands `read` take from `folder`."""
    yosys_folder()
    synth = f"synth_xilinx -family {family} -flatten -noiopad -noclkbuf -top {top}" + " -nodsp" * (not dsp)
    log = run_tool([sys.executable, "-P", str(TIMING_ARCS), read, synth, top], folder, "Yosys")
    return Mapped(_cells(folder / f"{top}.json"), critical_path(log))


def map_core(project: Path, core: str, family: str, *, dsp: bool) -> dict[str, Any]:
    """Return `lut, ff, dsp, bram, dsp_allowed, delay_ns`, and the area of each of the `blocks`.

    Each distinct lane is mapped once, and counted by instance. That hides no path: a lane starts with a
    register and ends at one.
    """
    top = top_module(project, core)
    elaborate = f"read_verilog -defer -sv {' '.join(sources(project, core))}; hierarchy -check -top {top}"
    jobs = {top: f"{elaborate}; blackbox *_lane"}
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as name:
        work = Path(name)
        shutil.copytree(project / "src", work / "src")
        run_yosys(f"{elaborate}; blackbox *_lane; flatten; tee -q -o used.json stat -json", work)
        groups = _write_lane_groups(core, _cells(work / "used.json")[top], work)
        if groups:
            read = f"read_verilog -sv src/{core}_lanes.v groups.v"
            jobs["groups"] = f"{read}; setattr -mod -set keep_hierarchy 1 *_by_*"
        parts = parallel_map(
            lambda module: map_verilog(work, jobs[module], module, family, dsp=dsp), jobs, f"mapping {core}"
        )
    cells = {module: own for part in parts for module, own in part.cells.items()}
    rest = {cell: count for cell, count in cells[top].items() if not cell.endswith("_lane")}
    blocks: dict[str, Counter[str]] = defaultdict(Counter, memory_and_control=Counter(area(rest)))
    for group, (kind, copies) in groups.items():
        blocks[kind].update(area({cell: count * copies for cell, count in cells[group].items()}))
    totals = {resource: sum(block[resource] for block in blocks.values()) for resource in CELLS}
    return totals | {
        "dsp_allowed": dsp,
        "delay_ns": max(part.delay_ns for part in parts),
        "blocks": {kind: dict(own) for kind, own in blocks.items()},
    }


def map_by_module(project: Path, core: str, family: str, *, dsp: bool) -> dict[str, Any]:
    """Like `map_core`, for a dataflow graph, whose lanes have any ports."""
    top, own_file = top_module(project, core), f"src/{core}_lanes.v"
    others = " ".join(name for name in sources(project, core) if name != own_file)
    jobs = {
        top: f"read_verilog -sv -lib {own_file}; read_verilog -sv {others}",
        "lanes": f"read_verilog -sv {own_file} lanes.v; setattr -mod -set keep_hierarchy 1 *_lane",
    }
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as name:
        work = Path(name)
        shutil.copytree(project / "src", work / "src")
        modules = re.findall(r"^module (\w+)", (work / own_file).read_text(encoding="utf-8"), re.MULTILINE)
        instances = "".join(f"(* keep *) {module} one_{module} ();\n" for module in modules)
        (work / "lanes.v").write_text(f"module lanes;\n{instances}endmodule\n")
        between, lanes = parallel_map(
            lambda module: map_verilog(work, jobs[module], module, family, dsp=dsp), jobs, f"mapping {core}"
        )
    blocks: dict[str, Counter[str]] = defaultdict(Counter)
    for cell, copies in between.cells[top].items():
        if cell in modules:
            own = {inner: count * copies for inner, count in lanes.cells[cell].items()}
            blocks[re.sub(r"_\d+_lane", "", cell.removeprefix(top.removesuffix("core")))].update(area(own))
        else:
            blocks["between_lanes"].update(area({cell: copies}))
    totals = {resource: sum(block[resource] for block in blocks.values()) for resource in CELLS}
    by_kind = {kind: dict(own) for kind, own in blocks.items()}
    return totals | {"dsp_allowed": dsp, "delay_ns": max(between.delay_ns, lanes.delay_ns), "blocks": by_kind}


def map_by_block(project: Path, core: str, family: str, kinds: Sequence[str], *, dsp: bool) -> dict[str, Any]:
    """Like `map_core`, but the blocks of some `kinds` are mapped once each, and counted by instance.

    That hides no path if each is driven by registers and ends at its own. They may hold one another.
    """
    top = top_module(project, core)
    stem = top.removesuffix("core")
    read = f"read_verilog -defer -sv {' '.join(sources(project, core))}; hierarchy -check -top {top}"
    kept = f"setattr -mod -set keep_hierarchy 1 {' '.join(f'{stem}{kind}*' for kind in kinds)}"
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as name:
        shutil.copytree(project / "src", Path(name, "src"))
        mapped = map_verilog(Path(name), f"{read}; {kept}", top, family, dsp=dsp)
    blocks: dict[str, Counter[str]] = defaultdict(Counter)

    def count(module: str, kind: str, copies: int) -> None:
        for cell, instances in mapped.cells[module].items():
            if cell in mapped.cells:
                count(cell, re.sub(r"(_\d+)+$", "", cell.removeprefix(stem)), copies * instances)
            else:
                blocks[kind].update(area({cell: copies * instances}))

    count(top, "memory_and_control", 1)
    totals = {resource: sum(block[resource] for block in blocks.values()) for resource in CELLS}
    by_kind = {kind: dict(own) for kind, own in blocks.items()}
    return totals | {"dsp_allowed": dsp, "delay_ns": mapped.delay_ns, "blocks": by_kind}


def map_flat(project: Path, core: str, family: str, *, dsp: bool) -> dict[str, Any]:
    """Return the totals of `map_core` from one mapping of the whole core, which takes far longer."""
    top = top_module(project, core)
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as name:
        shutil.copytree(project / "src", Path(name, "src"))
        read = f"read_verilog -defer -sv {' '.join(sources(project, core))}"
        mapped = map_verilog(Path(name), read, top, family, dsp=dsp)
    return area(mapped.cells[top]) | {"delay_ns": mapped.delay_ns}


def _cells(path: Path) -> dict[str, dict[str, int]]:
    modules = json.loads(path.read_bytes())["modules"]
    return {name.lstrip("\\"): module["num_cells_by_type"] for name, module in modules.items()}


def _write_lane_groups(core: str, used: Mapping[str, int], work: Path) -> dict[str, tuple[str, int]]:
    """Join the lanes of one kind that are built equally often, as Yosys takes seconds for any module.

    Return each such group's kind and that number.
    """
    text = (work / f"src/{core}_lanes.v").read_text(encoding="utf-8")
    prefix = top_module(work, core).removesuffix("core")
    members = defaultdict(list)
    for lane, *tops in re.findall(r"module (\w+) \(.*?\[(\d+):0\] in,.*?\[(\d+):0\] out", text, re.DOTALL):
        kind = re.sub(r"_\d+_", "_", lane.removeprefix(prefix))  # the trigger's lanes carry their layer
        members[kind, used.get(lane, 0)].append((lane, int(tops[0]) + 1, int(tops[1]) + 1))
    groups = {f"{kind}s_by_{copies}": (kind, copies) for kind, copies in members}
    lines: list[str] = []
    _join("groups", [_join(group, members[key], lines) for group, key in groups.items()], lines)
    (work / "groups.v").write_text("\n".join(lines), encoding="utf-8")
    return groups


def _join(name: str, members: Sequence[tuple[str, int, int]], lines: list[str]) -> tuple[str, int, int]:
    """Add to `lines` a module of `members`, each a name with the widths of `in` and `out`. Return its own."""
    body = []
    ins = outs = 0
    for module, in_bits, out_bits in members:
        body.append(f"{module} one_{module} (clk, in[{ins}+:{in_bits}], out[{outs}+:{out_bits}]);")
        ins += in_bits
        outs += out_bits
    lines += [f"module {name} (input clk, input [{ins - 1}:0] in, output [{outs - 1}:0] out);", *body]
    lines.append("endmodule")
    return name, ins, outs


def area(cells: Mapping[str, int], known: Cells = CELLS) -> dict[str, float]:
    if unknown := set(cells) - FREE_CELLS.union(*known.values()):
        raise CheckError(
            f"Yosys left cells of unknown size or delay: {', '.join(sorted(unknown))}. Please report this."
        )
    return {
        resource: sum(sizes.get(cell, 0) * count for cell, count in cells.items())
        for resource, sizes in known.items()
    }


def critical_path(log: str) -> float:
    """Return the worst delay in ns. ABC prints one after each pass over a module, and the last one holds."""
    modules = [
        re.findall(r"Del =\s*([\d.]+?)\.?\s", part) for part in log.split("Executing ABC9_EXE pass")[1:]
    ]
    if not modules or not all(modules):
        raise CheckError(
            "Yosys's log has no delay from ABC. Install the `pyosys` release that trackfpga asks for."
        )
    return max(float(delays[-1]) for delays in modules) / 1000
