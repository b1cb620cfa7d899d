"""A station's hits: sorted by azimuth as they come, and read as middle hits and as partners."""

from typing import Any

from amaranth.hdl import C, Cat, Module, Mux, Signal, Value
from amaranth.lib.data import StructLayout
from amaranth.lib.wiring import In, Out

from trackfpga.hardware.rtl.blocks import BlockRam, Ram, add, choose, chunks, look_up, register, wire
from trackfpga.hardware.rtl.verilog import Block
from trackfpga.methods.triplets.rtl.records import (
    HIT,
    PARTNER_BITS,
    PARTNERS,
    SLOT_BITS,
    magnitude,
    middle_layout,
    window_layout,
)
from trackfpga.methods.triplets.rtl.stages import Stages, delayed

QUOTIENT_BITS = 8
AZIMUTH_BITS = QUOTIENT_BITS + 2
BIN_BITS = AZIMUTH_BITS - 1
COLUMN_BITS = 4
ROW_BITS = BIN_BITS - COLUMN_BITS
"""The bins lie in rows, and a row is summed in each cycle."""


class Azimuth(Block):
    """The quadrant, and within it |y| / (|x| + |y| + 1), by long division."""

    CYCLES = QUOTIENT_BITS + 3

    def __init__(self) -> None:
        super().__init__({"hit": In(HIT), "azimuth": Out(AZIMUTH_BITS)})

    def build(self, m: Module) -> None:
        x, y = self.hit.x, self.hit.y
        at = Stages(m, quadrant=Cat(x[-1] ^ y[-1], y[-1]))
        at.step(across=magnitude(x), rest=magnitude(y)[: len(y)])
        at.step(divisor=(at.across + at.rest + 1)[: len(y) + 1])
        digits: list[Value] = []
        for _ in range(QUOTIENT_BITS):
            less = wire(m, "less", at.rest.shift_left(1) - at.divisor)
            digits = [~less[-1], *([at.quotient] if digits else [])]
            at.step(rest=Mux(less[-1], at.rest.shift_left(1), less)[: len(y) + 1], quotient=Cat(digits))
        at.step(azimuth=Cat(at.quotient ^ at.quadrant[0].replicate(QUOTIENT_BITS), at.quadrant))
        m.d.comb += self.azimuth.eq(at.azimuth)


class Histogram(Block):
    """Counts the hits in each bin, and gives each its `rank` there.

    With `drain`, it puts out the `counts` of the row of `bin` and clears them. An idle cycle must lie between
    counting and draining.
    """

    CYCLES = 2

    def __init__(self, count_bits: int) -> None:
        commands = {"count": In(1), "drain": In(1), "bin": In(BIN_BITS)}
        super().__init__(commands | {"rank": Out(count_bits), "counts": Out(count_bits << COLUMN_BITS)})

    def build(self, m: Module) -> None:
        count, drain, old_bin = (
            register(m, f"old_{own}", getattr(self, own)) for own in ("count", "drain", "bin")
        )
        written = Signal(len(self.rank))
        row = [
            look_up(
                m,
                f"column{column}",
                self.bin[COLUMN_BITS:],
                written,
                drain | count & (old_bin[:COLUMN_BITS] == column),
                old_bin[COLUMN_BITS:],
            )
            for column in range(1 << COLUMN_BITS)
        ]
        # The count that is written in this cycle cannot be read yet.
        just_counted = register(m, "just_counted", count & (old_bin == self.bin))
        stored = register(m, "stored", choose(row, self.bin[:COLUMN_BITS]))
        rank = wire(m, "fresh_rank", Mux(just_counted, register(m, "just_written", written), stored))
        m.d.comb += [
            written.eq(Mux(drain, 0, rank + 1)),
            self.rank.eq(register(m, "held_rank", rank)),
            self.counts.eq(delayed(m, "row", Cat(row), self.CYCLES)),
        ]


