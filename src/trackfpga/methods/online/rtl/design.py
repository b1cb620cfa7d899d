"""The ports around the tracker's graph. `running` is its model."""

from typing import Any

from amaranth.hdl import Cat, ClockDomain, Instance, Module, Mux, Signal, signed, unsigned
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from trackfpga.hardware.rtl import blocks
from trackfpga.hardware.rtl.axi_lite import PREFIX, add_counter, add_slave, axi_ports
from trackfpga.methods.online.layout import TICK_BITS, TIME_BITS
from trackfpga.methods.online.registers import REGISTERS
from trackfpga.methods.online.rtl.words import HITS, TRACKS
from trackfpga.methods.online.running import FIFO_BITS, LOSSES
from trackfpga.methods.online.stages.chip import BUS_DATA_BITS
from trackfpga.methods.online.stages.tracker import Tracker
from trackfpga.methods.online.traffic import FLUSH_CYCLES


class OnlineTracker(wiring.Component):
    """The hits of PANDA's forward tracker in, as they come, and fitted tracks out. See README.md."""

    _MustUse__silence = True  # the README asks only for its ports

    def __init__(self, tracker: Tracker) -> None:
        self.tracker = tracker
        ports = {"aclk": In(1), "aresetn": In(1), "beam_time": In(TIME_BITS - TICK_BITS)}
        ports |= {"s_hits_tdata": In(HITS.payload["tdata"]), "s_hits_tvalid": In(1)}
        ports |= {"m_tracks_tdata": Out(TRACKS.payload["tdata"]), "m_tracks_tuser": Out(TRACKS.user_bits)}
        ports |= {"m_tracks_tvalid": Out(1), "m_tracks_tready": In(1)}
        super().__init__(
            ports | {PREFIX + name: own for name, own in axi_ports(REGISTERS.address_bits).items()}
        )

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.domains.sync = sync = ClockDomain()
        m.d.comb += [sync.clk.eq(self.aclk), sync.rst.eq(~self.aresetn)]
        clear = self._flush(m)
        graph = self.tracker.graph
        outputs = {
            name: Signal((signed if wire.signed else unsigned)(wire.width), name=f"tracker_{name}")
            for name, wire in graph.outputs.items()
        }

        offered = outputs["valid"] & ~clear
        lost = Signal(len(LOSSES))
        fields = [outputs[name] for name in self.tracker.fields]
        write = Signal()
        word = Cat(lost, *fields)
        fifo = blocks.Fifo(len(word), FIFO_BITS)
        blocks.add(m, "tracks", fifo, reserve=write, write=write, written=word, ready=self.m_tracks_tready)
        heads = [Signal.like(field, name_suffix="_out") for field in fields]
        m.d.comb += [write.eq(offered & fifo.room), self.m_tracks_tvalid.eq(fifo.valid)]
        m.d.comb += Cat(self.m_tracks_tuser, *heads).eq(fifo.head)
        m.d.comb += [
            own.eq(head) for own, head in zip(TRACKS.split(self.m_tracks_tdata)[0], heads, strict=True)
        ]

        flags = {name: [outputs[flag] for flag in own] for name, own in self.tracker.counted.items()}
        flags |= {"tracks": [write], "dropped_tracks": [offered & ~fifo.room]}
        counters = {name: add_counter(m, f"{name}_counter", own, clear) for name, own in flags.items()}
        losses = Cat(counters[name][1].any() for name in LOSSES)
        m.d.sync += lost.eq(Mux(clear, 0, losses | Mux(write, 0, lost)))
        bus = add_slave(m, self, REGISTERS, {name: counter for name, (counter, _) in counters.items()})

        inputs = {"clk": self.aclk, "clear": clear, "bus_valid": bus.write & self.aresetn}
        inputs |= {"bus_address": bus.address, "bus_data": bus.written[:BUS_DATA_BITS]}
        for layer, (time, tube, valid) in enumerate(HITS.split(self.s_hits_tdata), start=1):
            record = {"valid": valid & self.s_hits_tvalid, "tube": tube, "time": time, "now": self.beam_time}
            inputs |= {f"layer{layer}_{name}": value for name, value in record.items()}
        m.submodules.tracker = Instance(
            graph.name, *(("i", *own) for own in inputs.items()), *(("o", *own) for own in outputs.items())
        )
        return m

    def _flush(self, m: Module) -> Signal:
        """Return a flag that lasts after a reset until every row that was under way has gone."""
        left = Signal(range(FLUSH_CYCLES), init=FLUSH_CYCLES - 1, name="flush_left")
        clear = Signal(init=1)
        with m.If(clear):
            m.d.sync += [left.eq(left - 1), clear.eq(left.any())]
        return clear
