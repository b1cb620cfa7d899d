"""The devices, and what they hold."""

from typing import NamedTuple


class Part(NamedTuple):
    family: str
    """Its name in Yosys."""
    lut: int
    ff: int
    dsp: int
    bram: int
    """Tiles of 36 kbit."""


PARTS = {"xczu11eg-ffvc1760-2-e": Part("xcup", lut=298_560, ff=597_120, dsp=2_928, bram=600)}
