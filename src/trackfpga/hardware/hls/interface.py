"""What `hardware.interface` does to a core that hls4ml writes, and the warning for what it cannot do."""

import logging
import re
from pathlib import Path
from typing import Any

from trackfpga.config import Interface
from trackfpga.core.errors import InputError
from trackfpga.core.templating import render
from trackfpga.hardware.core import Core

log = logging.getLogger(__name__)

HERE = Path(__file__).parent
CONSTANT_WEIGHTS = "is ignored by `hls`, whose weights are constants. Use the back end rtl."


def warn_of_unmet_keys(core: Core) -> None:
    """A key at its default, or turned off, asks for nothing."""
    asked = core.hardware.interface.model_dump(exclude_defaults=True)
    for key, cause_and_remedy in core.unmet_hls_keys().items():
        if asked.get(key):
            log.warning(f"`hardware.interface.{key}` {cause_and_remedy}")


def unmet_by_arrays(interface: Interface, remedy: str) -> dict[str, str]:
    """Return `Core.unmet_hls_keys` for a core whose ports are arrays. `remedy` leads to one with streams."""
    unmet = {
        "dma": f"is ignored by this `hls` core, whose ports are arrays. {remedy}.",
        "registers": f"gives this `hls` core ports for its ids, but no threshold or counters. {remedy}.",
        "weights": CONSTANT_WEIGHTS,
    }
    if not interface.registers:
        unmet["id_bits"] = (
            "is ignored, as this `hls` core has no id. Set `hardware.interface.registers=true`."
        )
    return unmet


def describe_id_ports(interface: Interface) -> str:
    """Return their part of a README."""
    return render(HERE / "id_ports.md.j2", interface=interface)


def add_id_ports(graph: Any, project: Path, core: Core) -> None:
    """Add an event's id and the model's to the top function of a written `ModelGraph`.

    They are no tensors of the graph, so that hls4ml's `predict` takes and gives the same arrays as ever.
    """
    top = graph.config.get_project_name()
    values = {
        "top": top,
        "id_bits": max(core.hardware.interface.id_bits, 1),
        "model_id": f"0x{core.field_map.constants['model_id']:08x}",
        "dataflow": graph.config.pipeline_style == "dataflow",
        "depth": 2 * len(graph.get_layers()),  # an array between two layers holds two graphs
    }
    end_of_arguments = rf"void {top}\([^)]*?(?=\s*\))"
    for name, after, part in [
        (f"firmware/{top}.h", r'#include "defines.h"\n', "types"),
        (f"firmware/{top}.h", end_of_arguments, "arguments"),
        (f"firmware/{top}.cpp", r'#include "parameters.h"\n', "processes"),
        (f"firmware/{top}.cpp", end_of_arguments, "arguments"),
        (f"firmware/{top}.cpp", r"insert IO\n", "pragmas"),
        (f"firmware/{top}.cpp", r"insert layers\n", "calls"),
        (f"{top}_bridge.cpp", r"#include <map>\n", "unread"),
        (f"{top}_bridge.cpp", rf"(?m)^ +{top}\(.*(?=\);)", "unread_arguments"),
    ]:
        _insert(project / name, after, render(HERE / "id_ports.j2", part=part, **values))
    (project / "ids.h").write_text(render(HERE / "ids.h.j2", **values))


def _insert(path: Path, after: str, addition: str) -> None:
    text, places = re.subn(after, lambda found: found[0] + addition, path.read_text())
    if not places:
        raise InputError(
            f"This release of hls4ml lays out {path.name} in a way that leaves no place for the ids. "
            "Install hls4ml 1.3, or leave `hardware.interface.registers` off."
        )
    path.write_text(text)
