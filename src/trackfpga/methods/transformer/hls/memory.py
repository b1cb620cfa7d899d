"""The kernel's arrays, from which both its C++ and its memory figure come, and the layers that fit."""

import math
from typing import Any, NamedTuple

from trackfpga.config import Hardware
from trackfpga.core.errors import InputError
from trackfpga.methods.transformer.network import EncoderShape

BLOCK_SHAPES = ((512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1))
"""Words and bits of a half tile of block RAM."""
SETTINGS = (
    *(
        "query_shift",
        "key_shift",
        "value_shift",
        "projection_shift",
        "expand_shift",
        "contract_shift",
        "score_shift",
    ),
    *("norm1_epsilon", "norm1_shift", "norm2_epsilon", "norm2_shift"),
)
"""A layer's numbers that are not weights. With them in memory, one circuit serves every layer."""


class Array(NamedTuple):
    """A memory whose word is a whole row."""

    rows: int
    columns: int
    bits: int

    @property
    def tiles(self) -> float:
        """Of 36 kbit, with all that is lost to their fixed shapes."""
        width = self.columns * self.bits
        return min(math.ceil(self.rows / words) * math.ceil(width / bits) for words, bits in BLOCK_SHAPES) / 2


def weight_rows(shape: EncoderShape) -> dict[str, int]:
    """Return how many rows of `width` weights each matrix of a layer takes, in their order."""
    square = dict.fromkeys(("query", "key", "value", "projection"), shape.width)
    return square | dict.fromkeys(("expand", "contract"), shape.feed_forward)


def constant_words(shape: EncoderShape) -> dict[str, int]:
    biases = {
        f"{name}_biases": rows for name, rows in (weight_rows(shape) | {"contract": shape.width}).items()
    }
    norms = {
        f"norm{number}_{part}": shape.width for number in (1, 2) for part in ("carries", "gains", "offsets")
    }
    return dict.fromkeys(SETTINGS, 1) | biases | norms


def arrays(shape: EncoderShape, layers: int, hits: int) -> dict[str, Array]:
    """All else in the kernel is registers for one tile of hits."""
    return {name: Array(hits, shape.width, 8) for name in ("states", "keys", "values")} | {
        "weights": Array(layers * sum(weight_rows(shape).values()), shape.width, 8),
        "constants": Array(layers * sum(constant_words(shape).values()), 1, 32),
    }


def memory_figures(shape: EncoderShape, layers: int, hardware: Hardware) -> dict[str, Any]:
    own = arrays(shape, layers, hardware.kernel.max_hits).values()
    tiles = sum(array.tiles for array in own)
    figures = {
        "layers": layers,
        "hits": hardware.kernel.max_hits,
        "bits": sum(map(math.prod, own)),
        "bram": tiles,
    }
    return figures | {"bram_share": hardware.device.share("bram", tiles)}


def layers_on_chip(shape: EncoderShape, hardware: Hardware) -> range:
    """Return the layers of `hardware.kernel`, counted from 0."""
    kernel = hardware.kernel
    if kernel.layers:
        if not kernel.layers[0] <= kernel.layers[1] <= shape.layers:
            raise InputError(
                f"`hardware.kernel.layers` is {list(kernel.layers)}, "
                f"but the encoder has layers 1 to {shape.layers}. "
                "Give the first and the last that go on the chip."
            )
        return range(kernel.layers[0] - 1, kernel.layers[1])
    if not hardware.device.bram:
        return range(shape.layers)
    shares = [memory_figures(shape, count + 1, hardware)["bram_share"] for count in range(shape.layers)]
    if shares[0] > kernel.budget:
        raise InputError(
            f"One layer at {kernel.max_hits} hits takes {shares[0]:.1%} of the block RAM of "
            f"{hardware.part}, and "
            f"`hardware.kernel.budget` is {kernel.budget:.1%}. Raise it, or lower `hardware.kernel.max_hits`."
        )
    return range(sum(share <= kernel.budget for share in shares))
