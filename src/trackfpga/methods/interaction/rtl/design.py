"""An interaction network in Verilog. In each phase, cycles count from the start of one of its words."""

from typing import Any, NamedTuple

from amaranth.hdl import Cat, Signal, Value

from trackfpga.hardware.rtl.blocks import Fifo, chunks
from trackfpga.hardware.rtl.pipeline import Pipeline, Timed
from trackfpga.methods.interaction.rtl.blocks import Differences, Intake, Place, RunningSum, Table
from trackfpga.methods.interaction.rtl.layout import Layout, Round
from trackfpga.methods.interaction.wiring import OUTPUT


class Rows(NamedTuple):
    """A word of nodes or edges. The phase that it goes to drives `room`; only then may `take` start it."""

    room: Signal
    take: Timed
    last: Timed
    links: Timed
    """The `Place` of each node's last edge, or those of each edge's receiver and sender, with its `tkeep`."""
    features: Timed


class EdgeScorer(Pipeline):
    """An interaction network that scores a stream of graphs. README.md describes the ports.

    Its phases work on different graphs at once. No pipeline ever stalls: a word starts only when there is
    room for its result. A signal named after a block holds its results, and `x_at3` is `x` in cycle 3.
    """

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout.field_map)
        self.layout = layout
        nodes = self._take("node", layout.capacity_words.nodes)
        edges = self._take("edge", layout.capacity_words.edges)
        if layout.to_encoded.nodes:
            nodes = self._encode("node_encoder", nodes)
        if layout.to_encoded.edges:
            edges = self._buffer("edge_fifo0", self._encode("edge_encoder", edges))
        for number, own in enumerate(layout.rounds):
            nodes, edges = self._pass_messages(number, own, nodes, edges)
        table, logits = self._on_edges(len(layout.rounds), OUTPUT, nodes, edges)
        keep = self.wire("keep", Cat(link[-1] for link in self._by_lane(edges.links.signal)))
        room = self.send_scores(edges.take, edges.last, keep, logits, layout.depth_bits["score_fifo"])
        self.m.d.comb += [nodes.room.eq(table.room), edges.room.eq(table.complete & room)]

    def _by_lane(self, edges: Value) -> list[Value]:
        return chunks(edges, len(edges) // self.layout.lanes)

    def _take(self, kind: str, words: int) -> Rows:
        axi = self.axi(self.field_map.streams[kind == "edge"])
        intake = self.add(f"{kind}_intake", Intake(words), tvalid=axi.tvalid, tlast=axi.tlast)
        self.m.d.comb += axi.tready.eq(intake.tready)
        c = self.layout
        count = c.fixed.wiring.width(f"{kind}s")
        node_rows = c.node_lanes, c.capacity.nodes, 0
        edge_rows = c.lanes, c.capacity.edges, 1  # `edges_so_far` is 0 before the first edge
        links = []
        for lane, record in enumerate(axi.records):
            for end, index in enumerate(record[count:]):
                place = Place(len(index), *(node_rows if kind == "edge" else edge_rows))
                links.append(self.add(f"{kind}_link{lane}_{end}", place, index=index).place)
            if kind == "edge":
                links.append(axi.keep[lane])
        features = self.wire(f"{kind}s", Cat(record[:count] for record in axi.records))
        flags = Timed(intake.take, 0), Timed(intake.last, 0)
        return Rows(intake.room, *flags, self.wire(f"{kind}_links", Cat(links)), features)

    def _lanes(self, block: str, rows: list[Any], cycle: int) -> list[Timed]:
        lane = self.layout.lane_modules[block]
        return [self.lane(f"{block}_{number}", lane, row, cycle) for number, row in enumerate(rows)]

    def _joined(self, block: str, results: list[Timed]) -> Timed:
        return self.wire(block, Cat(result.signal for result in results), results[0].cycle)

    def _encode(self, block: str, rows: Rows) -> Rows:
        given = chunks(rows.features.signal, self.layout.bits(self.layout.fixed.wiring.steps[block].rows))
        return rows._replace(features=self._joined(block, self._lanes(block, given, 0)))

    def _buffer(self, name: str, rows: Rows, *others: Value) -> Rows:
        """Keep rows in a FIFO until the next phase takes them. `others` must be high too for one to start."""
        end = rows.features.cycle
        parts = {key: self.at(getattr(rows, key), end) for key in ("last", "links", "features")}
        word = Cat(parts.values())
        inputs = {"reserve": rows.take.signal, "write": self.at(rows.take, end, reset=True), "written": word}
        fifo = self.add(name, Fifo(len(word), self.layout.depth_bits[name]), **inputs)
        room = Signal(name=f"{name}_next_room")
        take = self.wire(f"{name}_take", fifo.valid & room)
        head = [Signal(len(part), name=f"{name}_{key}") for key, part in parts.items()]
        self.m.d.comb += [
            rows.room.eq(Cat(fifo.room, others).all()),
            fifo.ready.eq(take.signal),
            Cat(head).eq(fifo.head),
        ]
        return Rows(room, take, *(Timed(part, 0) for part in head))

    def _table(self, name: str, lanes: int, rows: Rows, reader: Rows, places: list[Value]) -> Table:
        """Fill a table with the features of `rows`, in which the phase of `reader` looks up `places`."""
        end = rows.features.cycle
        width = len(rows.features.signal) // lanes
        return self.add(
            name,
            Table(width, lanes, len(places), len(places[0]), self.layout.depth_bits[name]),
            reserve=rows.take.signal,
            write=self.at(rows.take, end, reset=True),
            last=self.at(rows.last, end),
            written=rows.features.signal,
            discard=reader.take.signal & reader.last.signal,
            places=Cat(places),
        )

    def _on_edges(self, number: int, block: str, nodes: Rows, edges: Rows) -> tuple[Table, list[Timed]]:
        """Run `block` on each edge's receiver, sender and own features."""
        links = self._by_lane(edges.links.signal)
        ends = [end for link in links for end in chunks(link[:-1], len(link) // 2)]
        table = self._table(f"node_table{number}", self.layout.node_lanes, nodes, edges, ends)
        rows = zip(self._by_lane(table.rows), self._by_lane(self.at(edges.features, 1)), strict=True)
        return table, self._lanes(block, list(rows), 1)

    def _pass_messages(self, number: int, own: Round, nodes: Rows, edges: Rows) -> tuple[Rows, Rows]:
        """Send a message along each edge, and update each node with the sum of those that it receives."""
        c = self.layout
        node_table, messages = self._on_edges(number, own.edge_block, nodes, edges)
        waiting = self._buffer(f"node_fifo{number}", nodes, node_table.room)
        running = edges._replace(features=self._running_sums(number, own, edges, messages))
        last_edges = chunks(waiting.links.signal, len(waiting.links.signal) // c.node_lanes)
        table = self._table(f"sum_table{number}", c.lanes, running, waiting, last_edges)
        sent = edges._replace(features=self._joined(own.edge_block, messages))
        edges = self._buffer(f"edge_fifo{number + 1}", sent, node_table.complete, table.room)

        differences = self.add(
            f"node_sums{number}",
            Differences(c.node_lanes, own.features, own.sum_bits),
            running=table.rows,
            valid=self.at(waiting.take, 2, reset=True),
            last=self.at(waiting.last, 2),
        )
        features = chunks(self.at(waiting.features, 2), c.bits(c.node_tensors[number]))
        rows = zip(features, chunks(differences.sums, table.width), strict=True)
        updated = self._joined(own.node_block, self._lanes(own.node_block, list(rows), 2))
        room = Signal(name=f"{own.node_block}_room")
        self.m.d.comb += waiting.room.eq(table.complete & room)
        return waiting._replace(room=room, features=updated), edges

    def _running_sums(self, number: int, own: Round, edges: Rows, messages: list[Timed]) -> Timed:
        valid = self.at(edges.take, own.to_message, reset=True)
        last = self.at(edges.last, own.to_message)
        by_feature = zip(*(chunks(message.signal, own.message.bits) for message in messages), strict=True)
        sums = []
        for feature, values in enumerate(by_feature):
            block = RunningSum(self.layout.lanes, own.signed_bits, own.sum_bits)
            signed = Cat(value if own.message.signed else Cat(value, 0) for value in values)
            self.add(f"running_sum{number}_{feature}", block, valid=valid, last=last, values=signed)
            sums.append(chunks(block.sums, own.sum_bits))
        return self.wire(f"running_sums{number}", Cat(zip(*sums, strict=True)), own.to_sum)