class Starts(Block):
    """Sums a histogram's rows. Each of three readers then gets the number of hits below a bin."""

    READERS = 3
    WRITE_CYCLES = COLUMN_BITS + 1
    READ_CYCLES = 2

    def __init__(self, count_bits: int) -> None:
        summing = {"add": In(1), "row": In(ROW_BITS), "counts": In(count_bits << COLUMN_BITS)}
        reading = {"bins": In(BIN_BITS * self.READERS), "starts": Out(count_bits * self.READERS)}
        super().__init__(summing | reading | {"total": Out(count_bits)})

    def build(self, m: Module) -> None:
        bits = len(self.total)
        sums = chunks(self.counts, bits)
        for level in range(COLUMN_BITS):  # Sklansky's prefix sum
            sums = [
                register(
                    m, "sum", (own + sums[(at >> level << level) - 1])[:bits] if at >> level & 1 else own
                )
                for at, own in enumerate(sums)
            ]
        write, row = (delayed(m, own, getattr(self, own), COLUMN_BITS) for own in ("add", "row"))
        total = Signal(bits, reset_less=True)
        below_row = wire(m, "below_row", Mux(row == 0, 0, total))
        with m.If(write):
            m.d.sync += total.eq(below_row + sums[-1])
        m.d.comb += self.total.eq(total)
        for reader, (wanted, start) in enumerate(
            zip(chunks(self.bins, BIN_BITS), chunks(self.starts, bits), strict=True)
        ):
            found = look_up(m, f"copy{reader}", wanted[COLUMN_BITS:], Cat(below_row, *sums[:-1]), write, row)
            base, *in_row = chunks(found, bits)
            within = register(m, "within", choose([C(0, bits), *in_row], wanted[:COLUMN_BITS]))
            m.d.comb += start.eq(register(m, "start", (register(m, "base", base) + within)[:bits]))


