"""The core from hits to scored triplets, in Verilog."""

from typing import Any, NamedTuple

import numpy as np
from amaranth.hdl import C, Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from trackfpga.config import Hardware
from trackfpga.hardware.cost_model import memory_luts, multiplexer_luts
from trackfpga.hardware.rtl import loadable
from trackfpga.hardware.rtl.blocks import Fifo, address_bits, choose, chunks, register
from trackfpga.hardware.rtl.pipeline import FIFO_CYCLES, Pipeline, Timed
from trackfpga.hardware.rtl.streams import FieldMap
from trackfpga.hardware.rtl.verilog import Block
from trackfpga.hardware.scorer.rtl import network_lane
from trackfpga.methods.triplets.nearest import STATIONS
from trackfpga.methods.triplets.rtl.features import Features
from trackfpga.methods.triplets.rtl.finder import Finder
from trackfpga.methods.triplets.rtl.records import HIT, PARTNERS, SLOT_BITS, window_layout
from trackfpga.methods.triplets.rtl.sequencing import IDLE, Sequencer, number_bits, schedule
from trackfpga.methods.triplets.rtl.sorter import Sorter
from trackfpga.nn.perceptron.fixed import FixedPerceptron

COMMANDS = ("load", "load_at", "drain", "row", "move", "move_at", "move_slot", "middle_at")
MAPPED_ONCE = ("sorter", "choice", "finder", "slopes", "kinks", "features", "network_lane")
"""These blocks are driven by registers and end at their own, so each can be timed alone."""
SORTER_LUTS, SLOPES_LUTS, KINKS_LUTS, FINDER_LUTS, FEATURES_LUTS = 1830, 235, 490, 1330, 1010
"""As Yosys maps them, for 1,024 hits a station."""


