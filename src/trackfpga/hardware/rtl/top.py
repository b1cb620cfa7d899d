"""The module around several cores."""

from collections.abc import Mapping
from typing import Any

from amaranth.hdl import Instance, Module
from amaranth.lib import wiring

from trackfpga.hardware.rtl.verilog import ports_of


class AllCores(wiring.Component):
    """One core for each segment, side by side. They share only the clock and the reset."""

    def __init__(self, cores: Mapping[str, wiring.Component]) -> None:
        self.cores = cores
        members = ((name, *item) for name, core in cores.items() for item in core.signature.members.items())
        super().__init__({_outside(name, port): member for name, port, member in members})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        for name, core in self.cores.items():
            ports = (
                (way, port, getattr(self, _outside(name, port))) for port, (way, _) in ports_of(core).items()
            )
            m.submodules[name] = Instance(f"{name}_core", *ports)
        return m


def _outside(core: str, port: str) -> str:
    return port if port in ("aclk", "aresetn") else f"{core}_{port}"
