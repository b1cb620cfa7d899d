"""The kernel's memories, multipliers and loops, from which both its C++ and its figures come."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

from trackfpga.config import Hardware
from trackfpga.core.errors import InputError
from trackfpga.methods.transformer.fixed import INVERSE_FRACTION, SUM_BITS
from trackfpga.methods.transformer.network import EncoderShape

BLOCK_SHAPES = ((512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1))
"""Words and bits of a half tile of block RAM."""
SLICE_SHAPES = ((32, 14), (64, 7))
"""Likewise of eight LUTs that serve as memory."""
DSP_BITS = {"xc7": (25, 18), "ecp5": (18, 18)}
ULTRASCALE_DSP_BITS = 27, 18
USUAL_LANES = 16, 8, 4, 2, 1
AXI_BYTES = 16
"""The width of a Zynq UltraScale+'s ports to its memory."""
TRANSFER_DEPTH = 64
"""Cycles that are assumed for the first beat of an AXI transfer to arrive."""
PASS_DEPTH = 128
"""Stages that are assumed for the main loop: one for each of the 67 bits of the norm's root and quotient,
six for each of the five multiplications in a row, and 31 for memories, adder trees and rounding."""


class Array(NamedTuple):
    """Memories side by side, each with one port to read a whole word and one to write it."""

    banks: int
    words: int
    items: int
    bits: int

    @property
    def size(self) -> int:
        return self.banks * self.words * self.items

    @property
    def luts(self) -> int:
        """A shallow memory would waste block RAM, so it is made of LUTs."""
        slices = [math.ceil(self._width / bits) for words, bits in SLICE_SHAPES if self.words <= words]
        return 8 * self.banks * min(slices, default=0)

    @property
    def tiles(self) -> float:
        """Of 36 kbit, with all that is lost to their fixed shapes."""
        halves = (
            math.ceil(self.words / words) * math.ceil(self._width / bits) for words, bits in BLOCK_SHAPES
        )
        return 0 if self.luts else self.banks * min(halves) / 2

    @property
    def _width(self) -> int:
        return self.items * self.bits


class Products(NamedTuple):
    """Multipliers of one size."""

    number: int
    bits: tuple[int, int]
    """Of the wider and of the narrower factor, with their signs."""

    def dsps(self, ports: tuple[int, int]) -> int:
        """A factor that is too wide is cut into pieces, which lose the port's sign bit."""
        return self.number * min(
            math.prod(math.ceil((bits - 1) / (port - 1)) for bits, port in zip(self.bits, order, strict=True))
            for order in (ports, ports[::-1])
        )


