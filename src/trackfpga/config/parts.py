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


PARTS = {
    "xczu7ev-ffvc1156-2-e": Part("xcup", lut=230_400, ff=460_800, dsp=1_728, bram=312),
    "xczu9eg-ffvb1156-2-e": Part("xcup", lut=274_080, ff=548_160, dsp=2_520, bram=912),
    "xczu11eg-ffvc1760-2-e": Part("xcup", lut=298_560, ff=597_120, dsp=2_928, bram=600),
    "xcku115-flvb2104-2-e": Part("xcu", lut=663_360, ff=1_326_720, dsp=5_520, bram=2_160),
    "xcvu9p-flga2104-2-e": Part("xcup", lut=1_182_240, ff=2_364_480, dsp=6_840, bram=2_160),
}
