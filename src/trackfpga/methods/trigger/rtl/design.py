"""The whole trigger. All layers work side by side, each on one of its hits a cycle, and nothing stalls.

A signal's cycle is that in which it carries slot 0 of a frame. A hit's neighbour may lie in any slot, so a
phase that reads its neighbours' results starts `slots` cycles after the one that writes them.
"""

from collections import Counter
from typing import NamedTuple

from amaranth.hdl import C, Cat, Mux, Signal, Value

from trackfpga.config import Hardware
from trackfpga.hardware.rtl.blocks import Fifo, address_bits, choose, chunks, look_up
from trackfpga.hardware.rtl.loadable import weight_format
from trackfpga.hardware.rtl.pipeline import FIFO_CYCLES, Pipeline, Timed
from trackfpga.methods.trigger.fixed import FixedTrigger
from trackfpga.methods.trigger.graphs import (
    ANGLE_BITS,
    DOWNSTREAM,
    ISO_BITS,
    OFFSET_BITS,
    OFFSET_SHIFTS,
    UPSTREAM,
    WORD_BITS,
    heading_of,
    lanes_of,
)
from trackfpga.methods.trigger.network import COARSE_ANGLE_SHIFT
from trackfpga.methods.trigger.rtl.edges import EdgeBuilder
from trackfpga.methods.trigger.rtl.framing import ADDRESS_BITS, SLOT_BITS, Framer, Slots
from trackfpga.methods.trigger.rtl.lanes import lane_modules
from trackfpga.methods.trigger.rtl.links import HOPS_A_CYCLE, MATCHING_CYCLES, Matcher, Walk
from trackfpga.methods.trigger.rtl.words import field_map

EDGE_CYCLES = 3


class Hit(NamedTuple):
    """The hit in a layer's slot."""

    valid: Timed
    angle: Timed
    coarse_angle: Timed
    """The network's."""
    iso: Timed
    word: Timed
    overflow: Timed


class Edge(NamedTuple):
    valid: Timed
    offset: Timed
    other: Timed
    """The address of the hit at its other end."""


class Link(NamedTuple):
    """The ports of a `Matcher`."""

    link: Timed
    logit: Timed
    taken: Timed


