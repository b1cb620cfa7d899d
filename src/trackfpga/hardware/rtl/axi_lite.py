"""The AXI4-Lite slave of a register map."""

from collections.abc import Mapping, Sequence
from typing import Any

from amaranth.hdl import Cat, Module, Signal, Value
from amaranth.lib.wiring import In, Out

from trackfpga.hardware.registers import RegisterMap
from trackfpga.hardware.rtl import blocks
from trackfpga.hardware.rtl.verilog import Block

PREFIX = "s_axi_"


def axi_ports(address_bits: int) -> dict[str, Any]:
    """Return a slave's ports. `address_bits` counts words, and the ports bytes."""
    inputs = {"awaddr": address_bits + 2, "awvalid": 1, "wdata": 32, "wstrb": 4, "wvalid": 1, "bready": 1}
    inputs |= {"araddr": address_bits + 2, "arvalid": 1, "rready": 1}
    outputs = {"awready": 1, "wready": 1, "bresp": 2, "bvalid": 1}
    outputs |= {"arready": 1, "rdata": 32, "rresp": 2, "rvalid": 1}
    return {name: In(bits) for name, bits in inputs.items()} | {
        name: Out(bits) for name, bits in outputs.items()
    }


class AxiLite(Block):
    """Takes a write every other cycle, and passes it on as `write`, `address` and `written`.

    A write of less than a whole word is refused with SLVERR. A read returns `found`, the word at `wanted`.
    """

    def __init__(self, address_bits: int) -> None:
        inner = {"write": Out(1), "address": Out(address_bits), "written": Out(32)}
        super().__init__(axi_ports(address_bits) | inner | {"wanted": Out(address_bits), "found": In(32)})

    def build(self, m: Module) -> None:
        whole = self.wstrb.all()
        m.d.comb += [self.wready.eq(self.awready), self.rresp.eq(0)]
        m.d.sync += [
            self.awready.eq(self.awvalid & self.wvalid & ~self.awready & (self.bready | ~self.bvalid)),
            self.bvalid.eq(self.awready | self.bvalid & ~self.bready),
            self.write.eq(self.awready & whole),
            self.address.eq(self.awaddr[2:]),
            self.written.eq(self.wdata),
            self.arready.eq(self.arvalid & ~self.arready & ~self.rvalid),
            self.rvalid.eq(self.arready | self.rvalid & ~self.rready),
            self.wanted.eq(self.araddr[2:]),
        ]
        with m.If(self.awready):
            m.d.sync += self.bresp.eq(Cat(0, ~whole))
        with m.If(self.arready):
            m.d.sync += self.rdata.eq(self.found)


def add_slave(m: Module, core: Any, registers: RegisterMap, values: Mapping[str, Value]) -> AxiLite:
    """Join a slave to the ports `s_axi_*` of `core`. A setting that is not among `values` gets a copy."""
    ports = axi_ports(registers.address_bits)
    inputs = {name: getattr(core, PREFIX + name) for name, port in ports.items() if port.flow == In}
    slave = blocks.add(m, "bus", AxiLite(registers.address_bits), **inputs)
    m.d.comb += [
        getattr(core, PREFIX + name).eq(getattr(slave, name)) for name in ports if name not in inputs
    ]
    readable = dict(values)
    for register in (own for own in registers.registers if own.access == "rw"):
        shape = range(register.low, register.high + 1)
        held = readable.setdefault(register.name, Signal(shape, name=register.name, reset_less=True))
        with m.If(slave.write & (slave.address == registers.addresses[register.name])):
            m.d.sync += held.eq(slave.written)
    with m.Switch(slave.wanted):
        for name, value in readable.items():
            with m.Case(registers.addresses[name]):
                m.d.comb += slave.found.eq(value)
    return slave


def add_counter(m: Module, name: str, flags: Sequence[Value], clear: Value) -> tuple[Signal, Signal]:
    """Return a counter that wraps at 32 bits, and what it adds in this cycle: the flags of two cycles ago."""
    groups = [
        blocks.register(m, f"{name}_group{n}", _summed(flags[n : n + 6])) for n in range(0, len(flags), 6)
    ]
    amount = blocks.register(m, f"{name}_amount", _summed(groups))
    counter = Signal(32, name=name)
    m.d.sync += counter.eq(counter + amount)
    with m.If(clear):
        m.d.sync += counter.eq(0)
    return counter, amount


def _summed(values: Sequence[Value]) -> Value:
    half = len(values) // 2
    return _summed(values[:half]) + _summed(values[half:]) if half else values[0]
