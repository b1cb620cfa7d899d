"""What every core gets around its pipeline: an event's id, an overflow flag, words for a DMA, registers."""

import inspect
from typing import Any

from amaranth.hdl import C, Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from trackfpga.config import Interface
from trackfpga.hardware.registers import Register, RegisterMap
from trackfpga.hardware.rtl import axi_lite, blocks, loadable
from trackfpga.hardware.rtl.pipeline import Pipeline
from trackfpga.hardware.rtl.streams import Stream
from trackfpga.hardware.rtl.verilog import Block, at_power_up

COUNTERS = {
    "events_in": "events that have come in whole",
    "events_out": "events that have been answered",
    "overflows": "those of them with the overflow flag",
    "input_waits": "cycles in which an input word waited",
    "output_waits": "cycles in which an output word waited",
}


class Tags(Block):
    """A ring with a `tag` for each packet in the core, from its first word in to its last word out.

    Its top bit says that the packet had a `wrong` word, or more than `words` if that is not 0. The tag is
    final at the last word that the core takes, as the answer may be out before any surplus has come in.
    """

    def __init__(self, id_bits: int, words: int, depth_bits: int) -> None:
        stream = {"room": Out(1), "take": In(1), "last": In(1), "id": In(id_bits)}
        flags = {"wrong": In(1), "wrong_if_full": In(1)}
        super().__init__(stream | flags | {"answered": In(1), "tag": Out(id_bits + 1)})
        self.words = words
        self.depth_bits = depth_bits

    def build(self, m: Module) -> None:
        written_to = Signal(self.depth_bits + 1)
        read_to = Signal.like(written_to)
        count = Signal(range(self.words + 1))
        under_way = Signal()
        surplus = Signal()
        was_wrong = Signal()
        crowded = Signal()
        full = count == self.words - 1 if self.words else C(0)
        counts = blocks.wire(m, "counts", self.take & ~surplus)
        closes = blocks.wire(m, "closes", self.last | full)
        wrong = blocks.wire(m, "is_wrong", was_wrong | self.wrong | full & (self.wrong_if_full | ~self.last))
        with m.If(self.take):
            m.d.sync += [under_way.eq(~self.last), surplus.eq(~self.last & (surplus | closes))]
        with m.If(counts):
            m.d.sync += [count.eq(Mux(closes, 0, count + 1)), was_wrong.eq(wrong & ~closes)]
            m.d.sync += written_to.eq(written_to + closes)
        with m.If(self.answered):
            m.d.sync += read_to.eq(read_to + 1)
        # It is a cycle late, and so leaves two places spare.
        m.d.sync += crowded.eq(
            (written_to - read_to)[1 : self.depth_bits + 1] == (1 << self.depth_bits - 1) - 1
        )
        m.d.comb += self.room.eq(~crowded)
        tag = [blocks.look_up(m, "flags", read_to[:-1], wrong, counts, written_to)]
        if len(self.id):
            tag.insert(0, blocks.look_up(m, "ids", read_to[:-1], self.id, self.take & ~under_way, written_to))
        m.d.comb += self.tag.eq(Cat(tag))


