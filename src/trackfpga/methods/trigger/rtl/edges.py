"""From hits in slots to edges, as in `graphs.py`."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from trackfpga.hardware.rtl.blocks import chunks, look_up, offset_binary, register, wire
from trackfpga.hardware.rtl.verilog import Block
from trackfpga.methods.trigger.graphs import ANGLE_BITS, ISO_BITS, MIDPOINT_SHIFT, OFFSET_BITS
from trackfpga.methods.trigger.rtl.framing import ADDRESS_BITS, SLOT_BITS


class EdgeBuilder(Block):
    """Finds a hit's nearest neighbours in another layer, and the offset to each, less `shift` low bits.

    Lane k sees the slots k, k + `lanes`, ... of that layer, and passes on to the next of them wherever the
    hit lies beyond their midpoint. The other layer's hits come as they get their slots. `starting` marks
    cycle 0 of the frame, and its hits come from cycle 1 on. `others`, their addresses, follow by one cycle,
    and `valid`, `offsets` and `isos` by two.
    """

    def __init__(self, slots: int, lanes: int, shift: int) -> None:
        other = {"keep": In(1), "filled": In(SLOT_BITS), "address": In(ADDRESS_BITS)}
        other |= {"angle": In(ANGLE_BITS), "iso": In(ISO_BITS)}
        frame = {"starting": In(1), "hits": In(SLOT_BITS), "addresses": In(slots * ADDRESS_BITS)}
        edges = {"others": Out(lanes * ADDRESS_BITS), "valid": Out(lanes)}
        edges |= {"offsets": Out(lanes * OFFSET_BITS), "isos": Out(lanes * ISO_BITS)}
        super().__init__(other | frame | {"own_valid": In(1), "own_angle": In(ANGLE_BITS)} | edges)
        self.lanes = lanes
        self.shift = shift
        # The search, and for each lane a memory, a subtraction and the check of its range.
        self.luts = (10 + 18 * (slots - lanes)) * (slots > lanes) + lanes * (1 + 16 + ANGLE_BITS + 1 + 2)

    def build(self, m: Module) -> None:
        for lane, nearest in enumerate(self._nearest(m)):
            other = register(m, f"other{lane}", nearest)
            found = register(m, f"found{lane}", self.own_valid & (self.hits > lane))
            seen = look_up(m, f"seen{lane}", other, Cat(self.angle, self.iso), self.keep, self.address)
            own = register(m, f"own{lane}", self.own_angle).as_signed()
            gap = register(m, f"gap{lane}", seen[:ANGLE_BITS].as_signed() - own)[self.shift :]
            beyond = gap[OFFSET_BITS - 1 :]
            m.d.comb += [
                self.others.word_select(lane, ADDRESS_BITS).eq(other),
                self.valid[lane].eq(register(m, f"edge{lane}", found) & (beyond.all() | ~beyond.any())),
                self.offsets.word_select(lane, OFFSET_BITS).eq(gap),
                self.isos.word_select(lane, ISO_BITS).eq(register(m, f"iso{lane}", seen[ANGLE_BITS:])),
            ]

    def _nearest(self, m: Module) -> list[Value]:
        """Return the address that each lane chooses."""
        own, angle = (offset_binary(value[MIDPOINT_SHIFT:]) for value in (self.own_angle, self.angle))
        recent = Signal(self.lanes * len(angle), reset_less=True)
        with m.If(self.keep):
            m.d.sync += recent.eq(Cat(angle, recent))
        midpoint = wire(m, "midpoint", (recent[-len(angle) :] + angle)[1:])
        addresses = chunks(self.addresses, ADDRESS_BITS)
        best = addresses[: self.lanes]
        for slot in range(self.lanes, len(addresses)):
            filling = Signal(len(angle), name=f"filling{slot}", reset_less=True)
            held = Signal(len(angle), name=f"held{slot}", reset_less=True)
            with m.If(self.keep & (self.filled == slot)):
                m.d.sync += filling.eq(midpoint)
            with m.If(self.starting):
                m.d.sync += held.eq(filling)
            lane = slot % self.lanes
            best[lane] = Mux((self.hits > slot) & (held < own), addresses[slot], best[lane])
        return best
