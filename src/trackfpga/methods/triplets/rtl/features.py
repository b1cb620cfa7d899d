"""The network's inputs for a triplet. Logarithms turn each quotient into a difference."""

from amaranth.hdl import C, Cat, Module, Mux, Value
from amaranth.lib.wiring import In, Out

from trackfpga.hardware.rtl.blocks import add, wire
from trackfpga.hardware.rtl.verilog import Block
from trackfpga.methods.triplets.nearest import FEATURES
from trackfpga.methods.triplets.rtl.records import HIT, LINK, size
from trackfpga.methods.triplets.rtl.stages import Stages
from trackfpga.nn.perceptron.fixed import FEATURE

MANTISSA_BITS = 3
VERTEX_SHIFT = 6
"""It brings the factors of `vertex` within one DSP."""


class Logarithm(Block):
    """About 8 log2(value + 1): the place of the leading one, and the three bits after it."""

    LEVELS = 6
    CYCLES = 1 + LEVELS // 2

    def __init__(self, bits: int) -> None:
        super().__init__({"value": In(bits), "log": Out(bits.bit_length() + MANTISSA_BITS)})

    def build(self, m: Module) -> None:
        at = Stages(m)
        at.step(rest=self.value + 1)
        rest = Cat(C(0, MANTISSA_BITS), at.rest)
        place: Value = C(0)
        for level in reversed(range(self.LEVELS)):  # keep the half that has the leading one
            kept = (1 << level) + MANTISSA_BITS
            if len(rest) > kept:
                is_high = wire(m, "is_high", rest[kept:].any())
                rest = wire(m, "half", Mux(is_high, rest[1 << level :], rest[:kept])[:kept])
                place = Cat(is_high, place)
            if level % 2 == 0:
                at.step(rest=rest, place=place)
                rest, place = at.rest, at.place
        m.d.comb += self.log.eq(Cat(rest[:MANTISSA_BITS], place))


def _clipped(value: Value) -> Value:
    beyond = size(value)[FEATURE.bits - 1 :].any()
    return Mux(beyond, Cat((~value[-1]).replicate(FEATURE.bits - 1), value[-1]), value[: FEATURE.bits])


class Features(Block):
    """README.md has the formulas. `crowd` is the number of hits in the middle station."""

    CYCLES = 6 + Logarithm.CYCLES + 2

    def __init__(self, count_bits: int) -> None:
        triplet = {"middle": In(HIT), "inward": In(LINK), "outward": In(LINK), "crowd": In(count_bits)}
        super().__init__(triplet | {"features": Out(len(FEATURES) * FEATURE.bits)})

    def build(self, m: Module) -> None:
        u, v = self.inward, self.outward
        at = Stages(m, x=self.middle.x, y=self.middle.y, z=self.middle.z, uz=u.z, vz=v.z, crowd=self.crowd)
        at.step(
            dx=(u.x + v.x)[: len(u.x)].as_signed(),
            dy=(u.y + v.y)[: len(u.y)].as_signed(),
            dz=u.z + v.z,
            ux_vz=u.x * v.z,
            vx_uz=v.x * u.z,
            uy_vz=u.y * v.z,
            vy_uz=v.y * u.z,
        )
        at.step(
            kink_x=at.ux_vz - at.vx_uz,
            kink_y=at.uy_vz - at.vy_uz,
            dx_dx=at.dx * at.dx,
            dy_dy=at.dy * at.dy,
            x_dx=at.x * at.dx,
            y_dy=at.y * at.dy,
            x_dy=at.x * at.dy,
            y_dx=at.y * at.dx,
        )
        at.step(
            kink=size(at.kink_x) + size(at.kink_y),
            square=at.dx_dx[:-1] + at.dy_dy[:-1],
            along=at.x_dx + at.y_dy >> VERTEX_SHIFT,
            cross=at.x_dy - at.y_dx,
        )
        along = at.along[:-VERTEX_SHIFT].as_signed()
        at.step(z_square=at.z * at.square[VERTEX_SHIFT:], dz_along=at.dz * along, across=size(at.cross))
        at.step(signed_vertex=at.z_square - at.dz_along)
        at.step(vertex=size(at.signed_vertex))
        names = ("kink", "uz", "vz", "dz", "square", "across", "vertex", "crowd")
        values = {name: getattr(at, name) for name in names}
        logs = {
            name: add(m, f"log_{name}", Logarithm(len(own)), value=own).log for name, own in values.items()
        }
        at.wait(Logarithm.CYCLES, **logs)
        features = {
            "kink": at.kink - at.uz - at.vz + 48,
            "dz_before": at.uz.shift_left(1) - 160,
            "dz_after": at.vz.shift_left(1) - 160,
            "slope": at.square - at.dz.shift_left(1) + 8,
            "miss": at.across - (at.square >> 1) - 56,
            "vertex": at.vertex - at.square - 24,
            "z": at.z >> 9,
            "crowd": at.crowd.shift_left(1) - 104,
        }
        at.step(**features)
        at.step(clipped=Cat(_clipped(getattr(at, name)) for name in features))
        m.d.comb += self.features.eq(at.clipped)
