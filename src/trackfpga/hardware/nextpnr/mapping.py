"""Maps a core to the cells of an ECP5."""

import json
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from trackfpga.core.templating import render
from trackfpga.core.tools import run_yosys
from trackfpga.hardware.rtl.project import sources, top_module
from trackfpga.hardware.yosys import Cells, area

# A carry cell is two LUTs. Sixteen words of four bits take four, and two more for their write port.
CELLS: Cells = {
    "lut": {"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 6},
    "ff": {"TRELLIS_FF": 1},
    "dsp": {"MULT18X18D": 1},
    "bram": {"DP16KD": 0.5},
}
NETLIST = "netlist.json"
Module = dict[str, Any]
"""The `ports` and `cells` of a module in Yosys's JSON."""


def write_netlist(project: Path, core: str, folder: Path, *, dsp: bool) -> Module:
    """Map a core in its harness, into `NETLIST` in `folder`, and return the module of the core."""
    top = top_module(project, core)
    files = " ".join(sources(project, core))
    # Wider LUTs, made of several, would take more area and routing than they save time.
    synth = "synth_lattice -family ecp5 -top harness -nowidelut" + " -nodsp" * (not dsp)
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as name:
        work = Path(name)
        shutil.copytree(project / "src", work / "src")
        run_yosys(f"read_verilog -sv -lib {files}; write_json ports.json", work)
        (work / "harness.v").write_text(_harness(top, read_module(work / "ports.json", top)))
        run_yosys(
            f"read_verilog -defer -sv {files} harness.v; {synth} -run :check; "
            f"delete t:$scopeinfo; blackbox =A:whitebox; write_json {NETLIST}",
            work,
        )
        shutil.move(work / NETLIST, folder / NETLIST)
    return read_module(folder / NETLIST, top)


def map_to_ecp5(project: Path, core: str, *, dsp: bool) -> dict[str, Any]:
    """Return the figures of `map_core`. ABC does not time an ECP5's memories, so there is no delay."""
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as folder:
        used = area_of(write_netlist(project, core, Path(folder), dsp=dsp))
    return used | {"dsp_allowed": dsp, "delay_ns": None, "blocks": {"whole_core": used}}


def area_of(module: Module) -> dict[str, float]:
    return area(Counter(cell["type"] for cell in module["cells"].values()), CELLS)


def read_module(netlist: Path, name: str) -> Module:
    return json.loads(netlist.read_bytes())["modules"][name]


def _harness(top: str, module: Module) -> str:
    taken = {"given": 0, "results": 0}
    connections = {}
    for name, port in module["ports"].items():
        if name not in ("aclk", "aresetn"):
            side = "given" if port["direction"] == "input" else "results"
            connections[name] = f"{side}[{taken[side]}+:{len(port['bits'])}]"
            taken[side] += len(port["bits"])
    template = Path(__file__).with_name("harness.v.j2")
    return render(template, top=top, connections=connections, given=taken["given"], taken=taken["results"])