class Trigger(Pipeline):
    """From straw hits to tracklets. README.md describes the ports and the words.

    A number in a name is a detector layer, and `x_at3` is `x` three cycles into a frame.
    """

    def __init__(self, fixed: FixedTrigger, threshold: float, hardware: Hardware) -> None:
        super().__init__(field_map(fixed, threshold))
        self.fixed = fixed
        self.frames = fixed.frames
        self.modules = lane_modules(fixed, hardware.dsp, weight_format(hardware.interface))
        self.decoding = self._cycles("angle")
        self.hits: dict[int, Hit] = {}
        self.edges: dict[tuple[int, int], list[Edge]] = {}  # by layer and heading
        self.states: dict[int, Value] = {}  # by layer, for the next phase on the edges
        self.other_states: dict[tuple[int, int], list[Value]] = {}  # likewise at each edge's other end

        self._build_graph()
        cycle = EDGE_CYCLES
        for number in range(len(fixed.shape.rounds)):
            cycle = self._pass_messages(number, cycle)
        cycle, links = self._match(cycle)
        cycle, labels = self._label(cycle, links)
        # Of a full event, whose words take their time both to come in and to go out.
        self.latency = 2 * (self.frames.slots - 1) + self.decoding + 1 + cycle + FIFO_CYCLES
        self.packets_in_flight = self.latency
        self._send(cycle, links, labels)

    @property
    def block_luts(self) -> dict[str, int]:
        """Estimates."""
        luts = Counter(memory_and_control=round(self.luts))
        for block, lanes in self.modules.items():
            luts[f"{block}_lane"] = sum(lane.luts * self.lanes[lane] for lane in lanes.values())
        return luts

    def _cycles(self, block: str) -> int:
        """From the row that a block's lanes take to the register behind them."""
        return 1 + max((lane.cycles for lane in self.modules[block].values()), default=0)

    def _writing(self, cycle: int) -> dict[str, Value]:
        """Whether a slot passes in `cycle`, and its address."""
        return {"write": self.at(self.valid, cycle, reset=True), "address": self.at(self.address, cycle)}

    def _look_up(self, name: str, wanted: Value, written: Value, **writing: Value) -> Value:
        """Keep a value for each slot of the last few frames, and return that at `wanted`."""
        self.luts += 8 * -(-len(written) // 14)  # eight LUTs hold 32 words of 14 bits
        return look_up(self.m, name, wanted, written, **writing)

    def _build_graph(self) -> None:
        slots = self.frames.slots
        axi = self.axi(self.field_map.streams[0])
        given = {"tvalid": axi.tvalid, "tlast": axi.tlast, "resetting": ~self.aresetn}
        self.framer = framer = self.add("frame", Framer(slots, self.decoding), **given)
        self.m.d.comb += axi.tready.eq(framer.tready)
        self.valid = Timed(framer.valid, 0)
        self.address = Timed(framer.address, 0)
        self.base = Timed(framer.base, 0)
        self.starting = self.wire("starting", framer.slot == 0)
        addresses = self.register("addresses", Cat((framer.base + n)[:ADDRESS_BITS] for n in range(slots)))
        self.luts += 3 * slots
        frame = {"starting": self.starting.signal, "addresses": addresses.signal}
        records = zip(self.frames.layers, axi.records, strict=True)
        kept = {layer: self._keep_hits(layer, record) for layer, record in records}
        for layer, hit in self.hits.items():
            self.states[layer] = self.at(hit.iso, EDGE_CYCLES)
            for heading in (UPSTREAM, DOWNSTREAM):
                self._build_edges(layer, heading, frame | kept.get(layer + heading, {}))

    def _keep_hits(self, layer: int, record: list[Value]) -> dict[str, Value]:
        """Decode a layer's hits, and give them slots. Return what an `EdgeBuilder` needs of them."""
        framer = self.framer
        tube, drift, _, valid = record
        angle = self.lane(f"decoded{layer}", self.modules["angle"][layer], tube).signal
        raw = {"tube": tube, "drift": drift, "valid": valid}
        given = {name: self.at(self.wire(f"{name}{layer}", raw[name]), self.decoding) for name in raw}
        timing = {"present": framer.present, "closing": framer.closing, "late": framer.word.all()}
        slots = Slots(self.frames.slots, self.frames.hits_a_tube)
        self.add(f"slots{layer}", slots, filling=framer.filling, **timing, **given)
        hit = Cat(angle, given["drift"], framer.word)
        found = self._look_up(f"kept{layer}", framer.address, hit, write=slots.keep, address=slots.address)
        own_angle = self.register(f"angle{layer}", found[:ANGLE_BITS])
        self.luts += 2
        self.hits[layer] = Hit(
            valid=self.register(f"hit{layer}", framer.valid & (framer.slot < slots.hits)),
            angle=own_angle,
            coarse_angle=self.wire(f"coarse_angle{layer}", own_angle.signal[COARSE_ANGLE_SHIFT:], 1),
            iso=self.register(f"iso{layer}", found[ANGLE_BITS:-WORD_BITS]),
            word=self.register(f"word{layer}", found[-WORD_BITS:]),
            overflow=Timed(slots.overflow, 0),
        )
        placed = {"keep": slots.keep, "filled": slots.filled, "address": slots.address}
        return placed | {"angle": angle, "iso": given["drift"], "hits": self.at(Timed(slots.hits, 0), 1)}

    def _build_edges(self, layer: int, heading: int, other: dict[str, Value]) -> None:
        side = layer, heading
        self.edges[side] = []
        if not (lanes := lanes_of(self.frames, layer, heading)):
            return
        name = f"{layer}to{layer + heading}"
        hit = self.hits[layer]
        builder = EdgeBuilder(self.frames.slots, lanes, int(OFFSET_SHIFTS[max(layer, layer + heading)]))
        self.add(f"edges{name}", builder, own_valid=hit.valid.signal, own_angle=hit.angle.signal, **other)
        self.other_states[side] = chunks(builder.isos, ISO_BITS)
        offsets = chunks(builder.offsets, OFFSET_BITS)
        others = chunks(builder.others, ADDRESS_BITS)
        for lane in range(lanes):
            valid = self.wire(f"edge{name}_{lane}", builder.valid[lane], EDGE_CYCLES)
            offset = self.wire(f"offset{name}_{lane}", offsets[lane], EDGE_CYCLES)
            address = self.wire(f"other{name}_{lane}", others[lane], EDGE_CYCLES - 1)
            self.edges[side].append(Edge(valid, offset, address))

    def _on_edges(self, block: str, layer: int, side: str, cycle: int) -> list[Timed]:
        """Return a block's result for each edge on one side of a hit. A message without an edge is 0."""
        heading = heading_of(layer, side)
        results = []
        for k, edge in enumerate(self.edges[layer, heading]):
            geometry = self.at(edge.offset, cycle), self.at(self.hits[layer].coarse_angle, cycle)
            row = *geometry, self.states[layer], self.other_states[layer, heading][k]
            valid = None if side == "output" else edge.valid
            results.append(self.lane(f"{block}_{layer}_{k}", self.modules[block][layer], row, cycle, valid))
        return results

    def _pass_messages(self, number: int, cycle: int) -> int:
        """Run one round from `cycle`, and return when every hit's new state can be read."""
        rounds = self.fixed.shape.rounds
        node = f"node{number}"
        summing = cycle + max(self._cycles(f"{side}{number}") for side in rounds[number])
        written = summing + self._cycles(node)
        readable = written + self.frames.slots
        states = {}
        for layer, hit in self.hits.items():
            row = [hit.coarse_angle, hit.iso]
            if number:
                row.append(self.wire(f"learned{number}_{layer}", self.states[layer][ISO_BITS:], cycle))
            for side in rounds[number]:
                row += self._on_edges(f"{side}{number}", layer, side, cycle)
            aligned = [self.at(part, summing) for part in row]
            learned = self.lane(f"{node}_{layer}", self.modules[node][layer], aligned, summing)
            states[layer] = Cat(self.at(hit.iso, written), learned.signal)

        def state(name: str, layer: int, address: Timed) -> Value:
            wanted = self.at(address, readable)
            return self._look_up(f"state{number}_{name}", wanted, states[layer], **self._writing(written))

        for layer, hit in self.hits.items():
            own = state(str(layer), layer, self.address)
            self.states[layer] = Cat(self.at(hit.iso, readable), own[ISO_BITS:])
            for read_side in rounds[number + 1] if number + 1 < len(rounds) else ["output"]:
                heading = heading_of(layer, read_side)
                self.other_states[layer, heading] = [
                    state(f"{layer}to{layer + heading}_{k}", layer + heading, edge.other)
                    for k, edge in enumerate(self.edges[layer, heading])
                ]
        return readable

    def _match(self, cycle: int) -> tuple[int, dict[int, Link]]:
        """Score the edges upstream and choose among them. Return when the links are known, and the links."""
        scored = cycle + self._cycles("output")
        linked = scored + MATCHING_CYCLES
        cut = self.logit_cut(self.fixed.logit.bits)
        links = {}
        for layer in self.frames.layers[1:]:
            edges = self.edges[layer, UPSTREAM]
            matcher = self.add(
                f"matcher{layer}",
                Matcher(self.frames.slots, len(edges), self.fixed.logit.bits),
                cut=cut,
                logits=Cat(logit.signal for logit in self._on_edges("output", layer, "output", cycle)),
                valid=Cat(self.at(edge.valid, scored) for edge in edges),
                senders=Cat(self.at(edge.other, scored) for edge in edges),
                base=self.at(self.base, scored + 2),
                starting=self.at(self.starting, scored + 3),
            )
            links[layer] = Link(*(Timed(getattr(matcher, port), linked) for port in Link._fields))
        return linked, links

    def _label(self, linked: int, links: dict[int, Link]) -> tuple[int, dict[int, list[Value]]]:
        """Name each hit after the head of its chain. Return when that is done, and each layer's labels."""
        start = linked + self.frames.slots
        cycles = -(-max(last - first for first, last in self.frames.segments) // HOPS_A_CYCLE)
        end = start + cycles
        writing = self._writing(linked)
        slot = self.at(Timed(self.framer.slot, 0), start)
        # What the next layer has taken is complete at the frame's last slot.
        last_address = self.at(Timed(self.framer.last_address, 0), start)
        labels: dict[int, list[Value]] = {layer: [] for layer in self.hits}
        for first, last in self.frames.segments:
            for layer in range(first, last + 1):
                name = f"{layer}from{first}"
                way = Cat(links[hop].link.signal for hop in range(layer, first, -1))
                walk = Walk(layer - first, cycles)
                self.add(f"walk{name}", walk, links=way, start=self.at(self.address, start), **writing)
                joined = walk.layer != layer - first
                if layer < last:
                    followers = links[layer + 1].taken.signal
                    taken = self._look_up(f"followed{layer}", last_address, followers, **writing)
                    joined |= self.at(self.wire(f"sends{layer}", choose(list(taken), slot), start), end)
                label = Cat((walk.head - self.at(self.base, end))[:SLOT_BITS], walk.layer[:3], C(1))
                named = self.at(self.hits[layer].valid, end) & joined
                labels[layer].append(self.wire(f"label{name}", Mux(named, label, 0), end).signal)
                self.luts += 7 + 3 * (layer < last)
        return end, labels

    def _send(self, cycle: int, links: dict[int, Link], labels: dict[int, list[Value]]) -> None:
        """Every word of output had its place in the FIFO reserved when its word of input came."""
        stream = self.field_map.streams[-1]
        axi = self.axi(stream)
        data = Signal(len(axi.tdata), name="records")
        for (layer, hit), record in zip(self.hits.items(), stream.split(data), strict=True):
            valid = self.at(hit.valid, cycle)
            fields = dict(zip(("label", "next_label"), labels[layer], strict=False))
            fields |= {"word": Mux(valid, self.at(hit.word, cycle), 0), "valid": valid}
            fields["overflow"] = self.at(hit.overflow, cycle)
            if layer in links:
                fields["logit"] = self.at(links[layer].logit, cycle).as_signed()
            for field, bits in zip(stream.fields, record, strict=True):
                self.m.d.comb += bits.eq(fields.get(field.name, 0))
        flagged = Cat(self.at(hit.overflow, cycle) for hit in self.hits.values()).any()
        word = Cat(data, flagged, self.at(Timed(self.framer.last, 0), cycle))
        depth_bits = address_bits(self.latency + 1)
        inputs = {"reserve": self.framer.reserve, "write": self._writing(cycle)["write"], "ready": axi.tready}
        fifo = self.add("label_fifo", Fifo(len(word), depth_bits), written=word, **inputs)
        self.m.d.comb += [self.framer.room.eq(fifo.room), axi.tvalid.eq(fifo.valid)]
        self.m.d.comb += Cat(axi.tdata, axi.tuser, axi.tlast).eq(fifo.head)
        luts_a_bit = 8 / 7 * 2 ** (depth_bits - 6) + (depth_bits > 6)
        self.luts += len(self.hits) * (WORD_BITS + 22 * luts_a_bit)  # the rest of a record is constant
