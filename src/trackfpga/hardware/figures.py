"""The content of `synth.json`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from trackfpga.config import Design
from trackfpga.config.parts import PARTS
from trackfpga.core.tools import side_by_side
from trackfpga.hardware import rtl
from trackfpga.hardware.core import ENCODER, ONLY_CORE, TRIGGER, TRIPLETS, cores_of
from trackfpga.hardware.cycles import time_core, time_trigger, time_triplets
from trackfpga.hardware.projects import verify
from trackfpga.hardware.rtl.project import TOP, sources
from trackfpga.hardware.yosys import map_core
from trackfpga.methods.transformer.hls import memory
from trackfpga.nn.model import Model

SUMMED = ("lut", "ff", "dsp", "bram", "compared", "mismatches")
WORST = ("latency_cycles", "interval_cycles", "delay_ns")
SIMULATED = dict.fromkeys(("latency_cycles", "interval_cycles", "compared", "mismatches"), "rtl-simulation")
MAPPED = ("lut", "ff", "dsp", "bram", "delay_ns")
FIGURES = (*SIMULATED, *MAPPED)
EVIDENCE = SIMULATED | dict.fromkeys(MAPPED, "yosys")


def synthesize(model: Model, project: str | Path, verified: dict[str, Any] | None = None) -> dict[str, Any]:
    """Verify, time and map the `rtl` project that `write_project` made of `model`.

    Paths in `sources` start at the folder that holds the project. `verified` is what `verify` gave, and
    spares running it again. A transformer has no Verilog: its `hls` project gets the count of its memory.
    """
    project, hardware = Path(project), model.design.hardware
    verified = verified or verify(project, hardware.simulator)
    if measured_backend(model.design) == "hls":
        return kernel_figures(model, verified["compared"])
    family = PARTS[hardware.part].family
    return rtl_figures(model, project, verified, lambda core: map_core(project, core, family), EVIDENCE)


def kernel_figures(model: Model, compared: int | None = None) -> dict[str, Any]:
    shape, hardware = model.segments[0].network.shape, model.design.hardware
    layers = memory.layers_on_chip(shape, hardware)
    whole, one = (memory.memory_figures(shape, count, hardware) for count in (len(layers), 1))
    core = dict.fromkeys(FIGURES) | {
        "part": hardware.part,
        "top": ENCODER,
        "sources": [],
        "bram": whole["bram"],
    }
    evidence = {"bram": "model"}
    if compared:
        core |= {"compared": compared, "mismatches": 0}
        evidence |= dict.fromkeys(("compared", "mismatches"), "c-simulation")
    kernel = {"chip_layers": [layers.start + 1, layers.stop], "memory": whole, "memory_of_one_layer": one}
    return (
        {key: core[key] for key in ("part", "top", "sources")}
        | {"kernel": kernel}
        | combine([core | {"evidence": evidence}])
    )


def rtl_figures(
    model: Model,
    project: Path,
    verified: dict[str, Any],
    mapped: Callable[[str], dict[str, Any]],
    evidence: dict[str, str],
) -> dict[str, Any]:
    """Time the cores by simulation. `mapped` gives the area and delay for a core's name."""
    hardware = model.design.hardware

    def figures(name: str, timing: Callable[[Path], dict[str, Any]]) -> dict[str, Any]:
        return {
            "part": hardware.part,
            "top": f"{name}_core",
            "sources": [f"{project.name}/{source}" for source in sources(name)],
            **timing(rtl.build(project, name, hardware.simulator)),
            **mapped(name),
            **verified["cores"][name],
            "evidence": evidence,
        }

    if only := ONLY_CORE.get(model.design.method):
        timers = {
            TRIGGER: partial(time_trigger, model, rtl.vectors_folder(project, only)),
            TRIPLETS: partial(time_triplets, model),
        }
        core = figures(only, timers[only])
        return {
            key: core[key] for key in core if key.startswith(("part", "top", "sources", "timed"))
        } | combine([core])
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


def measured_backend(design: Design) -> str:
    """Return the back end that `synth` measures by default."""
    return "hls" if design.method == "transformer" else "rtl"
