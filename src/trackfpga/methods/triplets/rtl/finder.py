"""Finds the straightest triplet of a middle hit, among 8 x 8 partners, in every cycle."""

from amaranth.hdl import C, Cat, Module, Mux, Value
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from trackfpga.hardware.rtl.blocks import add, choose, chunks, register, wire
from trackfpga.hardware.rtl.verilog import Block
from trackfpga.methods.triplets.rtl.records import HIT, LINK, PARTNER_BITS, PARTNERS, size, window_layout
from trackfpga.methods.triplets.rtl.stages import Stages, delayed

STEP_SHIFT = 3
STEP_BITS = 9
LEAST_STEPS = 16
"""The table of reciprocals has dz in quarters of a mm, from 4 mm to 128 mm."""
INVERSE_FRACTION = 18
PRODUCT_SHIFT = 13
SLOPE_BITS = 12
KINK_BITS = 6
"""Of a kink in one view. A larger one is beyond any cut."""
COST_BITS = KINK_BITS + 2
"""The sum of both views, and above it a bit that rules the pair out."""


class Slopes(Block):
    """dx/dz and dy/dz from one hit to another. They are `usable` if both `exist`, and all is in range."""

    CYCLES = 5
    LINK_CYCLES = 1

    def __init__(self) -> None:
        hits = {"early": In(HIT), "late": In(HIT), "exist": In(1)}
        super().__init__(hits | {"link": Out(LINK), "slopes": Out(2 * SLOPE_BITS), "usable": Out(1)})

    def build(self, m: Module) -> None:
        at = Stages(m)
        # A bank that was never written is unknown to a four-state simulator.
        at.step(**{f"d{axis}": Mux(self.exist, self.late[axis] - self.early[axis], 0) for axis in "xyz"})
        m.d.comb += self.link.eq(Cat(at.dx, at.dy, at.dz))
        at.step(steps=(at.dz + (1 << STEP_SHIFT - 1))[STEP_SHIFT:])
        inverses = [(1 << INVERSE_FRACTION) // max(steps, LEAST_STEPS) for steps in range(1 << STEP_BITS)]
        m.submodules.inverses = table = Memory(
            shape=inverses[0].bit_length(), depth=len(inverses), init=inverses, attrs={"rom_style": "logic"}
        )
        reader = table.read_port(domain="comb")
        m.d.comb += reader.addr.eq(at.steps)
        in_table = (at.steps[:STEP_BITS] >= LEAST_STEPS) & ~at.steps[STEP_BITS:].any()
        at.step(inverse=reader.data, in_table=in_table)
        at.step(x=at.dx * at.inverse, y=at.dy * at.inverse)
        slopes = [product[PRODUCT_SHIFT:] for product in (at.x, at.y)]
        too_steep = Cat(size(slope)[SLOPE_BITS - 1 :] for slope in slopes).any()
        at.step(both=Cat(slope[:SLOPE_BITS] for slope in slopes), in_range=at.in_table & ~too_steep)
        m.d.comb += [self.slopes.eq(at.both), self.usable.eq(at.in_range)]


def least(m: Module, rows: list[Value]) -> Value:
    """Return the first row with the least cost in its low bits, and above it its place. A level a cycle."""
    while len(rows) > 1:
        rows = [
            register(
                m, "lesser", Mux(right[:COST_BITS] < left[:COST_BITS], Cat(right, C(1)), Cat(left, C(0)))
            )
            for left, right in zip(rows[::2], rows[1::2], strict=True)
        ]
    return rows[0]


class Kinks(Block):
    """Compares the slopes of one link with those of eight others. `best` is a cost, and above it a bank."""

    CYCLES = 2 + PARTNER_BITS
    SLOPES_BITS = 2 * SLOPE_BITS + 1

    def __init__(self) -> None:
        links = {"one": In(self.SLOPES_BITS), "others": In(PARTNERS * self.SLOPES_BITS)}
        super().__init__(links | {"best": Out(COST_BITS + PARTNER_BITS)})

    def build(self, m: Module) -> None:
        costs = [self._cost(m, other) for other in chunks(self.others, self.SLOPES_BITS)]
        m.d.comb += self.best.eq(least(m, costs))

    def _cost(self, m: Module, other: Value) -> Value:
        views = zip(chunks(self.one[:-1], SLOPE_BITS), chunks(other[:-1], SLOPE_BITS), strict=True)
        x, y = (size(wire(m, "change", late.as_signed() - early.as_signed())) for early, late in views)
        at = Stages(m)
        ruled_out = Cat(x[KINK_BITS:], y[KINK_BITS:], ~self.one[-1], ~other[-1]).any()
        at.step(x=x[:KINK_BITS], y=y[:KINK_BITS], ruled_out=ruled_out)
        at.step(cost=Cat(at.x + at.y, at.ruled_out))
        return at.cost


class Finder(Block):
    """Takes a middle hit and its windows. Gives the two links and partners with the least kink."""

    CYCLES = Slopes.CYCLES + Kinks.CYCLES + PARTNER_BITS + 1

    def __init__(self, number_bits: int, max_kink: int) -> None:
        window = window_layout(number_bits)
        given = {"middle": In(HIT), "exists": In(1), "before": In(window), "after": In(window)}
        links = {"inward": Out(LINK), "outward": Out(LINK)}
        super().__init__(
            given | links | {"first": Out(number_bits), "last": Out(number_bits), "found": Out(1)}
        )
        self.max_kink = max_kink

    def build(self, m: Module) -> None:
        before = [
            add(m, f"before{bank}", Slopes(), early=own.hit, late=self.middle, exist=own.exists & self.exists)
            for bank, own in enumerate(self.before)
        ]
        after = [
            add(m, f"after{bank}", Slopes(), early=self.middle, late=own.hit, exist=own.exists & self.exists)
            for bank, own in enumerate(self.after)
        ]
        others = Cat(Cat(own.slopes, own.usable) for own in after)
        rows = [
            add(m, f"kinks{bank}", Kinks(), one=Cat(own.slopes, own.usable), others=others).best
            for bank, own in enumerate(before)
        ]
        best = least(m, rows)
        last_bank, first_bank = chunks(best[COST_BITS:], PARTNER_BITS)
        m.d.comb += self.found.eq(register(m, "straight", best[:COST_BITS] <= self.max_kink))
        for bank, links, window, link, number in (
            (first_bank, before, self.before, self.inward, self.first),
            (last_bank, after, self.after, self.outward, self.last),
        ):
            waiting = [
                Cat(
                    delayed(m, "link", own.link, self.CYCLES - 1 - Slopes.LINK_CYCLES),
                    delayed(m, "number", partner.number, self.CYCLES - 1),
                )
                for own, partner in zip(links, window, strict=True)
            ]
            m.d.comb += Cat(link, number).eq(register(m, "chosen", choose(waiting, bank)))
