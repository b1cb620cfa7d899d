"""The body of a core, which never stalls. Its signals know their cycle, so delays write themselves."""

from collections import Counter
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from amaranth.hdl import Cat, ClockDomain, ClockSignal, Instance, Module, Mux, Signal, Value, signed
from amaranth.lib import wiring

from trackfpga.hardware.rtl import blocks
from trackfpga.hardware.rtl.blocks import Delay, Fifo, chunks
from trackfpga.hardware.rtl.circuit import Lane
from trackfpga.hardware.rtl.streams import FieldMap, Stream
from trackfpga.hardware.rtl.verilog import Block

FIFO_CYCLES = Fifo.CYCLES


@dataclass(frozen=True, eq=False)
class Timed:
    """A signal that belongs to a word `cycle` cycles after the word has started down the pipeline."""

    signal: Signal
    cycle: int


class Pipeline(wiring.Component):
    """A core with the clock `aclk`, the synchronous reset `aresetn`, and the ports of a field map.

    A subclass adds its logic to `m` as it is made, so its cycles are known without elaborating it.
    """

    _MustUse__silence = True  # the cost model builds designs that it never elaborates

    packets_in_flight = 1
    """The most that it must hold at once to keep its rate. The `Shell` keeps a tag for each."""
    cut: Signal | None = None

    def __init__(self, field_map: FieldMap) -> None:
        ports = field_map.ports.items()
        super().__init__({name: (wiring.In if given else wiring.Out)(bits) for name, (given, bits) in ports})
        self.field_map = field_map
        self.m = Module()
        self.m._MustUse__silence = True
        self.m.domains.sync = sync = ClockDomain()
        self.m.d.comb += [sync.clk.eq(self.aclk), sync.rst.eq(~self.aresetn)]
        self.lanes: Counter[Lane] = Counter()
        self.settings: dict[Lane, Signal] = {}
        """The weights of each lane that loads them. The `Shell` drives these."""
        self.luts: float = 0
        """An estimate, for all but the lanes."""
        self._taps: dict[Timed, list[Timed]] = {}

    def elaborate(self, platform: Any) -> Module:
        return self.m

    def axi(self, stream: Stream) -> SimpleNamespace:
        """Return a stream's ports, such as `tvalid`, and `records`: the fields of `tdata` by lane."""
        names = (*stream.payload, "tvalid", "tready")
        axi = SimpleNamespace(**{name: getattr(self, f"{stream.name}_{name}") for name in names})
        axi.records = stream.split(axi.tdata)
        if stream.keep:
            axi.keep = axi.tkeep[:: stream.record_bits // 8]  # a bit a lane
        return axi

    def add(self, name: str, block: Block, **inputs: Any) -> Any:
        self.luts += block.luts
        return blocks.add(self.m, name, block, **inputs)

    def wire(self, name: str, value: Value, cycle: int = 0) -> Timed:
        return Timed(blocks.wire(self.m, name, value), cycle)

    def register(self, name: str, value: Value, cycle: int = 0) -> Timed:
        """`value` belongs to `cycle`, and the result to the next."""
        return Timed(blocks.register(self.m, name, value), cycle + 1)

    def at(self, timed: Timed, cycle: int, *, reset: bool = False) -> Signal:
        """Return `timed`, delayed until `cycle`. A flag that marks words as valid needs `reset`."""
        if cycle < timed.cycle:
            raise ValueError(f"{timed.signal.name} is wanted in cycle {cycle}, but comes in {timed.cycle}.")
        taps = self._taps.setdefault(timed, [timed])
        source = max((tap for tap in taps if tap.cycle <= cycle), key=lambda tap: tap.cycle)
        if source.cycle == cycle:
            return source.signal
        name = f"{timed.signal.name}_at{cycle}"
        delay = Delay(len(source.signal), cycle - source.cycle, reset)
        self.add(f"to_{name}", delay, given=source.signal)
        delay.delayed.name = name
        taps.append(Timed(delay.delayed, cycle))
        return delay.delayed

    def lane(self, name: str, lane: Lane, row: Any, cycle: int = 0, valid: Timed | None = None) -> Timed:
        """Put `row`, of `cycle`, through a copy of `lane`. The result is 0 where `valid` is low.

        The register that follows is what lets a lane be timed on its own.
        """
        computed = Signal(lane.output_bits, name=f"{name}_computed")
        if lane.settings:
            bits = sum(own.number.bits for own in lane.settings)
            row = Cat(row, self.settings.setdefault(lane, Signal(bits, name=f"{lane.name}_settings")))
        instance = Instance(lane.name, i_clk=ClockSignal(), i_in=Cat(row), o_out=computed)
        self.m.submodules[f"{name}_lane"] = instance
        self.lanes[lane] += 1
        end = cycle + lane.cycles
        return self.register(name, Mux(self.at(valid, end), computed, 0) if valid else computed, end)

    def logit_cut(self, logit_bits: int) -> Signal:
        """Return the least logit that passes. The `Shell` drives it with a constant, or from a register."""
        self.cut = Signal(signed(logit_bits + 1), name="logit_cut")
        return self.cut

    def send_scores(
        self, take: Timed, last: Timed, keep: Timed, logits: list[Timed], depth_bits: int, deep: bool = False
    ) -> Signal:
        """Put logits out, through a FIFO that has a place for each word taken. Return whether it has room.

        The output is a `score_stream`, and `tuser` marks the logits that reach the constant `logit_cut`.
        """
        stream = self.field_map.streams[-1]
        axi = self.axi(stream)
        end = logits[0].cycle
        kept = self.at(keep, end)
        cut = self.logit_cut(len(logits[0].signal))
        passes = Cat(own & (logit.signal.as_signed() >= cut) for own, logit in zip(kept, logits, strict=True))
        word = Cat(self.at(last, end), passes, kept, *(logit.signal for logit in logits))
        inputs = {"reserve": take.signal, "write": self.at(take, end, reset=True), "ready": axi.tready}
        fifo = self.add("score_fifo", Fifo(len(word), depth_bits, late_room=deep), written=word, **inputs)
        head_keep = Signal(stream.lanes)
        head_logits = Signal(len(word) - 1 - 2 * stream.lanes)
        self.m.d.comb += [
            Cat(axi.tlast, axi.tuser, head_keep, head_logits).eq(fifo.head),
            axi.tvalid.eq(fifo.valid),
            axi.tkeep.eq(Cat(own.replicate(stream.record_bits // 8) for own in head_keep)),
        ]
        for (field,), logit in zip(axi.records, chunks(head_logits, len(logits[0].signal)), strict=True):
            self.m.d.comb += field.eq(logit.as_signed())
        return fifo.room
