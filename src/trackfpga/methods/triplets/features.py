"""The network's inputs. They are integers, so that a chip can equal them."""

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros

from trackfpga.core.compiling import compiled, inlined
from trackfpga.methods.triplets.planes import SLOPE_FRACTION, link

FEATURES = ("kink", "dz_before", "dz_after", "slope", "miss", "vertex", "gaps", "crowd")


@inlined
def log8(value: int) -> int:
    """About 8 log2(value + 1): the place of the leading one, and the three bits after it."""
    value = value + 1
    place = 63 - leading_zeros(value)  # type: ignore[call-arg]
    return 8 * place + ((value << 3 >> place) & 7)


@compiled
def triplet_features(hits: np.ndarray, starts: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Logarithms turn quotients into differences. docs/velo.md gives the meaning of each."""
    features = np.empty((index.shape[1], len(FEATURES)), np.int8)
    for row in range(index.shape[1]):
        a, b, c = index[0, row], index[1, row], index[2, row]
        (x0, y0, _), (x1, y1, _), (sx, sy, _) = link(hits, a, b), link(hits, b, c), link(hits, a, c)
        x, y, z, cell = hits[b, 0], hits[b, 1], hits[b, 2], hits[b, 4]
        square = sx * sx + sy * sy
        slope = log8(square)
        # The z at which the line comes nearest the beam, times the squared slope.
        vertex = (z * square >> SLOPE_FRACTION) - (x * sx + y * sy)
        values = (
            log8((x1 - x0) ** 2 + (y1 - y0) ** 2) // 2 - 56,
            2 * log8(abs(z - hits[a, 2])) - 216,
            2 * log8(abs(hits[c, 2] - z)) - 216,
            slope // 2 - 96,
            log8(abs(x * sy - y * sx)) - slope // 2 - 56,
            log8(abs(vertex)) - slope + 16,
            8 * ((cell - hits[a, 4]) % 2 + (hits[c, 4] - cell) % 2) + 24 * (hits[c, 4] - hits[a, 4] - 4),
            2 * log8(starts[cell + 1] - starts[cell]) - 88,
        )
        for column in range(len(FEATURES)):
            features[row, column] = min(max(values[column], -64), 63)
    return features
