"""A program in Verilog. In each phase, cycles count from the start of one of its words."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from amaranth.hdl import Cat, Const, Signal, Value

from trackfpga.hardware.rtl.pipeline import Pipeline, Timed
from trackfpga.methods.interaction.program import ENDS, Column, End
from trackfpga.methods.interaction.rtl.blocks import Differences, Intake, Place, RunningMax, RunningSum
from trackfpga.methods.interaction.rtl.layout import Layout, Round
from trackfpga.methods.interaction.rtl.phases import EDGE_ENCODER, NODE_ENCODER, ONE, Phase, Total
from trackfpga.methods.interaction.rtl.words import BY_SENDER, SO_FAR

KEEP = "keep"


class Group(NamedTuple):
    """A signal with the same fields for each lane. A key is a `Column`, a `Total` or a link's name."""

    timed: Timed
    bits: dict[Any, int]


class Rows(NamedTuple):
    """A word of nodes or edges on its way through a phase. All that it holds is there by `cycle`."""

    needs: list[Value]
    """What must be high for `take` to start one: room wherever its results go, and all that it looks up."""
    take: Timed
    last: Timed
    lanes: int
    groups: tuple[Group, ...]
    """The first has the links: the `Place` of a node's last edges, or of an edge's ends, with its `tkeep`."""
    cycle: int = 0

    def adding(self, group: Group) -> "Rows":
        return self._replace(groups=(*self.groups, group), cycle=max(self.cycle, group.timed.cycle))


