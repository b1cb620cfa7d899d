"""Writes the Verilog of a model's cores."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from amaranth.hdl import Instance, Module
from amaranth.lib import wiring

from trackfpga.core.templating import render
from trackfpga.hardware.rtl.project import write_cores
from trackfpga.hardware.rtl.verilog import ports_of, to_verilog
from trackfpga.methods.interaction.rtl.design import EdgeScorer
from trackfpga.methods.interaction.rtl.layout import Layout

if TYPE_CHECKING:
    from trackfpga.methods.interaction.core import GraphCore

TOP = "trackfpga_top"


class AllSegments(wiring.Component):
    """One core for each segment, side by side. They share only the clock and the reset."""

    def __init__(self, cores: Sequence[EdgeScorer]) -> None:
        self.cores = cores
        members = ((core, *item) for core in cores for item in core.signature.members.items())
        super().__init__({self._outside(core, port): member for core, port, member in members})

    @staticmethod
    def _outside(core: EdgeScorer, port: str) -> str:
        return port if port in ("aclk", "aresetn") else f"{core.field_map.core}_{port}"

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        for core in self.cores:
            name = core.field_map.core
            ports = (
                (way, port, getattr(self, self._outside(core, port)))
                for port, (way, _) in ports_of(core).items()
            )
            m.submodules[name] = Instance(f"{name}_core", *ports)
        return m


def write(cores: Sequence[GraphCore], folder: Path) -> None:
    layouts = [Layout(core) for core in cores]
    designs = [EdgeScorer(layout) for layout in layouts]
    files = {
        f"src/{TOP}.v": to_verilog(AllSegments(designs), TOP, TOP)[0],
        "README.md": render(Path(__file__).with_name("README.md.j2"), cores=layouts),
    }
    write_cores(folder, designs, cores[0].hardware, files)
