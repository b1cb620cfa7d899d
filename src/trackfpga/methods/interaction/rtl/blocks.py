"""The blocks of a graph core."""

from itertools import pairwise

from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from trackfpga.hardware.rtl.blocks import (
    BlockFifo,
    BlockRam,
    Delay,
    add,
    choose,
    chunks,
    has_room,
    look_up,
    register,
    registered_room,
    wire,
)
from trackfpga.hardware.rtl.verilog import Block


class Intake(Block):
    """The handshake of an input stream. A graph ends after `words` words at the latest.

    Its surplus is swallowed, so a graph beyond the capacity neither stalls the core nor harms the next.
    """

    def __init__(self, words: int) -> None:
        stream = {"tvalid": In(1), "tlast": In(1), "tready": Out(1)}
        super().__init__(stream | {"room": In(1), "take": Out(1), "last": Out(1)})
        self.words = words

    def build(self, m: Module) -> None:
        count = Signal(range(self.words + 1))
        surplus = Signal()
        m.d.comb += [
            self.tready.eq(self.room | surplus),
            self.take.eq(self.tvalid & self.room & ~surplus),
            self.last.eq(self.tlast | (count == self.words - 1)),
        ]
        with m.If(self.take):
            m.d.sync += count.eq(Mux(self.last, 0, count + 1))
        with m.If(self.tvalid & self.tready):
            m.d.sync += surplus.eq(~self.tlast & (surplus | self.last))


