"""What takes a module into a larger design: its VHDL component, lint waivers, and Vivado's scripts."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from trackfpga.config import Hardware
from trackfpga.core.templating import render

HERE = Path(__file__).parent
Ports = Mapping[str, tuple[bool, int]]
"""Whether each is an input, and its bits."""


def module_files(
    name: str, top: str, ports: Ports, sources: Sequence[str], hardware: Hardware
) -> dict[str, str]:
    """Return the text of these files for the module `top`, by their paths, which have `name` in them."""
    ends = ("_tvalid", "_awvalid")
    buses = [port.removesuffix(end) for port in ports for end in ends if port.endswith(end)]
    values = {
        "name": name,
        "top": top,
        "ports": ports,
        "buses": buses,
        "sources": sources,
        "hardware": hardware,
    }
    return {
        script(name).as_posix(): render(HERE / "vivado.tcl.j2", **values),
        f"vivado/{name}_ip.tcl": render(HERE / "ip.tcl.j2", **values),
        "vivado/clock.xdc": f"create_clock -name aclk -period {hardware.clock_ns} [get_ports aclk]\n",
        f"vhdl/{top}_pkg.vhd": render(HERE / "component.vhd.j2", **values),
        "lint.vlt": (HERE / "lint.vlt").read_text(encoding="utf-8"),
    }


def script(name: str) -> Path:
    """Return the Tcl that builds a module with Vivado, relative to the project."""
    return Path("vivado", f"{name}.tcl")
