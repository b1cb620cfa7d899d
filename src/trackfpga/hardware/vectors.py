"""What the test vectors of all cores share."""

from pathlib import Path

import numpy as np

from trackfpga.nn.formats import Format

VECTORS_HEADER = Path(__file__).with_name("vectors.h")


def extreme_features(number: Format, rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
    """Drawing from twice the range puts half of the values at its ends."""
    return rng.integers(2 * number.low, 2 * number.high + 1, (rows, columns)).clip(number.low, number.high)