class Place(Block):
    """Where the row `index` lies among words of `lanes` rows: {reads zero, lane, word}.

    The first of the `rows` has `first_index`, 0 or 1, and a lower index reads zero. A constant table is
    smaller and faster than a divider. Index 1024 of 1024 rows would double it, and so shares the entry of 0.
    """

    def __init__(self, index_bits: int, lanes: int, rows: int, first_index: int) -> None:
        word_bits = ((rows - 1) // lanes).bit_length()
        zero_bit = word_bits + (lanes - 1).bit_length()
        super().__init__({"index": In(index_bits), "place": Out(zero_bit + 1)})
        self.entry_bits = max((rows - 1).bit_length(), 1)
        entries = 1 << self.entry_bits
        self.places = [1 << zero_bit] * first_index + [0] * (entries - first_index)
        for row in range(max(rows, entries - first_index)):
            word, lane = divmod(row, lanes)
            self.places[(row + first_index) % entries] |= lane << word_bits | word % (1 << word_bits)

    def build(self, m: Module) -> None:
        m.submodules.places = places = Memory(
            shape=len(self.place), depth=len(self.places), init=self.places, attrs={"rom_style": "logic"}
        )
        reader = places.read_port(domain="comb")
        reads_zero = reader.data[-1] & ~self.index[self.entry_bits :].any()
        m.d.comb += [reader.addr.eq(self.index), self.place.eq(Cat(reader.data[:-1], reads_zero))]


class Table(Block):
    """The gather: rows come in order, `lanes` a word, and are looked up by `Place` on `ports` ports at once.

    Graphs follow one another round a ring, so the next ones fill while the oldest is read. That one is all
    here when `complete` is high, and `discard` marks its last `places`. `rows` follows them by a cycle, and
    is not yet registered.
    """

    TO_COMPLETE = 1
    """Cycles from the `write` of a graph's last word."""
    TO_ROWS = 1

    def __init__(self, width: int, lanes: int, ports: int, place_bits: int, depth_bits: int) -> None:
        filling = {"room": Out(1), "reserve": In(1), "write": In(1), "last": In(1)}
        reading = {"complete": Out(1), "discard": In(1), "places": In(ports * place_bits)}
        super().__init__(filling | {"written": In(lanes * width)} | reading | {"rows": Out(ports * width)})
        self.width = width
        self.place_bits = place_bits
        self.word_bits = place_bits - 1 - (lanes - 1).bit_length()
        self.depth_bits = depth_bits

    def build(self, m: Module) -> None:
        reserved_to, written_to, start, graphs_in, graphs_out = (
            Signal(self.depth_bits + 1, name=name)
            for name in ("reserved_to", "written_to", "start", "graphs_in", "graphs_out")
        )
        next_write = wire(m, "next_write", (written_to + 1)[:-1])
        ending = self.write & self.last
        end = look_up(m, "ends", graphs_out[:-1], next_write, ending, graphs_in)
        m.d.comb += [self.room.eq(has_room(reserved_to, start)), self.complete.eq(graphs_in != graphs_out)]
        with m.If(self.reserve):
            m.d.sync += reserved_to.eq(reserved_to + 1)
        with m.If(self.write):
            m.d.sync += written_to.eq(next_write)
        with m.If(ending):
            m.d.sync += graphs_in.eq(graphs_in + 1)
        with m.If(self.discard):
            m.d.sync += [start.eq(end), graphs_out.eq(graphs_out + 1)]

        rows = []
        for port, place in enumerate(chunks(self.places, self.place_bits)):
            address = register(m, f"address{port}", (start + place[: self.word_bits])[: self.depth_bits])
            choice = register(m, f"choice{port}", place[self.word_bits :])
            word = look_up(m, f"copy{port}", address, self.written, self.write, written_to)
            rows.append(Mux(choice[-1], 0, choose(chunks(word, self.width), choice[:-1])))
        m.d.comb += self.rows.eq(Cat(rows))


class BlockTable(Table):
    """A `Table` in block RAM, whose flags are all registers. `rows` follows `places` by four cycles."""

    TO_COMPLETE = BlockFifo.CYCLES
    TO_ROWS = 2 + BlockRam.CYCLES

    def build(self, m: Module) -> None:
        reserved_to, written_to, start = (
            Signal(self.depth_bits + 1, name=name) for name in ("reserved_to", "written_to", "start")
        )
        next_write = wire(m, "next_write", (written_to + 1)[:-1])
        ending = wire(m, "ending", self.write & self.last)
        # It has a place for every word here, so it never fills.
        ends = BlockFifo(len(start), self.depth_bits)
        add(m, "ends", ends, reserve=ending, write=ending, written=next_write, ready=self.discard)
        m.d.comb += self.room.eq(registered_room(m, "ring", self.reserve, reserved_to, start))
        m.d.comb += self.complete.eq(ends.valid)
        with m.If(self.reserve):
            m.d.sync += reserved_to.eq(reserved_to + 1)
        with m.If(self.write):
            m.d.sync += written_to.eq(next_write)
        # Like the places that are added to it, `start` is a cycle late.
        discarded = add(m, "discarded", Delay(1, 1, reset=True), given=self.discard).delayed
        end = register(m, "end", ends.head)
        with m.If(discarded):
            m.d.sync += start.eq(end)

        rows = []
        writing = {"write": self.write, "address": written_to, "written": self.written}
        for port, place in enumerate(chunks(register(m, "given", self.places), self.place_bits)):
            address = register(m, f"address{port}", (start + place[: self.word_bits])[: self.depth_bits])
            copy = BlockRam(len(self.written), self.depth_bits)
            word = add(m, f"copy{port}", copy, wanted=address, **writing).found
            delay = Delay(self.place_bits - self.word_bits, self.TO_ROWS - 1)
            choice = add(m, f"choice{port}", delay, given=place[self.word_bits :]).delayed
            rows.append(Mux(choice[-1], 0, choose(chunks(word, self.width), choice[:-1])))
        m.d.comb += self.rows.eq(Cat(rows))


class RunningSum(Block):
    """The sum of one message feature over a graph's edges so far, for each of `lanes` edges a cycle.

    Edges come sorted by receiver, so a node's sum is the difference of two of these, and no two lanes ever
    write to one place.
    """

    @staticmethod
    def cycles(lanes: int, steps: int) -> int:
        """From `values` to `totals`, with so many adders in a cycle."""
        return (lanes - 1).bit_length() // steps + 1

    def __init__(self, lanes: int, bits: int, sum_bits: int, steps: int) -> None:
        flags = {"valid": In(1), "last": In(1)}
        super().__init__(flags | {"values": In(lanes * bits), "totals": Out(lanes * sum_bits)})
        self.bits = bits
        self.sum_bits = sum_bits
        self.steps = steps

    def build(self, m: Module) -> None:
        sums = [value.as_signed() for value in chunks(self.values, self.bits)]
        flags = Cat(self.valid, self.last)
        # Sklansky's prefix network, with a register wherever a cycle is full.
        for level in range((len(sums) - 1).bit_length()):
            span = 1 << level
            sums = [own + sums[n // span * span - 1] if n & span else own for n, own in enumerate(sums)]
            ends_cycle = (level + 1) % self.steps == 0
            stage = register if ends_cycle else wire
            sums = [stage(m, f"level{level}_{n}", own) for n, own in enumerate(sums)]
            if ends_cycle:
                flags, earlier = Signal(2, name=f"flags{level}"), flags
                m.d.sync += flags.eq(earlier)
        carried = Signal(signed(self.sum_bits))
        totals = [wire(m, f"total{n}", (carried + own)[: self.sum_bits]) for n, own in enumerate(sums)]
        m.d.comb += self.totals.eq(register(m, "held", Cat(totals)))
        valid, last = flags
        with m.If(valid):
            m.d.sync += carried.eq(totals[-1])
        with m.If(valid & last):
            m.d.sync += carried.eq(0)


class RunningMax(Block):
    """The greatest of one message feature over a node's edges so far, for each of `lanes` edges a cycle.

    `nodes` names each edge's node. The edges of one are neighbours, so its maximum lies at the last of them.
    """

    @staticmethod
    def cycles(lanes: int) -> int:
        """From `values` to `totals`."""
        return (lanes - 1).bit_length() + 2

    def __init__(self, lanes: int, bits: int, node_bits: int) -> None:
        given = {"valid": In(1), "last": In(1), "nodes": In(lanes * node_bits), "values": In(lanes * bits)}
        super().__init__(given | {"totals": Out(lanes * bits)})
        self.bits = bits
        self.node_bits = node_bits

    def build(self, m: Module) -> None:
        def greater(continues: Value, own: Value, earlier: Value) -> Value:
            return Mux(continues & (earlier > own), earlier, own)

        nodes = chunks(self.nodes, self.node_bits)
        node_before = Signal(self.node_bits, reset_less=True)
        within_graph = Signal()
        with m.If(self.valid):
            m.d.sync += [node_before.eq(nodes[-1]), within_graph.eq(~self.last)]
        same = [within_graph & (nodes[0] == node_before), *(a == b for a, b in pairwise(nodes))]
        # A lane `continues` if its node is that of the edge before all those that its value covers.
        continues = register(m, "continues", Cat(same))
        values = [own.as_signed() for own in chunks(register(m, "given", self.values), self.bits)]
        valid = register(m, "was_valid", self.valid)
        for level in range((len(values) - 1).bit_length()):
            span = 1 << level
            before = {n: n // span * span - 1 for n in range(len(values)) if n & span}
            values = [
                register(
                    m,
                    f"level{level}_{n}",
                    greater(continues[n], own, values[before[n]]) if n in before else own,
                )
                for n, own in enumerate(values)
            ]
            longer = (own & continues[before.get(n, n)] for n, own in enumerate(continues))
            continues = register(m, f"continues{level}", Cat(longer))
            valid = register(m, f"valid{level}", valid)
        carried = Signal(signed(self.bits), reset_less=True)
        totals = [wire(m, f"total{n}", greater(continues[n], own, carried)) for n, own in enumerate(values)]
        m.d.comb += self.totals.eq(register(m, "held", Cat(totals)))
        with m.If(valid):
            m.d.sync += carried.eq(totals[-1])


class Differences(Block):
    """Each node's own sum of one feature: the running sum at its last edge, less that of the node before.

    `sums` follows `running` by a cycle, and is not yet registered. `valid` and `last` lie beside it.
    """

    def __init__(self, lanes: int, bits: int) -> None:
        super().__init__(
            {"running": In(lanes * bits), "valid": In(1), "last": In(1), "sums": Out(lanes * bits)}
        )
        self.bits = bits

    def build(self, m: Module) -> None:
        up_to = chunks(register(m, "up_to", self.running), self.bits)
        up_to_last_word = Signal(self.bits)
        with m.If(self.valid):
            m.d.sync += up_to_last_word.eq(up_to[-1])
        with m.If(self.valid & self.last):
            m.d.sync += up_to_last_word.eq(0)
        m.d.comb += self.sums.eq(
            Cat((own - before)[: self.bits] for before, own in pairwise([up_to_last_word, *up_to]))
        )