@dataclass(frozen=True)
class Layout:
    """A kernel with some `layers` of an encoder, counted from 0."""

    shape: EncoderShape
    layers: range
    lanes: int
    hardware: Hardware

    @property
    def max_hits(self) -> int:
        return self.hardware.kernel.max_hits

    @property
    def tile(self) -> int:
        """Two hits share each multiplier."""
        return 2 * math.ceil(self.hardware.kernel.tile / 2)

    @property
    def beat(self) -> int:
        return math.gcd(self.shape.width, AXI_BYTES)

    @property
    def outputs(self) -> int:
        """Of the widest dense layer, in whole groups of lanes."""
        return self.lanes * self._groups(max(3 * self.shape.width, self.shape.feed_forward))

    @property
    def passes(self) -> dict[str, int]:
        """A layer's passes over the hits, and the words of weights that each reads from every bank."""
        width, hidden = self.shape.width, self.shape.feed_forward
        return {
            "qkv": self._groups(3 * width),
            "attention": 0,
            "projection": self._groups(width),
            "expand": self._groups(hidden),
            "contract": self._groups(width) * hidden // width,
        }

    @property
    def arrays(self) -> dict[str, Array]:
        """All else in the kernel is registers for the tiles in flight."""
        shape = self.shape
        blocks = self._groups(self.max_hits)
        words = len(self.layers) * sum(self.passes.values())
        return {
            "states": Array(1, self.max_hits, shape.width, 8),
            "work": Array(1, self.max_hits, shape.feed_forward, 8),
            "keys": Array(self.lanes, blocks, shape.width, 8),
            "values": Array(self.lanes, blocks, shape.width, 8),
            "scores": Array(self.lanes, blocks, self.tile * shape.heads, 32),
            "weights": Array(self.lanes, words, shape.width, 8),
            "biases": Array(self.lanes, words, 2, 32),
            "settings": Array(1, 2 * len(self.layers), 3 * shape.width + 3, 32),
        }

    @property
    def weight_bytes(self) -> int:
        return self.arrays["weights"].size

    @property
    def constant_words(self) -> int:
        return self.arrays["biases"].size + self.arrays["settings"].size

    @property
    def products(self) -> dict[str, Products]:
        """Half of the `pairs` take weights and keys, and half take values. The rest are the norm's."""
        width = self.shape.width
        centred = SUM_BITS + 1 + (width - 1).bit_length()
        return {
            "pairs": Products(self.tile * self.lanes * width, (27, 8)),
            "carries": Products(width, (31, 8)),
            "squares": Products(width, (centred, centred)),
            "normals": Products(width, (INVERSE_FRACTION + 2, centred)),
            "gains": Products(width, (20, 10)),
        }

    @property
    def dsps(self) -> int:
        ports = DSP_BITS.get(self.hardware.device.family or "", ULTRASCALE_DSP_BITS)
        return sum(own.dsps(ports) for own in self.products.values())

    def trips(self, hits: int) -> dict[str, int]:
        """Return the trips of the main loop in each pass. The last tile has two or three stages to go."""
        tiles = math.ceil(hits / self.tile)
        return {
            name: (tiles + (2 if words else 3)) * max(words or self._groups(hits), self.tile)
            for name, words in self.passes.items()
        }

    def cycles(self, hits: int) -> dict[str, int]:
        """Return the parts of an event's time, from its first state read to its last state written."""
        trips = self.trips(hits)
        return {
            "transfers": 2 * hits * self.shape.width // self.beat,
            "attention": len(self.layers) * trips.pop("attention"),
            "dense_layers": len(self.layers) * sum(trips.values()),
            "pipeline_depths": len(self.layers) * len(self.passes) * PASS_DEPTH + 2 * TRANSFER_DEPTH,
        }

    @property
    def load_cycles(self) -> int:
        """Of the three transfers that bring the weights, once for all events."""
        return self.weight_bytes // self.beat + self.constant_words + 3 * TRANSFER_DEPTH

    @property
    def memory(self) -> dict[str, Any]:
        arrays = self.arrays.values()
        tiles = sum(array.tiles for array in arrays)
        return {
            "layers": len(self.layers),
            "hits": self.max_hits,
            "bits": sum(map(math.prod, arrays)),
            "bram": tiles,
            "bram_share": self.hardware.device.share("bram", tiles),
            "lutram": sum(array.luts for array in arrays),
        }

    def _groups(self, rows: int) -> int:
        return math.ceil(rows / self.lanes)


def layout_of(shape: EncoderShape, hardware: Hardware) -> Layout:
    """Return the kernel of `hardware.kernel`. It gives up lanes before it gives up layers."""
    kernel = hardware.kernel
    device = hardware.device
    first, last = kernel.layers or (1, shape.layers)
    if not first <= last <= shape.layers:
        raise InputError(
            f"`hardware.kernel.layers` is {[first, last]}, but the encoder has layers 1 to {shape.layers}. "
            "Give the first and the last that go on the chip."
        )

    choices = [range(first - 1, last)] if kernel.layers else [range(count) for count in range(last, 0, -1)]
    for layers, lanes in product(choices, [kernel.lanes] if kernel.lanes else USUAL_LANES):
        layout = Layout(shape, layers, lanes, hardware)
        memory_fits = (layout.memory["bram_share"] or 0) <= (1 if kernel.layers else kernel.budget)
        if memory_fits and (lanes == (kernel.lanes or 1) or layout.dsps <= (device.dsp or math.inf)):
            return layout
    if kernel.layers:
        return layout
    raise InputError(
        f"One layer at {kernel.max_hits} hits takes {layout.memory['bram_share']:.1%} of the block RAM of "
        f"{hardware.part}, and `hardware.kernel.budget` is {kernel.budget:.1%}. "
        "Raise it, or lower `hardware.kernel.max_hits`."
    )