class Windows(Block):
    """Sorted hits in eight banks, so that the eight around any place can be read at once.

    `count` is that of the hits in the slot that is read, a cycle after `centre`.
    """

    CYCLES = 1 + BlockRam.CYCLES

    def __init__(self, number_bits: int) -> None:
        writing = {
            "write": In(1),
            "place": In(number_bits + SLOT_BITS),
            "hit": In(HIT),
            "number": In(number_bits),
        }
        reading = {"slot": In(SLOT_BITS), "centre": In(number_bits + 1), "count": In(number_bits + 1)}
        super().__init__(writing | reading | {"window": Out(window_layout(number_bits))})

    def build(self, m: Module) -> None:
        written = Cat(self.hit, self.number)
        slot = register(m, "read_slot", self.slot)
        row_bits = len(self.number) - PARTNER_BITS
        for bank, partner in enumerate(self.window):
            row = register(m, "row", (self.centre + PARTNERS // 2 - (bank + 1))[PARTNER_BITS:])
            ram = add(
                m,
                f"bank{bank}",
                BlockRam(len(written), row_bits + SLOT_BITS),
                write=self.write & (self.place[:PARTNER_BITS] == bank),
                address=self.place[PARTNER_BITS:],
                written=written,
                wanted=Cat(row[:row_bits], slot),
            )
            # A row below 0 wraps to one beyond any count.
            exists = delayed(m, "exists", Cat(C(bank, PARTNER_BITS), row) < self.count, BlockRam.CYCLES)
            m.d.comb += partner.eq(Cat(ram.found, exists))


class Sorter(Block):
    """Sorts one station's hits by counting, and holds them for the search. Four commands overlap.

    `load` stores a hit at `load_at`, and counts it in its bin of azimuth.
    `drain` sums `row` of the bins.
    `move` takes the hit at `move_at` into `move_slot`. Its `edge` goes to the neighbours, which answer with
    the number of their hits below it.
    `middle` is the hit at `middle_at`, and `window` those around `centre`, which belongs to that command.

    Every output is a register.
    """

    DRAIN_CYCLES = 1 + Azimuth.CYCLES + Histogram.CYCLES + Starts.WRITE_CYCLES
    """From `drain` until its row can be read."""
    EDGE_CYCLES = 1 + BlockRam.CYCLES + 1
    MOVE_CYCLES = EDGE_CYCLES + Starts.READ_CYCLES + 1 + BlockRam.CYCLES
    """From `move` until the hit can be read."""
    MIDDLE_CYCLES = 1 + BlockRam.CYCLES
    CENTRE_CYCLES = MIDDLE_CYCLES + 1
    WINDOW_CYCLES = CENTRE_CYCLES + Windows.CYCLES

    def __init__(self, number_bits: int) -> None:
        count_bits = number_bits + 1
        loading = {"load": In(1), "load_at": In(number_bits + 1), "hit": In(HIT), "exists": In(1)}
        draining = {"drain": In(1), "row": In(ROW_BITS)}
        moving = {"move": In(1), "move_at": In(number_bits + 1), "move_slot": In(SLOT_BITS)}
        asking = {"edge": Out(BIN_BITS), "places": In(2 * count_bits)}
        answering = {"edges": In(2 * BIN_BITS), "starts": Out(2 * count_bits)}
        middles = {"middle_at": In(number_bits + SLOT_BITS), "middle": Out(middle_layout(number_bits))}
        windows = {
            "count": Out(count_bits),
            "centre": In(count_bits),
            "window": Out(window_layout(number_bits)),
        }
        super().__init__(loading | draining | moving | asking | answering | middles | windows)
        self.number_bits = number_bits
        self.arrival = StructLayout({"hit": HIT, "exists": 1, "azimuth": AZIMUTH_BITS, "rank": number_bits})

    def build(self, m: Module) -> None:
        arrivals = add(m, "arrivals", BlockRam(self.arrival.size, self.number_bits + 1))
        starts = add(m, "table", Starts(self.number_bits + 1))
        counts = add(m, "counts", Ram(self.number_bits + 1, SLOT_BITS))
        middles = add(m, "middles", BlockRam(self.middle.shape().size, self.number_bits + SLOT_BITS))
        windows = add(m, "windows", Windows(self.number_bits))
        self._load(m, arrivals, starts)
        self._move(m, arrivals, starts, counts, middles, windows)
        self._read(m, counts, middles, windows)

    def _load(self, m: Module, arrivals: Any, starts: Any) -> None:
        at = Stages(
            m, load=self.load, address=self.load_at, exists=self.exists, drain=self.drain, row=self.row
        )
        at.step(hit=self.hit.as_value())
        at.wait(Azimuth.CYCLES, azimuth=add(m, "angle", Azimuth(), hit=at.hit).azimuth)
        wanted = Mux(at.drain, at.row.shift_left(COLUMN_BITS), at.azimuth[1:])
        histogram = Histogram(self.number_bits + 1)
        add(m, "histogram", histogram, count=at.load & at.exists, drain=at.drain, bin=wanted)
        at.wait(Histogram.CYCLES)
        m.d.comb += [
            arrivals.write.eq(at.load),
            arrivals.address.eq(at.address),
            arrivals.written.eq(Cat(at.hit, at.exists, at.azimuth, histogram.rank)),
            starts.add.eq(at.drain),
            starts.row.eq(at.row),
            starts.counts.eq(histogram.counts),
        ]

    def _move(self, m: Module, arrivals: Any, starts: Any, counts: Any, middles: Any, windows: Any) -> None:
        at = Stages(m, move=self.move, slot=self.move_slot)
        at.step(address=self.move_at)
        m.d.comb += arrivals.wanted.eq(at.address)
        arrival = self.arrival(arrivals.found)
        at.wait(BlockRam.CYCLES, hit=arrival.hit, exists=arrival.exists, rank=arrival.rank)
        own_bin = arrival.azimuth[1:]
        at.step(bin=own_bin, nearest_edge=(own_bin + (arrival.azimuth[0] & ~own_bin.all()))[:BIN_BITS])
        m.d.comb += [self.edge.eq(at.nearest_edge), starts.bins.eq(Cat(self.edges, at.bin))]
        at.wait(Starts.READ_CYCLES)
        number = at.address[:-1]
        m.d.comb += [
            self.starts.eq(starts.starts),
            middles.write.eq(at.move),
            middles.address.eq(Cat(number, at.slot)),
            middles.written.eq(Cat(at.hit, at.exists, self.places)),
            counts.write.eq(at.move),
            counts.address.eq(at.slot),
            counts.written.eq(starts.total),
        ]
        at.step(place=(starts.starts[len(self.starts) :] + at.rank)[: self.number_bits])
        m.d.comb += [
            windows.write.eq(at.move & at.exists),
            windows.place.eq(Cat(at.place, at.slot)),
            windows.hit.eq(at.hit),
            windows.number.eq(at.address[:-1]),
        ]

    def _read(self, m: Module, counts: Any, middles: Any, windows: Any) -> None:
        at = Stages(m, slot=self.middle_at[-SLOT_BITS:])
        at.step(address=self.middle_at)
        m.d.comb += [middles.wanted.eq(at.address), self.middle.eq(middles.found)]
        at.wait(self.MIDDLE_CYCLES - 2)
        m.d.comb += counts.wanted.eq(at.slot)
        at.step(count=counts.found)
        m.d.comb += self.count.eq(at.count)
        at.step()
        m.d.comb += [windows.slot.eq(at.slot), windows.centre.eq(self.centre)]
        at.step()
        m.d.comb += [windows.count.eq(at.count), self.window.eq(windows.window)]
