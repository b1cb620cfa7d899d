"""From Amaranth components to Verilog, with a named module for each distinct block."""

import inspect
import re
import tempfile
from pathlib import Path
from typing import Any, Self

from amaranth.back import rtlil
from amaranth.hdl import ClockDomain, ClockSignal, Fragment, Instance, Module, ResetSignal, Signal, Value
from amaranth.lib import wiring

from trackfpga.core.tools import run_yosys

# Registers get no value at power-up, as Amaranth's default of 0 would hide a missing reset from a four-state
# simulation. `opt_dff` brings back the `if` of each enable and reset.
TIDY = (
    "proc -noopt -norom; delete *_ram_*/t:$meminit_v2; memory_collect; techmap -max_iter 1 -map widths.v; "
    "opt_clean; opt_dff; opt_clean -purge; attrmap -modattr -remove top -remove generator; "
    "attrmap -remove src -remove power_up -remove module_not_derived -remove force_downto"
)
ZERO_AT_POWER_UP = re.compile(r"attribute \\init \d+'0+\n(?! *attribute \\power_up)")
ONE_HOT_CASE = re.compile(r" +\(\* parallel_case \*\)\n.*?endcase\n", re.DOTALL)
WAIVED = (
    "    // Only one bit of `s` is ever set.\n"
    "    /* verilator lint_off CASEOVERLAP */\n\\g<0>    /* verilator lint_on CASEOVERLAP */\n"
)
MODULE = re.compile(r"^module (\S+?) ?\(.*?^endmodule\n", re.MULTILINE | re.DOTALL)


class Block(wiring.Component):
    """A component that is made from integers alone, and so is known by its class and those.

    Amaranth writes a module for every instance; for a `Library`, equal blocks share one, with their ports and
    the `sync` domain. `EnableInserter` cannot reach into that, so give it `Fragment.get(block, None)`.
    """

    arguments: dict[str, int]
    luts: float = 0
    """An estimate, for the cost model."""
    _MustUse__silence = True  # the cost model builds designs that it never elaborates

    def __new__(cls, *given: int, **named: int) -> Self:
        block = super().__new__(cls)
        bound = inspect.signature(cls.__init__).bind(block, *given, **named)
        bound.apply_defaults()
        block.arguments = {name: int(value) for name, value in list(bound.arguments.items())[1:]}
        return block

    def build(self, m: Module) -> None:
        """Add its logic to `m`."""
        raise NotImplementedError

    def elaborate(self, platform: Any) -> Module | Instance:
        if isinstance(platform, Library):
            return platform.instance(self)
        self.build(m := Module())
        return m


class Library:
    """The platform that a core is elaborated for. It collects the modules of the core's blocks."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.modules: dict[str, str] = {}
        self.comments: dict[str, str] = {}

    def instance(self, block: Block) -> Instance:
        kind = re.sub("(?<=.)(?=[A-Z])", "_", type(block).__name__).lower()
        name = "_".join([self.prefix, kind, *map(str, block.arguments.values())]).replace("-", "minus")
        ports = ports_of(block)
        if name not in self.modules:
            m = Module()
            m.domains.sync = sync = ClockDomain()
            block.build(m)
            clocks = {"clk": ("i", sync.clk), "rst": ("i", sync.rst)}
            self.modules[name] = _rtlil(Fragment.get(m, self), name, clocks | ports)
            arguments = ", ".join(f"{key}={value}" for key, value in block.arguments.items())
            self.comments[name] = f"{type(block).__name__}({arguments})\n{inspect.getdoc(block)}"
        connections = [(way, port, value) for port, (way, value) in ports.items()]
        return Instance(name, ("i", "clk", ClockSignal()), ("i", "rst", ResetSignal()), *connections)


def at_power_up(name: str, shape: Any, value: int) -> Signal:
    """Return a register that has `value` when the chip is configured, and that no reset changes."""
    return Signal(shape, name=name, init=value, reset_less=True, attrs={"power_up": 1})


def ports_of(component: wiring.Component) -> dict[str, tuple[str, Value]]:
    """Return each port's direction, `i` or `o`, and its signal."""
    return {
        "_".join(map(str, path)): ("i" if member.flow == wiring.In else "o", Value.cast(value))
        for path, member, value in component.signature.flatten(component)
        if len(Value.cast(value))  # Verilog has no empty port
    }


def port_widths(component: wiring.Component) -> dict[str, tuple[bool, int]]:
    """Return whether each port is an input, and its bits."""
    return {port: (way == "i", len(value)) for port, (way, value) in ports_of(component).items()}


def _rtlil(fragment: Fragment, name: str, ports: dict[str, tuple[str, Any]]) -> str:
    """Inside its module a signal has its port's name, whatever the parent calls it."""
    outside = [(signal, signal.name) for _, signal in ports.values()]
    for port, (_, signal) in ports.items():
        signal.name = port
    text, _ = rtlil.convert_fragment(fragment, [signal for signal, _ in outside], name, emit_src=False)
    for signal, own in outside:
        signal.name = own
    return ZERO_AT_POWER_UP.sub("", text)


def to_verilog(top: wiring.Component, name: str, prefix: str) -> tuple[str, str]:
    """Return the module `name` of `top`, which has its clocks among its ports, and those of its blocks."""
    library = Library(prefix)
    design = _rtlil(Fragment.get(top, library), name, ports_of(top))
    with tempfile.TemporaryDirectory(prefix="trackfpga-") as folder:
        work = Path(folder)
        (work / "design.il").write_text("\n".join([*library.modules.values(), design]))
        (work / "widths.v").write_bytes(Path(__file__).with_name("widths.v").read_bytes())
        run_yosys(f"read_rtlil design.il; {TIDY}; write_verilog design.v", work)
        written = ONE_HOT_CASE.sub(WAIVED, (work / "design.v").read_text())
    modules = {found[1]: found[0] for found in MODULE.finditer(written)}
    others = [*library.modules, *(key for key in modules if key not in (name, *library.modules))]
    blocks = (_commented(modules[key], library.comments.get(key, "")) for key in others)
    # Amaranth sorts the ports by direction.
    header = ",\n".join(f"  {port}" for port in ports_of(top))
    own = f"module {name}(\n{header}\n);\n" + modules[name].partition(");\n")[2]
    return _commented(own, inspect.getdoc(top) or ""), "\n".join(blocks)


def _commented(module: str, comment: str) -> str:
    """Also drop the second declaration that Yosys gives each port."""
    lines = "".join(f"// {line}".rstrip() + "\n" for line in comment.splitlines())
    return lines + re.sub(r"(  (?:in|out)put (.*;\n))  wire \2", r"\1", module)