class EdgeScorer(Pipeline):
    """A network that scores the edges of a stream of graphs. README.md describes the ports.

    Its phases work on different graphs at once. No pipeline ever stalls: a word starts only when there is
    room for its result. A signal named after a phase holds its results, and `x_at3` is `x` in cycle 3.
    """

    def __init__(self, layout: Layout) -> None:
        super().__init__(layout.field_map)
        self.layout = layout
        self.packets_in_flight = layout.graphs_in_flight
        self._looked_up = layout.to_rows + 1  # what a table gives needs a register
        self._rooms: list[tuple[Signal, list[Value]]] = []
        phases = layout.phases
        nodes = self._compute(phases[NODE_ENCODER], self._take("node", layout.capacity_words.nodes))
        edges = self._compute(phases[EDGE_ENCODER], self._take("edge", layout.capacity_words.edges))
        if edges.cycle:
            edges = self._buffer("edge_fifo0", edges, phases[EDGE_ENCODER].keeps)
        for number, own in enumerate(layout.rounds):
            nodes, edges = self._pass_messages(number, own, nodes, edges)
        edges = self._on_edges(len(layout.rounds), phases[-1], nodes, edges)
        keep = self.wire("keep", Cat(self._pick(edges, [KEEP], 0)))
        logits = [
            self.wire(f"logit{lane}", logit, edges.cycle)
            for lane, logit in enumerate(self._pick(edges, phases[-1].gives, edges.cycle))
        ]
        edges.needs.append(
            self.send_scores(
                edges.take, edges.last, keep, logits, layout.depth_bits["score_fifo"], layout.deep
            )
        )
        self.m.d.comb += [room.eq(Cat(needs).all()) for room, needs in self._rooms]

    def _needs(self, room: Signal) -> list[Value]:
        self._rooms.append((room, []))
        return self._rooms[-1][1]

    def _group(self, timed: Timed, keys: Sequence[Any]) -> Group:
        return Group(timed, {key: self.layout.bits([key]) for key in keys})

    def _pick(self, rows: Rows, keys: Sequence[Any], cycle: int) -> list[Value]:
        """Return these fields side by side, for each lane, as they are in `cycle`."""

        def field(key: Any, lane: int) -> Value:
            if key == ONE:
                return Const(1, 1)
            timed, bits = next(group for group in rows.groups if key in group.bits)
            first = (
                lane * sum(bits.values())
                + dict(zip(bits, accumulate(bits.values(), initial=0), strict=False))[key]
            )
            return self.at(timed, cycle)[first : first + bits[key]]

        return [Cat(field(key, lane) for key in keys) for lane in range(rows.lanes)]

    def _take(self, kind: str, words: int) -> Rows:
        stream = self.field_map.streams[kind == "edge"]
        axi = self.axi(stream)
        intake = self.add(f"{kind}_intake", Intake(words), tvalid=axi.tvalid, tlast=axi.tlast)
        self.m.d.comb += axi.tready.eq(intake.tready)
        c = self.layout
        count = c.fixed.program.width(f"{kind}s")
        links = []
        for lane, record in enumerate(axi.records):
            link: dict[str, Value] = {}
            for field, index in zip(stream.fields[count:], record[count:], strict=True):
                rows = (c.node_lanes, c.capacity.nodes) if field.name in ENDS else (c.lanes, c.capacity.edges)
                place = Place(
                    len(index), *rows, first_index=int(kind == "node")
                )  # a count is 0 before the first edge
                link[field.name] = self.add(f"{kind}_link{lane}_{len(link)}", place, index=index).place
            links.append(link | ({KEEP: axi.keep[lane]} if kind == "edge" else {}))
        linked = self.wire(f"{kind}_links", Cat(value for link in links for value in link.values()))
        groups = [Group(linked, {key: len(value) for key, value in links[0].items()})]
        if count:
            features = self.wire(f"{kind}s", Cat(record[:count] for record in axi.records))
            groups.append(self._group(features, [Column(f"{kind}s", place) for place in range(count)]))
        flags = Timed(intake.take, 0), Timed(intake.last, 0)
        return Rows(self._needs(intake.room), *flags, stream.lanes, tuple(groups))

    def _compute(self, phase: Phase, rows: Rows) -> Rows:
        if not phase.operations:
            return rows
        lane = self.layout.lane_modules[phase.name]
        given = self._pick(rows, phase.reads, rows.cycle)
        results = [
            self.lane(f"{phase.name}_{number}", lane, row, rows.cycle) for number, row in enumerate(given)
        ]
        joined = self.wire(f"{phase.name}_results", Cat(own.signal for own in results), results[0].cycle)
        return rows.adding(self._group(joined, phase.gives))

    def _buffer(self, name: str, rows: Rows, keys: Sequence[Column]) -> Rows:
        """Keep the links and some columns in a FIFO, until the next phase takes them."""
        links = rows.groups[0]
        parts = {
            "last": self.at(rows.last, rows.cycle),
            "links": self.at(links.timed, rows.cycle),
            "features": Cat(self._pick(rows, keys, rows.cycle)),
        }
        word = Cat(parts.values())
        inputs = {
            "reserve": rows.take.signal,
            "write": self.at(rows.take, rows.cycle, reset=True),
            "written": word,
        }
        fifo = self.add(name, self.layout.fifo(len(word), self.layout.depth_bits[name]), **inputs)
        rows.needs.append(fifo.room)
        room = Signal(name=f"{name}_next_room")
        take = self.wire(f"{name}_take", fifo.valid & room)
        last, linked, features = head = [
            Timed(Signal(len(part), name=f"{name}_{key}"), 0) for key, part in parts.items()
        ]
        self.m.d.comb += [fifo.ready.eq(take.signal), Cat(own.signal for own in head).eq(fifo.head)]
        return Rows(
            self._needs(room),
            take,
            last,
            rows.lanes,
            (Group(linked, links.bits), self._group(features, keys)),
        )

    def _table(self, name: str, rows: Rows, keys: Sequence[Any], reader: Rows, links: Sequence[str]) -> Timed:
        """Fill a table with some fields of `rows`. Return the rows at each of the reader's `links`."""
        places = Cat(self._pick(reader, links, 0))
        ports = reader.lanes * len(links)
        written = Cat(self._pick(rows, keys, rows.cycle))
        table = self.add(
            name,
            self.layout.table(
                len(written) // rows.lanes,
                rows.lanes,
                ports,
                len(places) // ports,
                self.layout.depth_bits[name],
            ),
            reserve=rows.take.signal,
            write=self.at(rows.take, rows.cycle, reset=True),
            last=self.at(rows.last, rows.cycle),
            written=written,
            discard=reader.take.signal & reader.last.signal,
            places=places,
        )
        rows.needs.append(table.room)
        reader.needs.append(table.complete)
        return Timed(table.rows, table.TO_ROWS)

    def _on_edges(self, number: int, phase: Phase, nodes: Rows, edges: Rows) -> Rows:
        found = self._table(f"node_table{number}", nodes, phase.gathers, edges, ENDS)
        bits = {
            column._replace(end=end): self.layout.bits([column]) for end in ENDS for column in phase.gathers
        }
        edges = self._compute(phase, edges.adding(Group(found, bits)))
        return edges._replace(cycle=max(edges.cycle, self._looked_up))

    def _pass_messages(self, number: int, own: Round, nodes: Rows, edges: Rows) -> tuple[Rows, Rows]:
        """Send a message along each edge, and update each node with the totals of its edges' messages."""
        sent = self._on_edges(number, own.edges, nodes, edges)
        waiting = self._buffer(f"node_fifo{number}", nodes, own.edges.bypass)._replace(cycle=self._looked_up)
        for end, totals in own.totals.items():
            name = f"{'sent_' * (end == 'sender')}sum_table{number}"
            in_order = sent if end == "receiver" else self._by_sender(number, own, sent)
            found = self._table(
                name, self._running(name, in_order, end, totals), totals, waiting, [SO_FAR[end]]
            )
            waiting = self._node_totals(name, waiting, self._group(found, totals))
        return self._compute(own.nodes, waiting), self._buffer(
            f"edge_fifo{number + 1}", sent, own.edges.keeps
        )

    def _node_totals(self, name: str, nodes: Rows, running: Group) -> Rows:
        """Add each node's totals, from the running ones at its last edge. A maximum is already its own."""
        cycle = self._looked_up
        flags = {"valid": self.at(nodes.take, cycle, reset=True), "last": self.at(nodes.last, cycle)}
        found = nodes.adding(running)
        for place, (total, bits) in enumerate(running.bits.items()):
            if not total.is_max:
                given = Cat(self._pick(found, [total], running.timed.cycle))
                block = self.add(
                    f"{name}_differences{place}", Differences(nodes.lanes, bits), running=given, **flags
                )
                nodes = nodes.adding(Group(Timed(block.sums, cycle), {total: bits}))
        return nodes.adding(running)  # the first group with a field counts

    def _by_sender(self, number: int, own: Round, sent: Rows) -> Rows:
        """Go over the messages again, in the order of their senders, so that a node's are neighbours."""
        order = self._buffer(f"order_fifo{number}", sent._replace(cycle=0), [ONE])
        bits: dict[Any, int] = {column: self.layout.bits([column]) for column in own.resent}
        if any(total.is_max for total in own.totals["sender"]):
            bits["sender"] = sent.groups[0].bits["sender"]
        found = self._table(f"message_table{number}", sent, list(bits), order, [BY_SENDER])
        return order._replace(groups=(Group(found, bits),), cycle=self._looked_up)

    def _running(self, name: str, edges: Rows, end: End, totals: Sequence[Total]) -> Rows:
        """Return the edges with the totals so far. Those of one node must be neighbours."""
        flags = {
            "valid": self.at(edges.take, edges.cycle, reset=True),
            "last": self.at(edges.last, edges.cycle),
        }
        result = edges
        for place, total in enumerate(totals):
            bits = self.layout.bits([total._replace(is_max=True)])
            messages = self._pick(edges, [total.message], edges.cycle)
            inputs = flags | {"values": Cat(Cat(own, 0)[:bits] for own in messages)}
            if total.is_max:
                nodes = self._pick(edges, [end], edges.cycle)
                block: Any = RunningMax(edges.lanes, bits, len(nodes[0]))
                inputs["nodes"] = Cat(nodes)
            else:
                block = RunningSum(edges.lanes, bits, self.layout.bits([total]), self.layout.steps)
            self.add(f"{name}_running{place}", block, **inputs)
            result = result.adding(
                self._group(Timed(block.totals, edges.cycle + self.layout.running_cycles(total)), [total])
            )
        return result
