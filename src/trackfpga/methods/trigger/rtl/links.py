"""From logits to links and labels, as in `tracklets.py`."""

from functools import reduce
from itertools import combinations
from operator import or_

from amaranth.hdl import C, Cat, Module, Mux, Value
from amaranth.lib.wiring import In, Out

from trackfpga.hardware.rtl.blocks import chunks, look_up, offset_binary, register, wire
from trackfpga.hardware.rtl.verilog import Block
from trackfpga.methods.trigger.rtl.framing import ADDRESS_BITS, SLOT_BITS

MATCHING_CYCLES = 4
HOPS_A_CYCLE = 3
LINK_BITS = ADDRESS_BITS + 1


class Matcher(Block):
    """Gives each hit in turn its best free edge upstream; of equal edges, that in the lowest lane.

    An edge gives way to the next hit's edge to the same sender, if that is the next hit's best and is better.
    `base` is due two cycles after the edges, `starting` three, and the results follow by four. `link` is the
    sender's address with a bit above it that says there is one, and `taken` marks the senders by slot.
    """

    def __init__(self, slots: int, lanes: int, bits: int) -> None:
        edges = {"valid": In(lanes), "senders": In(lanes * ADDRESS_BITS), "logits": In(lanes * bits)}
        frame = {"base": In(ADDRESS_BITS), "starting": In(1), "cut": In(bits + 1)}
        super().__init__(edges | frame | {"link": Out(LINK_BITS), "logit": Out(bits), "taken": Out(slots)})
        self.lanes = lanes
        self.luts = lanes * (48 + 4 * lanes) + 5 * slots

    def build(self, m: Module) -> None:
        lanes = range(self.lanes)
        pairs = list(combinations(lanes, 2))

        def stages(name: str, values: list[Value], first: int, last: int = 3) -> dict[int, list[Value]]:
            """Return `values`, which belong to the cycle `first`, by cycle."""
            held = {first: values}
            for cycle in range(first + 1, last + 1):
                values = [register(m, f"{name}{n}_at{cycle}", one) for n, one in enumerate(values)]
                held[cycle] = values
            return held

        def is_best(lane: int, rivals: list[Value], cycle: int) -> Value:
            own = [(a, b, wins) for (a, b), wins in zip(pairs, b_wins[cycle], strict=True) if lane in (a, b)]
            lost = (rivals[b] & wins if lane == a else rivals[a] & ~wins for a, b, wins in own)
            return ~reduce(or_, lost, C(0))

        senders = stages("sender", chunks(self.senders, ADDRESS_BITS), 0)
        logits = stages("logit", chunks(self.logits, len(self.logit)), 0)
        rank = [offset_binary(logit) for logit in logits[0]]
        b_wins = stages("second_wins", [rank[b] > rank[a] for a, b in pairs], 0)
        reaches = [logit.as_signed() >= self.cut.as_signed() for logit in logits[0]]
        passes = stages("passes", [self.valid[k] & reaches[k] for k in lanes], 0, 2)
        eligible = []
        for k in lanes:
            # Addresses differ from frame to frame, so no hit gives way to one of the next event.
            better = (senders[0][k] == senders[1][k]) & (rank[k] > offset_binary(logits[1][k]))
            gives_way = passes[1][k] & register(m, f"outbid{k}", better) & is_best(k, passes[1], 1)
            eligible.append(register(m, f"eligible{k}", passes[2][k] & ~gives_way))
        slots = range(len(self.taken))
        wanted = (senders[2][s % self.lanes][:SLOT_BITS] == (self.base + s)[:SLOT_BITS] for s in slots)
        wants = register(m, "wants", Cat(wanted))

        gone = wire(m, "gone", Mux(self.starting, 0, self.taken))
        free = [wire(m, f"free{k}", eligible[k] & ~(wants & gone)[k :: self.lanes].any()) for k in lanes]
        wins = [wire(m, f"wins{k}", free[k] & is_best(k, free, 3)) for k in lanes]
        takes = wire(m, "takes", Cat(wants[s] & wins[s % self.lanes] for s in slots))
        winner = reduce(or_, (Mux(wins[k], Cat(logits[3][k], senders[3][k]), 0) for k in lanes))
        results = register(m, "results", Cat(winner, Cat(free).any(), gone | takes))
        m.d.comb += Cat(self.logit, self.link, self.taken).eq(results)


class Walk(Block):
    """Follows a hit's links upstream, for at most `hops`, to the head of its chain.

    `links` has a link of each layer on the way, the hit's own first, to `write` at `address`. `cycles` after
    the hit's address is given as `start`, `head` is that of the head, and `layer` its hops short of the most.
    """

    def __init__(self, hops: int, cycles: int) -> None:
        writing = {"write": In(1), "address": In(ADDRESS_BITS), "links": In(hops * LINK_BITS)}
        super().__init__(writing | {"start": In(ADDRESS_BITS), "head": Out(ADDRESS_BITS), "layer": Out(4)})
        self.hops = hops
        self.cycles = cycles
        self.luts = hops * (8 + 7)

    def build(self, m: Module) -> None:
        links = chunks(self.links, LINK_BITS)
        reached = Cat(self.start, C(self.hops, len(self.layer)))
        going = C(1)
        for cycle in range(self.cycles):
            # Each read feeds the next, link or no link, which keeps the multiplexers out of that path.
            wanted = reached[:ADDRESS_BITS]
            for hop in range(self.hops)[cycle * HOPS_A_CYCLE :][:HOPS_A_CYCLE]:
                link = look_up(m, f"hop{hop}", wanted, links[hop], self.write, self.address)
                wanted = link[:ADDRESS_BITS]
                going = wire(m, f"going{hop}", going & link[-1])
                reached = Mux(going, Cat(wanted, C(self.hops - hop - 1, len(self.layer))), reached)
            reached = register(m, f"reached_at{cycle + 1}", reached)
            going = register(m, f"going_at{cycle + 1}", going)
        m.d.comb += Cat(self.head, self.layer).eq(reached)
