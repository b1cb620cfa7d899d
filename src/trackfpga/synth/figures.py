"""The content of `synth.json`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from trackfpga.convert import rtl, verify
from trackfpga.convert.core import TRIGGER, cores_of
from trackfpga.convert.rtl.project import TOP, sources
from trackfpga.model import Model
from trackfpga.synth.cycles import time_core, time_trigger
from trackfpga.synth.parts import PARTS
from trackfpga.synth.yosys import map_core
from trackfpga.tools import side_by_side

SUMMED = ("lut", "ff", "dsp", "bram", "compared", "mismatches")
WORST = ("latency_cycles", "interval_cycles", "delay_ns")
SIMULATED = dict.fromkeys(("latency_cycles", "interval_cycles", "compared", "mismatches"), "rtl-simulation")
MAPPED = ("lut", "ff", "dsp", "bram", "delay_ns")
FIGURES = (*SIMULATED, *MAPPED)
EVIDENCE = SIMULATED | dict.fromkeys(MAPPED, "yosys")


def synthesize(model: Model, project: str | Path) -> dict[str, Any]:
    """Verify, time and map the `rtl` project that `write_project` made of `model`.

    Paths in `sources` start at the folder that holds the project.
    """
    project, family = Path(project), PARTS[model.design.hardware.part].family
    return rtl_figures(model, project, lambda core: map_core(project, core, family), EVIDENCE)


def rtl_figures(
    model: Model, project: Path, mapped: Callable[[str], dict[str, Any]], evidence: dict[str, str]
) -> dict[str, Any]:
    """Verify and time the cores by simulation. `mapped` gives the area and delay for a core's name."""
    hardware = model.design.hardware
    verified = verify(project, hardware.simulator)["cores"]

    def figures(name: str, timing: Callable[[Path], dict[str, Any]]) -> dict[str, Any]:
        return {
            "part": hardware.part,
            "top": f"{name}_core",
            "sources": [f"{project.name}/{source}" for source in sources(name)],
            **timing(rtl.build(project, name, hardware.simulator)),
            **mapped(name),
            **verified[name],
            "evidence": evidence,
        }

    if model.on_chip:
        core = figures(TRIGGER, partial(time_trigger, model, rtl.vectors_folder(project, TRIGGER)))
        return {key: core[key] for key in ("part", "top", "sources", "timed_events")} | combine([core])
    cores = side_by_side(
        lambda core: figures(core.name, partial(time_core, core)), cores_of(model).values(), "synthesising"
    )
    files = [
        *dict.fromkeys(name for core in cores for name in core["sources"]),
        f"{project.name}/src/{TOP}.v",
    ]
    size = {key: cores[0]["timed_graph"][key] for key in ("nodes", "edges")}
    return {"part": hardware.part, "top": TOP, "sources": files, "timed_graph": size} | combine(cores)


def combine(cores: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Return the sum of the cores' areas and the worst of their times. Null in one core is null in all."""
    figures = {}
    for key in (*WORST, *SUMMED):
        values = [core[key] for core in cores]
        figures[key] = None if None in values else sum(values) if key in SUMMED else max(values)
    return figures | {"evidence": cores[0]["evidence"], "cores": list(cores)}