def block_rams(capacity: int) -> int:
    """Return those of all sorters. Any record fits the 72 bits of a block, which then holds 512."""
    hits = 1 << number_bits(capacity)
    depths = 2 * hits, hits << SLOT_BITS, *[(hits << SLOT_BITS) // PARTNERS] * PARTNERS
    return STATIONS * sum(-(-depth // 512) for depth in depths)


class Scored(NamedTuple):
    """What a lane gives for a middle hit."""

    found: Timed
    logit: Timed
    partners: Timed
    """The numbers of the first and the last hit."""


class Choice(Block):
    """`chosen` is one of the `rows`, a cycle later."""

    def __init__(self, width: int, rows: int) -> None:
        super().__init__({"rows": In(width * rows), "index": In(range(rows)), "chosen": Out(width)})

    def build(self, m: Module) -> None:
        m.d.comb += self.chosen.eq(
            register(m, "row", choose(chunks(self.rows, len(self.chosen)), self.index))
        )


class TripletSearch(Pipeline):
    """Sorts each station's hits, finds each middle hit's straightest triplet, and scores it.

    README.md describes the ports.
    The lanes never stall: a word starts only when there is room for its result.
    """

    packets_in_flight = (1 << SLOT_BITS) + 3

    def __init__(self, fixed: FixedPerceptron, fields: FieldMap, hardware: Hardware) -> None:
        super().__init__(fields)
        weights = loadable.weight_format(hardware.interface)
        self.network = network_lane(fields.core, fixed, hardware.dsp, hardware.is_deep, weights)
        self.number_bits = number_bits(fields.constants["max_station_hits"])
        self.schedule = schedule(STATIONS, fields.streams[1].lanes)
        valid, hits, exists = self._take_rows()
        sequencer = self._add_sequencer(valid, exists)
        self.round = self.register("round", sequencer.round)
        sorters = self._add_sorters(sequencer, hits, exists)
        self._ask_for_windows(sorters)
        triplets = [self._add_lane(lane, sorters) for lane in range(fields.streams[1].lanes)]
        self.search_cycles = triplets[0].logit.cycle + FIFO_CYCLES
        self._send(sequencer, triplets)

    @property
    def block_luts(self) -> dict[str, int]:
        """An estimate."""
        rounds, lanes = self.schedule.shape
        chosen = 2 * window_layout(self.number_bits).size + HIT.size + self.number_bits + 2
        return {
            "sorter": STATIONS * SORTER_LUTS,
            "choice": round(lanes * chosen * multiplexer_luts(rounds)),
            "slopes": lanes * 2 * PARTNERS * SLOPES_LUTS,
            "kinks": lanes * PARTNERS * KINKS_LUTS,
            "finder": lanes * FINDER_LUTS,
            "features": lanes * FEATURES_LUTS,
            "network_lane": lanes * self.network.luts,
            "memory_and_control": round(self.luts + lanes * memory_luts(30, 6)),
        }

    def _take_rows(self) -> tuple[Value, list[Value], list[Value]]:
        """Return whether a row is complete, and each station's hit in it, and whether that exists."""
        stream = self.field_map.streams[0]
        axi = self.axi(stream)
        hits, keep = [Cat(record) for record in axi.records], list(axi.keep)
        if stream.fold == 1:
            return axi.tvalid, hits, keep
        second = Signal(name="second_word")
        held = Signal(stream.lanes * (HIT.size + 1), name="first_word", reset_less=True)
        with self.m.If(axi.tvalid & axi.tready):
            self.m.d.sync += [second.eq(~second & ~axi.tlast), held.eq(Cat(keep, hits))]
        first = self.wire("first_half", Mux(second, held, Cat(keep, hits))).signal  # an event may end there
        return (
            axi.tvalid & (second | axi.tlast),
            chunks(first[stream.lanes :], HIT.size) + hits,
            [*first[: stream.lanes], *(own & second for own in keep)],
        )

    def _add_sequencer(self, valid: Value, exists: list[Value]) -> Any:
        axi = self.axi(self.field_map.streams[0])
        busy = Cat(Cat(exists[own] for own in row if own != IDLE).any() for row in self.schedule)
        sequencer = Sequencer(self.field_map.constants["max_station_hits"], len(self.schedule))
        self.add("sequencer", sequencer, valid=valid, last=axi.tlast, busy=busy)
        self.m.d.comb += axi.tready.eq(sequencer.ready)
        return sequencer

    def _add_sorters(self, sequencer: Any, hits: list[Value], exists: list[Value]) -> list[Any]:
        commands = {name: self.register(name, getattr(sequencer, name)).signal for name in COMMANDS}
        sorters = [
            self.add(
                f"station{station}",
                Sorter(self.number_bits),
                hit=self.register(f"hit{station}", hits[station]).signal,
                exists=self.register(f"exists{station}", exists[station]).signal,
                **commands,
            )
            for station in range(STATIONS)
        ]
        # The two ends are joined as well, though nothing reads what they tell each other.
        for station, own in enumerate(sorters):
            before, after = sorters[station - 1], sorters[(station + 1) % STATIONS]
            count_bits = len(own.count)
            self.m.d.comb += [
                own.edges.eq(Cat(before.edge, after.edge)),
                own.places.eq(Cat(before.starts[count_bits:], after.starts[:count_bits])),
            ]
        return sorters

    def _ask_for_windows(self, sorters: list[Any]) -> None:
        """In each round, a station's window is for the one neighbour that is searched."""
        now = self.at(self.round, 1 + Sorter.MIDDLE_CYCLES)
        for station, sorter in enumerate(sorters):
            (rounds, _) = np.nonzero((self.schedule == station - 1) & (self.schedule != IDLE))
            centre = sorters[(station + 1) % len(sorters)].middle.before
            if len(rounds):
                centre = Mux(now == int(rounds[0]), sorters[station - 1].middle.after, centre)
            self.m.d.comb += sorter.centre.eq(self.register(f"centre{station}", centre).signal)

    def _choose(self, name: str, rows: list[Any], cycle: int) -> Timed:
        """Take, of a value for each round, that of the present one."""
        choice = Choice(len(Cat(rows[0])), len(rows))
        return Timed(
            self.add(name, choice, rows=Cat(rows), index=self.at(self.round, cycle)).chosen, cycle + 1
        )

    def _add_lane(self, lane: int, sorters: list[Any]) -> Scored:
        stations = self.schedule[:, lane].tolist()
        middles = [
            Cat(
                sorters[own].middle.hit,
                sorters[own].count,
                sorters[own].middle.exists if own != IDLE else C(0),
            )
            for own in stations
        ]
        middle = self._choose(f"middle{lane}", middles, 1 + Sorter.MIDDLE_CYCLES)
        before, after = (
            self._choose(
                f"{side}{lane}", [sorters[own + step].window for own in stations], 1 + Sorter.WINDOW_CYCLES
            )
            for side, step in (("before", -1), ("after", 1))
        )
        cycle = before.cycle
        finder = self.add(
            f"finder{lane}",
            Finder(self.number_bits, self.field_map.constants["max_kink"]),
            middle=self.at(middle, cycle)[: HIT.size],
            exists=self.at(middle, cycle)[-1],
            before=before.signal,
            after=after.signal,
        )
        cycle += Finder.CYCLES
        features = self.add(
            f"features{lane}",
            Features(self.number_bits + 1),
            middle=self.at(middle, cycle)[: HIT.size],
            crowd=self.at(middle, cycle)[HIT.size : -1],
            inward=finder.inward,
            outward=finder.outward,
        )
        return Scored(
            found=Timed(finder.found, cycle),
            logit=self.lane(f"logit{lane}", self.network, features.features, cycle + Features.CYCLES),
            partners=self.wire(f"partners{lane}", Cat(finder.first, finder.last), cycle),
        )

    def _send(self, sequencer: Any, triplets: list[Scored]) -> None:
        stream = self.field_map.streams[-1]
        axi = self.axi(stream)
        end = triplets[0].logit.cycle
        logit_bits = len(triplets[0].logit.signal)
        cut = self.logit_cut(logit_bits)
        shared = Cat(sequencer.final, sequencer.round, sequencer.middle_at[: self.number_bits])
        found = [self.at(own.found, end) for own in triplets]
        passes = Cat(found) & Cat(own.logit.signal.as_signed() >= cut for own in triplets)
        records = [Cat(own.logit.signal, self.at(own.partners, end)) for own in triplets]
        masked = [Mux(kept, record, 0) for kept, record in zip(found, records, strict=True)]
        word = Cat(self.at(self.wire("shared", shared), end), found, passes, masked)
        fifo = self.add(
            "triplet_fifo",
            Fifo(len(word), address_bits(self.search_cycles + 1), late_room=True),
            reserve=sequencer.search,
            write=self.at(Timed(sequencer.search, 0), end, reset=True),
            written=word,
            ready=axi.tready,
        )
        round_ = Signal.like(sequencer.round, name="head_round")
        middle = Signal(self.number_bits, name="head_middle")
        keep = Signal(stream.lanes, name="head_keep")
        lanes = Signal(len(word) - len(shared) - 2 * stream.lanes, name="head_lanes")
        self.m.d.comb += [
            sequencer.room.eq(fifo.room),
            Cat(axi.tlast, round_, middle, keep, axi.tuser, lanes).eq(fifo.head),
            axi.tvalid.eq(fifo.valid),
            axi.tkeep.eq(Cat(own.replicate(stream.record_bits // 8) for own in keep)),
        ]
        for record, own, stations in zip(
            axi.records, chunks(lanes, len(lanes) // stream.lanes), self.schedule.T.tolist(), strict=True
        ):
            first, last = chunks(own[logit_bits:], self.number_bits)
            station = choose([C(number, 8) for number in stations], round_)
            values = own[:logit_bits].as_signed(), station, first, middle, last
            self.m.d.comb += [field.eq(value) for field, value in zip(record, values, strict=True)]
