"""The records that pass between the blocks of the search."""

from amaranth.hdl import Value, signed
from amaranth.lib.data import ArrayLayout, StructLayout

from trackfpga.methods.triplets.nearest import PARTNERS as PARTNERS

OFFSET_BITS, Z_BITS = 15, 16
PARTNER_BITS = PARTNERS.bit_length() - 1
SLOT_BITS = 2
"""Four sorted events can wait for the search, which evens out their sizes."""

HIT = StructLayout({"x": signed(OFFSET_BITS), "y": signed(OFFSET_BITS), "z": signed(Z_BITS)})
LINK = StructLayout({"x": signed(OFFSET_BITS + 1), "y": signed(OFFSET_BITS + 1), "z": 12})
"""From a hit to one in the next station."""


def window_layout(number_bits: int) -> ArrayLayout:
    """A hit's partners in one station, by their bank. `number` is the word in which one came."""
    return ArrayLayout(StructLayout({"hit": HIT, "number": number_bits, "exists": 1}), PARTNERS)


def middle_layout(number_bits: int) -> StructLayout:
    """A hit, and how many precede it in azimuth in the stations on either side."""
    return StructLayout({"hit": HIT, "exists": 1, "before": number_bits + 1, "after": number_bits + 1})


def size(value: Value) -> Value:
    """Return `value`, or its ones' complement if it is negative, which takes no adder."""
    return value[:-1] ^ value[-1].replicate(len(value) - 1)


def magnitude(value: Value) -> Value:
    return size(value) + value[-1]