class Shell(wiring.Component):
    """A pipeline with the ports that `interface` asks for. Both are one module. It adds no cycle."""

    _MustUse__silence = True

    def __init__(self, core: Pipeline, interface: Interface) -> None:
        self.core = core
        self.field_map = core.field_map.outside(interface)
        self.tables = loadable.tables(core.settings) if interface.weights else {}
        self.registers = self._register_map() if interface.registers else None
        ports = {name: (In if given else Out)(bits) for name, (given, bits) in self.field_map.ports.items()}
        if self.registers:
            bus = axi_lite.axi_ports(self.registers.address_bits)
            ports |= {axi_lite.PREFIX + name: port for name, port in bus.items()}
        super().__init__(ports)
        self.__doc__ = inspect.getdoc(core)

    @property
    def values(self) -> dict[str, Any]:
        """What this model has in the registers that can be written."""
        constants = self.field_map.constants
        values: dict[str, Any] = {} if self.core.cut is None else {"threshold": constants["logit_cut"]}
        if self.tables:
            values["model_id"] = constants.get("model_id", 0)
        return values | {register.name: words for register, words in self.tables.items()}

    @property
    def expects(self) -> dict[str, int]:
        """What a core must read for `values` to suit it."""
        return {"layout_id": loadable.layout_id(self.core.settings)} if self.tables else {}

    def _register_map(self) -> RegisterMap:
        kind: Any = "setting" if self.tables else "constant"
        registers = [Register("model_id", 32, "a checksum of the fixed-point model", kind=kind)]
        if self.core.cut is not None:
            registers.append(
                Register("threshold", len(self.core.cut), "least logit that passes", signed=True)
            )
        registers += [Register(name, 32, meaning, kind="counter") for name, meaning in COUNTERS.items()]
        if self.tables:
            meaning = "a checksum of the layers and their formats"
            registers += [Register("layout_id", 32, meaning, kind="constant"), *self.tables]
        return RegisterMap(self.field_map.core, tuple(registers))

    def elaborate(self, platform: Any) -> Module:
        m = self.core.elaborate(platform)
        for name in self.core.field_map.ports:
            getattr(self.core, name).name = f"inner_{name}"
        m.d.comb += [self.core.aclk.eq(self.aclk), self.core.aresetn.eq(self.aresetn)]
        *inputs, output = self.field_map.streams
        given = self.core.axi(output.inside)
        parts = self._parts(output)
        answered = blocks.wire(m, "answered", given.tvalid & given.tready & given.tlast)
        tags = [self._take(m, stream, answered) for stream in inputs]
        flags = [tag[-1] for tag in tags] + ([given.tuser] if output.user == "overflow" else [])
        values = {
            "records": given.tdata,
            "last": given.tlast,
            "user": getattr(given, "tuser", None),
            "keep": output.keep and (given.keep if output.dma else given.tkeep),
            "id": tags[0][:-1],
            "overflow": given.tlast & Cat(flags).any(),
            "zeros": 0,
        }
        m.d.comb += [bits.eq(values[part]) for part, bits in parts.items()]
        m.d.comb += [
            self._port(output, "tvalid").eq(given.tvalid),
            given.tready.eq(self._port(output, "tready")),
        ]
        if self.registers:
            self._add_registers(m, self.registers, answered, parts["overflow"])
        elif self.core.cut is not None:
            m.d.comb += self.core.cut.eq(self.values["threshold"])
        return m

    def _port(self, stream: Stream, name: str) -> Signal:
        return getattr(self, f"{stream.name}_{name}")

    def _parts(self, stream: Stream) -> dict[str, Value]:
        word = Cat(self._port(stream, name) for name in stream.payload)
        return {part: word[span] for part, span in stream.spans.items()}

    def _take(self, m: Module, stream: Stream, answered: Value) -> Signal:
        """Pass an input on to the pipeline, and return the tag of the oldest packet."""
        inner = self.core.axi(stream.inside)
        parts = self._parts(stream)
        m.d.comb += [inner.tdata.eq(parts["records"]), inner.tlast.eq(parts["last"])]
        if stream.user_bits:
            m.d.comb += inner.tuser.eq(parts["user"])
        if stream.keep:
            copies = len(inner.tkeep) // len(parts["keep"])
            m.d.comb += inner.tkeep.eq(Cat(bit.replicate(copies) for bit in parts["keep"]))
        kept = list(inner.keep) if stream.keep else [C(lane == 0) for lane in range(stream.lanes)]
        too_large = [
            keep
            & (
                value[field.value_bits :]
                != value[field.value_bits - 1].replicate(field.bits - field.value_bits)
            )
            for keep, record in zip(kept, inner.records, strict=True)
            for field, value in zip(stream.fields, record, strict=True)
            if field.value_bits
        ]
        words, spare_lanes = (
            -(-(stream.capacity or 0) // stream.lanes),
            -(stream.capacity or 0) % stream.lanes,
        )
        tags = blocks.add(
            m,
            f"{stream.name}_tags",
            Tags(stream.id_bits, words, blocks.address_bits(self.core.packets_in_flight + 3)),
            take=inner.tvalid & inner.tready,
            last=inner.tlast,
            id=parts.get("id", 0),
            wrong=Cat(too_large).any(),
            wrong_if_full=kept[-spare_lanes] if spare_lanes else 0,
            answered=answered,
        )
        m.d.comb += inner.tvalid.eq(self._port(stream, "tvalid") & tags.room)
        m.d.comb += self._port(stream, "tready").eq(inner.tready & tags.room)
        return tags.tag

    def _add_registers(self, m: Module, registers: RegisterMap, answered: Value, overflow: Value) -> None:
        *inputs, output = self.field_map.streams

        def waits(stream: Stream) -> Value:
            return self._port(stream, "tvalid") & ~self._port(stream, "tready")

        flags = {
            "events_in": Cat(self._port(inputs[-1], name) for name in ("tvalid", "tready", "tlast")).all(),
            "events_out": answered,
            "overflows": answered & overflow,
            "input_waits": Cat(map(waits, inputs)).any(),
            "output_waits": waits(output),
        }
        # A flag takes two cycles to its counter, so those from before a reset are still on their way.
        clearing = Signal(2, init=0b11)
        m.d.sync += clearing.eq(clearing >> 1)
        readable: dict[str, Any] = {
            name: axi_lite.add_counter(m, name, [flag], clearing[0])[0] for name, flag in flags.items()
        }
        readable["model_id"] = self.field_map.constants.get("model_id", 0)
        if self.core.cut is not None:
            readable["threshold"] = at_power_up("threshold", self.core.cut.shape(), self.values["threshold"])
            m.d.comb += self.core.cut.eq(readable["threshold"])
        if self.tables:
            readable |= self.expects | {"model_id": at_power_up("model_id", 32, self.values["model_id"])}
        self._hold_weights(m, registers, axi_lite.add_slave(m, self, registers, readable))

    def _hold_weights(self, m: Module, registers: RegisterMap, slave: axi_lite.AxiLite) -> None:
        places = {register.name: enumerate(words) for register, words in self.tables.items()}
        for lane, port in self.core.settings.items():
            held = []
            for own in lane.settings:
                place, word = next(places[own.register])
                held.append(at_power_up(f"{own.register}{place}", signed(own.number.bits), word))
                with m.If(slave.write & (slave.address == registers.addresses[own.register] + place)):
                    m.d.sync += held[-1].eq(slave.written)
            m.d.comb += port.eq(Cat(held))
