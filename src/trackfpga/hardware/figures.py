"""The content of `synth.json`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from trackfpga.config import Hardware
from trackfpga.core.errors import InputError
from trackfpga.core.tools import parallel_map
from trackfpga.hardware.core import Core, core_kind, cores_of, measured_backend
from trackfpga.hardware.hls import clock_ns
from trackfpga.hardware.nextpnr.mapping import map_to_ecp5
from trackfpga.hardware.projects import verify
from trackfpga.hardware.rtl.project import read_field_map, sources, top_module, vectors_folder
from trackfpga.hardware.rtl.simulation import build
from trackfpga.hardware.yosys import map_core
from trackfpga.nn.model import Model

SUMMED = ("lut", "ff", "dsp", "bram", "compared", "mismatches")
WORST = ("latency_cycles", "interval_cycles", "delay_ns")
SIMULATED = dict.fromkeys(("latency_cycles", "interval_cycles", "compared", "mismatches"), "rtl-simulation")
MAPPED = ("lut", "ff", "dsp", "bram", "delay_ns")
FIGURES = (*SIMULATED, *MAPPED)
EVIDENCE = SIMULATED | dict.fromkeys(MAPPED, "yosys")


def synthesize(model: Model, project: str | Path, verified: dict[str, Any] | None = None) -> dict[str, Any]:
    """Verify, time and map a project, and return the content of `synth.json`: cycles, area, and delay in ns.

    Args:
        model: The one that the project was written from.
        project: The folder of its `rtl` project. A transformer has no Verilog: its `hls` project gets the
            counts of a model. Paths in `sources` start at the folder above.
        verified: What `verify` gave, which spares running it again.

    Example:
        >>> small = trackfpga.load_model("redvid-encreg").with_settings({"hardware.kernel.max_hits": 16})
        >>> trackfpga.write_project(small, "hls", "project")
        >>> trackfpga.synthesize(small, "project")["evidence"]["bram"]
        'model'
    """
    project = Path(project)
    hardware = model.design.hardware
    verified = verified or verify(project, hardware.simulator)
    if measured_backend(model.design) == "hls":
        estimated = [_estimated_and_checked(core, verified) for core in cores_of(model).values()]
        return joined(estimated) | {"clock_ns": clock_ns(hardware)}
    family = family_of(hardware)
    cores = {core.name: core for core in cores_of(model).values()}

    def mapped(name: str) -> dict[str, Any]:
        if family == "ecp5":
            return map_to_ecp5(project, name, dsp=hardware.dsp)
        return cores[name].mapped(project, family) or map_core(project, name, family, dsp=hardware.dsp)

    evidence = {key: source for key, source in EVIDENCE.items() if (key, family) != ("delay_ns", "ecp5")}
    return rtl_figures(model, project, verified, mapped, evidence)


def family_of(hardware: Hardware) -> str:
    if not (family := hardware.device.family):
        raise InputError(
            f"The family of the part {hardware.part} is not known, and Yosys needs one to map to. "
            "Check `hardware.part`, or set `hardware.totals.family`."
        )
    return family


def _estimated_and_checked(core: Core, verified: dict[str, Any]) -> dict[str, Any]:
    figures = core.estimate(None)
    checked = verified["cores"][core.name]
    return figures | checked | {"evidence": figures["evidence"] | dict.fromkeys(checked, "c-simulation")}


def rtl_figures(
    model: Model,
    project: Path,
    verified: dict[str, Any],
    mapped: Callable[[str], dict[str, Any]],
    evidence: dict[str, str],
) -> dict[str, Any]:
    """Time the cores by simulation. `mapped` gives the area and delay for a core's name."""

    def timing(core: Core) -> dict[str, Any]:
        bench = build(project, read_field_map(project, core.name), core.hardware.simulator)
        return core.timing(bench, vectors_folder(project, core.name))

    def figures(core: Core) -> dict[str, Any]:
        return {
            "part": core.hardware.part,
            "top": top_module(project, core.name),
            "sources": [f"{project.name}/{source}" for source in sources(project, core.name)],
            **(core.simulated(project) or timing(core)),
            **mapped(core.name),
            **verified["cores"][core.name],
            "evidence": evidence,
        }

    cores = parallel_map(figures, cores_of(model).values(), "synthesising")
    clock = {"clock_ns": model.design.hardware.clock_ns}
    return joined(cores) | clock | core_kind(model.design).top_level(cores, project)


def joined(cores: Sequence[dict[str, Any]]) -> dict[str, Any]:
    """Return the figures of a whole design from those of its cores, which were all measured alike.

    Their areas add up, and the worst of their times holds. Null in one core is null in all.
    """
    first = cores[0]
    figures = {
        "part": first["part"],
        "top": first["top"] if len(cores) == 1 else None,
        "sources": list(dict.fromkeys(name for core in cores for name in core["sources"])),
        **{key: first[key] for key in first if key.startswith(("timed_", "kernel", "dsp_allowed"))},
    }
    for key in (*WORST, *SUMMED):
        values = [core[key] for core in cores]
        figures[key] = None if None in values else sum(values) if key in SUMMED else max(values)
    return figures | {"evidence": first["evidence"], "cores": list(cores)}
