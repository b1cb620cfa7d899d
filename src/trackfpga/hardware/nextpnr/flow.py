"""Takes a project's cores to bitstreams, and gives the content of `synth.json`."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from trackfpga.config import Hardware
from trackfpga.config.parts import RESOURCES
from trackfpga.core.errors import CheckError, InputError
from trackfpga.core.files import read_json
from trackfpga.hardware.core import Core, cores_of
from trackfpga.hardware.figures import MAPPED, SIMULATED, rtl_figures
from trackfpga.hardware.nextpnr import netlist
from trackfpga.hardware.nextpnr.mapping import NETLIST, read_module, write_netlist
from trackfpga.hardware.nextpnr.tools import LOG, Tools
from trackfpga.hardware.rtl.project import read_field_map, top_module, vectors_folder
from trackfpga.nn.model import Model

EVIDENCE = SIMULATED | dict.fromkeys((*MAPPED, "fmax_mhz"), "place-and-route")
SITES = {
    "lut": ("TRELLIS_COMB", 1),
    "ff": ("TRELLIS_FF", 1),
    "dsp": ("MULT18X18D", 1),
    "bram": ("DP16KD", 0.5),
}
"""What nextpnr calls each resource, and how much of it one is."""
NAMES = {"lut": "LUTs", "ff": "flip-flops", "dsp": "DSPs", "bram": "tiles of block RAM"}

log = logging.getLogger(__name__)


def run_nextpnr(
    tools: Tools, model: Model, project: Path, results: Path, *, published_as: str
) -> dict[str, Any]:
    """Route each core on a part of its own, and return the content of `synth.json`.

    Each core's files go to a folder of its name in `results`, which the figures call `published_as`.
    """
    found = route_cores(tools, list(cores_of(model).values()), project, results)
    for name, figures in found.items():
        figures["bitstream"] = f"{published_as}/{name}/{figures['bitstream']}"
    figures = rtl_figures(
        model, project, read_json(project / "verification.json"), found.__getitem__, EVIDENCE
    )
    return {
        "tool": "nextpnr",
        "tool_version": tools.version(),
        "clock_ns": model.design.hardware.clock_ns,
        "fmax_mhz": min(own["fmax_mhz"] for own in found.values()),
        "netlist": {"compared": sum(own["netlist"]["compared"] for own in found.values()), "mismatches": 0},
        **figures,
    }


def route_cores(
    tools: Tools, cores: Sequence[Core], project: Path, results: Path
) -> dict[str, dict[str, Any]]:
    """Return the figures by core. Routing takes longest, so all that can fail before it is done first."""
    hardware = cores[0].hardware
    areas = {}
    for core in cores:
        with _working_on(core, results, "mapping") as folder:
            write_netlist(project, core.name, folder, dsp=hardware.dsp)
            areas[core.name] = _area(tools.pack(hardware, folder))
        _require_fit(hardware, areas if hardware.must_fit else {core.name: areas[core.name]})
    compared = {}
    for core in cores:
        with _working_on(core, results, "simulating the netlist of") as folder:
            compared[core.name] = check_netlist(core, folder / NETLIST, project)
    found = {}
    for core in cores:
        with _working_on(core, results, "placing and routing") as folder:
            report = tools.route(hardware, folder, bitstream := f"{core.name}.bit")
        found[core.name] = {
            **_area(report),
            "dsp_allowed": hardware.dsp,
            **_timing(report),
            "netlist": {"compared": compared[core.name], "mismatches": 0},
            "bitstream": bitstream,
        }
    return found


def check_netlist(core: Core, path: Path, project: Path) -> int:
    """Run the project's vectors through the mapped cells, and return how many results were compared."""
    module = read_module(path, top_module(project, core.name))
    bench = netlist.build(module, read_field_map(project, core.name))
    try:
        return core.stream_vectors(bench, vectors_folder(project, core.name)).compared
    except CheckError as error:
        difference = str(error).splitlines()[0].partition(": ")[2]
        raise CheckError(f"the mapped netlist differs from the Verilog: {difference}") from error


@contextmanager
def _working_on(core: Core, results: Path, step: str) -> Iterator[Path]:
    folder = results / core.name
    folder.mkdir(parents=True, exist_ok=True)
    log.info(f"{step} {core.name}")
    try:
        yield folder
    except CheckError as error:
        raise CheckError(f"{core.name}: {error}\nThe netlist and any {LOG} are in {folder}.") from error


def _require_fit(hardware: Hardware, areas: Mapping[str, Mapping[str, float]]) -> None:
    for resource in RESOURCES:
        needed = sum(own[resource] for own in areas.values())
        if needed > (available := getattr(hardware.device, resource)):
            apart = ", or set `hardware.must_fit=false` to give each core a part" * (len(areas) > 1)
            raise InputError(
                f"The design does not fit: it needs {needed:,g} {NAMES[resource]} for {', '.join(areas)}, "
                f"and {hardware.part} has {available:,g}. Nothing was routed.\n"
                f"Lower `hardware.lanes`, the capacity or the network's size{apart}."
            )


def _area(report: Mapping[str, Any]) -> dict[str, float]:
    return {resource: report["utilization"][site]["used"] * size for resource, (site, size) in SITES.items()}


def _timing(report: Mapping[str, Any]) -> dict[str, Any]:
    """The harness has one clock. The other paths are those of its pins."""
    (clock,) = report["fmax"].values()
    steps = next(own["path"] for own in report["critical_paths"] if own["from"] == own["to"] != "<async>")
    wires = [step for step in steps if step["type"] == "routing"]
    return {
        "fmax_mhz": round(clock["achieved"], 2),
        "delay_ns": round(1000 / clock["achieved"], 3),
        "critical_path": {
            "routing_ns": round(sum(step["delay"] for step in wires), 3),
            "nets": [step["net"].removeprefix("core.") for step in wires if "$" not in step["net"]],
        },
    }
