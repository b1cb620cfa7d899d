"""The devices, and what they hold by their makers' data sheets."""

import re
from typing import Literal, NamedTuple

Family = Literal["xc7", "xcu", "xcup", "ecp5"]
"""As Yosys names them. It has none for Versal, whose LUTs are like those of UltraScale+."""
RESOURCES = ("lut", "ff", "dsp", "bram")


class Part(NamedTuple):
    """What is not known of it is None."""

    family: Family | None = None
    lut: int | None = None
    ff: int | None = None
    dsp: int | None = None
    bram: float | None = None
    """Tiles of 36 kbit."""
    free: bool | None = None
    """Whether it can be built with no paid licence."""

    def share(self, resource: str, used: float) -> float | None:
        total = getattr(self, resource)
        return used / total if total else None


def _amd(family: Family, lut: int, dsp: int, bram: int, *, free: bool = False) -> Part:
    return Part(family, lut, 2 * lut, dsp, bram, free)


def _ecp5(lut: int, dsp: int, bram: int) -> Part:
    return Part("ecp5", lut, lut, dsp, bram, free=True)


DEVICES = {
    "xc7a35t": _amd("xc7", 20_800, 90, 50, free=True),
    "xc7a100t": _amd("xc7", 63_400, 240, 135, free=True),
    "xc7a200t": _amd("xc7", 134_600, 740, 365, free=True),
    "xc7k160t": _amd("xc7", 101_400, 600, 325, free=True),
    "xc7k325t": _amd("xc7", 203_800, 840, 445),
    "xc7k410t": _amd("xc7", 254_200, 1_540, 795),
    "xc7vx485t": _amd("xc7", 303_600, 2_800, 1_030),
    "xc7vx690t": _amd("xc7", 433_200, 3_600, 1_470),
    "xc7z010": _amd("xc7", 17_600, 80, 60, free=True),
    "xc7z020": _amd("xc7", 53_200, 220, 140, free=True),
    "xc7z045": _amd("xc7", 218_600, 900, 545),
    "xcku040": _amd("xcu", 242_400, 1_920, 600),
    "xcku060": _amd("xcu", 331_680, 2_760, 1_080),
    "xcku115": _amd("xcu", 663_360, 5_520, 2_160),
    "xcku3p": _amd("xcup", 162_720, 1_368, 360, free=True),
    "xcku5p": _amd("xcup", 216_960, 1_824, 480, free=True),
    "xcku15p": _amd("xcup", 522_720, 1_968, 984),
    "xcvu9p": _amd("xcup", 1_182_240, 6_840, 2_160),
    "xcvu13p": _amd("xcup", 1_728_000, 12_288, 2_688),
    "xczu3eg": _amd("xcup", 70_560, 360, 216, free=True),
    "xczu7ev": _amd("xcup", 230_400, 1_728, 312, free=True),
    "xczu9eg": _amd("xcup", 274_080, 2_520, 912),
    "xczu11eg": _amd("xcup", 298_560, 2_928, 600),
    "xczu19eg": _amd("xcup", 522_720, 1_968, 984),
    "xczu28dr": _amd("xcup", 425_280, 4_272, 1_080),
    "xck26": _amd("xcup", 117_120, 1_248, 144, free=True),
    "xcu250": _amd("xcup", 1_728_000, 12_288, 2_688, free=True),
    "xcu280": _amd("xcup", 1_303_680, 9_024, 2_016, free=True),
    "xcvc1902": _amd("xcup", 899_840, 1_968, 967),
    "LFE5U-25F": _ecp5(24_288, 28, 28),
    "LFE5U-45F": _ecp5(43_848, 72, 54),
    "LFE5U-85F": _ecp5(83_640, 156, 104),
}
"""A part's name starts with its device's, and goes on with the package and the speed grade."""
BOARDS = {"zcu102": "xczu9eg-ffvb1156-2-e", "zcu104": "xczu7ev-ffvc1156-2-e"}
_FAMILIES: dict[str, Family] = {
    r"x[caq]7": "xc7",
    r"x[caq][kv]u\d{3}": "xcu",
    r"x[caq]([aksv]u\d+p|zu\d|k2\d|u\d|v[cehmp]\d)": "xcup",
    r"lfe5u": "ecp5",
}


def part_named(name: str) -> Part:
    """Return what the name of a part tells. Of a device that is not listed, that may be its family."""
    name = re.sub("^lfe5um(5g)?", "lfe5u", name.lower())  # they only add transceivers
    for device, part in DEVICES.items():
        if re.match(rf"{device.lower()}(?!\d)", name):
            return part
    return Part(next((family for start, family in _FAMILIES.items() if re.match(start, name)), None))
