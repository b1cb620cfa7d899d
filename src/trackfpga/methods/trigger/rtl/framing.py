"""From words to frames, and from a layer's hits to its slots, as in `graphs.py`."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from trackfpga.hardware.rtl.blocks import Delay, add, wire
from trackfpga.hardware.rtl.verilog import Block
from trackfpga.methods.trigger.graphs import ISO_BITS, TUBE_BITS, WORD_BITS

ADDRESS_BITS = 5
"""Every slot of every frame gets the next address on a ring; all memories are written by it."""
SLOT_BITS = 4


class Framer(Block):
    """Takes events of any length, and sends each down the pipeline as a frame of at most `slots` cycles.

    An event closes at its 32nd word at the latest, which bounds the latency; the rest is swallowed. `room`
    is for one more word of output. `present`, `closing`, `word` and `filling`, the address of the event's
    slot 0, lie beside the decoded hits, `decoding` cycles after their word. The frame starts a cycle after
    `closing`.
    """

    luts = 70

    def __init__(self, slots: int, decoding: int) -> None:
        stream = {"tvalid": In(1), "tlast": In(1), "tready": Out(1), "room": In(1), "reserve": Out(1)}
        decoded = {"present": Out(1), "closing": Out(1), "word": Out(WORD_BITS), "filling": Out(ADDRESS_BITS)}
        frame = {"valid": Out(1), "last": Out(1), "slot": Out(SLOT_BITS)}
        addresses = dict.fromkeys(("base", "address", "last_address"), Out(ADDRESS_BITS))
        super().__init__(stream | {"resetting": In(1)} | decoded | frame | addresses)
        self.slots = slots
        self.decoding = decoding

    def build(self, m: Module) -> None:
        count = Signal(WORD_BITS)
        slots_used = Signal(SLOT_BITS)
        busy = Signal(SLOT_BITS)
        surplus = Signal()
        closed = Signal()
        take = wire(m, "take", self.tvalid & self.tready & ~closed)
        close = wire(m, "close", self.tlast | count.all())
        # An event may not end before the last one's frame has, or it would replace that frame's hits.
        too_early = wire(m, "too_early", self.tlast & busy.any())
        m.d.comb += self.tready.eq(~self.resetting & (closed | (self.room | surplus) & ~too_early))
        m.d.comb += self.reserve.eq(take & ~surplus)
        with m.If(busy.any()):
            m.d.sync += busy.eq(busy - 1)
        with m.If(take):
            m.d.sync += count.eq(count + 1)
            with m.If(slots_used == self.slots - 1):
                m.d.sync += surplus.eq(1)
            with m.Else():
                m.d.sync += slots_used.eq(slots_used + 1)
            with m.If(close):
                m.d.sync += [Cat(count, slots_used, surplus).eq(0), busy.eq(slots_used)]
        with m.If(self.tvalid & self.tready):
            m.d.sync += closed.eq(~self.tlast & (closed | close))

        final_slot = Signal(SLOT_BITS)
        flags = add(m, "flags", Delay(2, self.decoding, reset=True), given=Cat(take, take & close))
        counts = add(m, "counts", Delay(WORD_BITS + SLOT_BITS, self.decoding), given=Cat(count, slots_used))
        m.d.comb += Cat(self.present, self.closing).eq(flags.delayed)
        m.d.comb += Cat(self.word, final_slot).eq(counts.delayed)

        next_address = wire(m, "next_address", (self.address + 1)[:ADDRESS_BITS])
        m.d.sync += [self.slot.eq(self.slot + 1), self.address.eq(next_address)]
        m.d.sync += self.last.eq(next_address == self.last_address)
        with m.If(self.last):
            m.d.sync += self.valid.eq(0)
        with m.If(self.closing):
            m.d.sync += [self.valid.eq(1), self.last.eq(final_slot == 0), self.slot.eq(0)]
            m.d.sync += [self.base.eq(self.filling), self.address.eq(self.filling)]
            m.d.sync += self.last_address.eq(self.filling + final_slot)
            m.d.sync += self.filling.eq(self.filling + final_slot + 1)


class Slots(Block):
    """Decides which of a layer's hits to `keep`, and the `address` of each one's slot.

    A hit repeats, and is dropped, if the last kept one has its tube and either its drift time or a twin of
    its own. A hit for which no slot is left, or which comes `late`, is cut. `hits` and `overflow` are the
    frame's, from its first cycle on.
    """

    luts = 35

    def __init__(self, slots: int, hits_a_tube: int) -> None:
        framer = {"present": In(1), "closing": In(1), "late": In(1), "filling": In(ADDRESS_BITS)}
        hit = {"valid": In(1), "tube": In(TUBE_BITS), "drift": In(ISO_BITS)}
        kept = {"keep": Out(1), "filled": Out(SLOT_BITS), "address": Out(ADDRESS_BITS)}
        super().__init__(framer | hit | kept | {"hits": Out(SLOT_BITS), "overflow": Out(1)})
        self.slots = slots
        self.hits_a_tube = hits_a_tube

    def build(self, m: Module) -> None:
        last_tube = Signal(TUBE_BITS, reset_less=True)
        last_drift = Signal(ISO_BITS, reset_less=True)
        twinned = Signal(reset_less=True)
        summary = Signal(SLOT_BITS + 1, reset_less=True)
        cut = Signal()
        same_tube = wire(m, "same_tube", self.filled.any() & (self.tube == last_tube))
        no_twin = twinned | (self.drift == last_drift) if self.hits_a_tube > 1 else 1
        repeats = wire(m, "repeats", same_tube & no_twin)
        fresh = wire(m, "fresh", self.present & self.valid & (self.late | ~repeats))
        no_room = wire(m, "no_room", (self.filled == self.slots) | self.late)
        cut_so_far = wire(m, "cut_so_far", cut | fresh & no_room)
        filled_so_far = wire(m, "filled_so_far", Mux(self.keep, (self.filled + 1)[:SLOT_BITS], self.filled))
        m.d.comb += [self.keep.eq(fresh & ~no_room), self.address.eq(self.filling + self.filled)]
        m.d.comb += Cat(self.hits, self.overflow).eq(summary)
        m.d.sync += [self.filled.eq(filled_so_far), cut.eq(cut_so_far)]
        with m.If(self.keep):
            m.d.sync += [last_tube.eq(self.tube), last_drift.eq(self.drift), twinned.eq(same_tube)]
        with m.If(self.closing):
            m.d.sync += [summary.eq(Cat(filled_so_far, cut_so_far)), self.filled.eq(0), cut.eq(0)]
