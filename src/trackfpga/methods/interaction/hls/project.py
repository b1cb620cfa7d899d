"""Writes a project for each core, in the style that the config asks for."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from trackfpga.core.templating import render
from trackfpga.hardware import hls
from trackfpga.hardware.hls.interface import describe_id_ports
from trackfpga.hardware.hls.project import write_bundle
from trackfpga.methods.interaction.freezing import frozen_yaml
from trackfpga.methods.interaction.hls import padded
from trackfpga.methods.interaction.hls.streaming import project as streaming
from trackfpga.methods.interaction.inputs import layers_of, units_of

if TYPE_CHECKING:
    from trackfpga.methods.interaction.core import GraphCore

HERE = Path(__file__).parent


def style_of(core: GraphCore) -> ModuleType:
    """Both have `write`, `field_map`, `unmet_keys`, `interval_cycles` and `require_size`."""
    return streaming if core.hardware.hls.directives.style == "stream" else padded


def write(cores: Sequence[GraphCore], folder: Path) -> None:
    style = style_of(cores[0])
    for core in cores:
        style.write(core, folder)
    values = {"cores": cores, "style": style, "streams": style is streaming, "top_name": hls.top_name}
    values |= {"units": units_of(cores[0].model.design), "layers": layers_of(cores[0].model.design)}
    values["id_ports"] = describe_id_ports(cores[0].hardware.interface)
    texts = {
        name: render(HERE / "README.md.j2", part=name, **values) for name in ("summary", "predict", "details")
    }
    write_bundle(folder, cores, list(map(style.field_map, cores)), **texts)
    directives = cores[0].hardware.hls.model_dump(mode="json", exclude_defaults=True)
    (folder / "frozen.yaml").write_text(frozen_yaml(cores[0].model, hls=directives), encoding="utf-8")
