"""When each station is loaded, sorted and searched. All sorters obey the same commands."""

import numpy as np
from amaranth.hdl import Cat, Module, Signal
from amaranth.lib.wiring import In, Out

from trackfpga.hardware.rtl.blocks import Delay, add, chunks, has_room, look_up, wire
from trackfpga.hardware.rtl.verilog import Block
from trackfpga.methods.triplets.rtl.records import PARTNER_BITS, SLOT_BITS
from trackfpga.methods.triplets.rtl.sorter import ROW_BITS, Sorter

IDLE = 0
"""The first station has no middle hits, so its number marks a lane that rests."""
DRAIN_TO_MOVE = Sorter.DRAIN_CYCLES - Sorter.EDGE_CYCLES
MOVE_TO_SEARCH = Sorter.MOVE_CYCLES - 3


def number_bits(capacity: int) -> int:
    return max((capacity - 1).bit_length(), PARTNER_BITS + 1)


def schedule(stations: int, lanes: int) -> np.ndarray:
    """Return the middle station of each round and lane. It takes no more lanes than shorten it.

    A station's partners have one reader at a time, so two middle stations of a round are never two apart.
    That holds if there are two rounds or more, and every other lane goes backwards.
    """
    middles = stations - 2
    rounds = max(-(-middles // lanes), 2)
    table = np.pad(np.arange(1, middles + 1), (0, -middles % rounds), constant_values=IDLE).reshape(
        -1, rounds
    )
    table[1::2] = table[1::2, ::-1].copy()
    return table.T


class Sequencer(Block):
    """Takes an event's words, and then commands its sorting and its search. Three events can overlap.

    `busy` says which rounds have a hit in the word. A round's search ends at the last such word.
    """

    def __init__(self, capacity: int, rounds: int) -> None:
        bits = number_bits(capacity)
        stream = {"valid": In(1), "ready": Out(1), "last": In(1), "busy": In(rounds)}
        loading = {"load": Out(1), "load_at": Out(bits + 1), "drain": Out(1), "row": Out(ROW_BITS)}
        moving = {"move": Out(1), "move_at": Out(bits + 1), "move_slot": Out(SLOT_BITS)}
        middles = {"middle_at": Out(bits + SLOT_BITS), "round": Out(range(rounds)), "final": Out(1)}
        super().__init__(stream | loading | moving | middles | {"room": In(1), "search": Out(1)})
        self.capacity = capacity
        self.bits = bits

    def build(self, m: Module) -> None:
        reserved, filled, searched = (
            Signal(SLOT_BITS + 1, name=name) for name in ("reserved", "filled", "searched")
        )
        begin = Signal()
        waiting, last_word, ends = self._load(m, begin)
        sorting = self._sort(m, begin, last_word, reserved, filled)
        m.d.comb += begin.eq(waiting & ~sorting & has_room(reserved, searched))
        self._search(m, look_up(m, "ends", searched[:-1], ends, begin, reserved[:-1]), filled, searched)

    def _load(self, m: Module, begin: Signal) -> tuple[Signal, Signal, Signal]:
        """Return whether an event waits for its sorting, its last word, and that of each round."""
        word, last_word = (Signal(self.bits, name=name) for name in ("word", "last_word"))
        ends = Signal(self.bits * len(self.busy))
        half = Signal()
        full = Signal()
        waiting = Signal()
        take = wire(m, "take", self.valid & self.ready)
        m.d.comb += [self.load.eq(take & ~full), self.load_at.eq(Cat(word, half))]
        with m.If(self.load):
            m.d.sync += [word.eq(word + 1), last_word.eq(word), full.eq(word == self.capacity - 1)]
            for busy, end in zip(self.busy, chunks(ends, self.bits), strict=True):
                with m.If(busy):
                    m.d.sync += end.eq(word)
        with m.If(take & self.last):
            m.d.sync += [self.ready.eq(0), waiting.eq(1)]
        with m.If(begin):
            m.d.sync += [waiting.eq(0), word.eq(0), full.eq(0), ends.eq(0), half.eq(~half)]
        return waiting, last_word, ends

    def _sort(self, m: Module, begin: Signal, last_word: Signal, reserved: Signal, filled: Signal) -> Signal:
        """Drain the histograms, and move the hits. Return whether that is under way."""
        draining = Signal(init=1)  # a reset leaves counts in the histograms
        drained = Signal()
        sorting = Signal()
        last_moved = Signal(self.bits)
        moved = self.move_at[:-1]
        m.d.comb += self.drain.eq(draining)
        m.d.sync += drained.eq(self.row.all())
        with m.If(draining):
            m.d.sync += [self.row.eq(self.row + 1), draining.eq(~self.row.all())]
        with m.If(drained):
            m.d.sync += self.ready.eq(1)
        summed = add(m, "summed", Delay(1, DRAIN_TO_MOVE - 2, reset=True), given=drained & sorting).delayed
        done = wire(m, "done", self.move & (moved == last_moved))
        with m.If(self.move):
            m.d.sync += moved.eq(moved + 1)
        with m.If(summed):
            m.d.sync += self.move.eq(1)
        with m.If(done):
            m.d.sync += [self.move.eq(0), sorting.eq(0)]
        with m.If(begin):
            m.d.sync += [draining.eq(1), sorting.eq(1), last_moved.eq(last_word), reserved.eq(reserved + 1)]
            m.d.sync += [moved.eq(0), self.move_at[-1].eq(self.load_at[-1]), self.move_slot.eq(reserved)]
        with m.If(add(m, "stored", Delay(1, MOVE_TO_SEARCH, reset=True), given=done).delayed):
            m.d.sync += filled.eq(filled + 1)
        return sorting

    def _search(self, m: Module, stored_ends: Signal, filled: Signal, searched: Signal) -> None:
        searching = Signal()
        word = Signal(self.bits, name="middle")
        ends = Signal(len(stored_ends), name="ends_left", reset_less=True)
        round_ends = wire(m, "round_ends", word == ends[: self.bits])
        m.d.comb += [
            self.search.eq(searching & self.room),
            self.final.eq(round_ends & (self.round == len(self.busy) - 1)),
            self.middle_at.eq(Cat(word, searched)),
        ]
        with m.If(~searching):
            m.d.sync += [searching.eq(filled != searched), ends.eq(stored_ends), self.round.eq(0)]
        with m.If(self.search):
            m.d.sync += word.eq(word + 1)
            with m.If(round_ends):
                m.d.sync += [word.eq(0), self.round.eq(self.round + 1), ends.eq(ends >> self.bits)]
            with m.If(self.final):
                m.d.sync += [searching.eq(0), searched.eq(searched + 1)]
