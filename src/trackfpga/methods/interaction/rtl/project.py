"""Writes the Verilog of a model's cores."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from trackfpga.core.templating import render
from trackfpga.hardware.rtl.project import write_cores
from trackfpga.methods.interaction.freezing import frozen_yaml
from trackfpga.methods.interaction.inputs import layers_of, units_of
from trackfpga.methods.interaction.rtl.design import EdgeScorer
from trackfpga.methods.interaction.rtl.layout import Layout

if TYPE_CHECKING:
    from trackfpga.methods.interaction.core import GraphCore


def write(cores: Sequence[GraphCore], folder: Path) -> None:
    layouts = [Layout(core) for core in cores]
    design = cores[0].model.design
    layers = layers_of(design)
    units = units_of(design)
    files = {
        "README.md": render(
            Path(__file__).with_name("README.md.j2"), cores=layouts, design=design, layers=layers, units=units
        ),
        "frozen.yaml": frozen_yaml(cores[0].model),
    }
    write_cores(folder, [EdgeScorer(layout) for layout in layouts], cores[0].hardware, files, with_top=True)
