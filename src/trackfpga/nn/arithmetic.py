"""Fixed-point arithmetic beyond dense layers: curves, division and LayerNorm."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

from trackfpga.nn.formats import Format

SEGMENT_BITS = 6  # a LUT holds one bit of 64 entries
KNOT_GUARD_BITS = 2
FINEST_CURVE = 18


def common_format(columns: Sequence[Format]) -> Format:
    """Return the narrowest signed format that holds every column without loss."""
    fraction = max(column.fraction for column in columns)
    bits = max(column.bits + (not column.signed) - column.fraction for column in columns) + fraction
    return Format(bits=bits, fraction=fraction, rounds=False, saturates=False)


def shifted(integers: np.ndarray, places: int) -> np.ndarray:
    return integers << places if places >= 0 else integers >> -places


class Curve(BaseModel, frozen=True):
    """A function as 64 straight lines of equal length, which span the range of `domain`."""

    domain: Format
    """The input is first brought into this."""
    knots: tuple[int, ...]
    """The 65 values at the ends of the lines."""
    fraction: int
    """Of the knots."""

    @classmethod
    def through(cls, function: Callable[[np.ndarray], np.ndarray], integer_bits: int, output: Format) -> Self:
        """Follow `function` between ±2**integer_bits, as finely as `output` can show."""
        fraction = min(max(output.fraction, SEGMENT_BITS - integer_bits), FINEST_CURVE)
        places = np.linspace(-(2**integer_bits), 2**integer_bits, (1 << SEGMENT_BITS) + 1)
        knots = np.rint(np.ldexp(function(places), fraction + KNOT_GUARD_BITS)).astype(np.int64)
        domain = Format(bits=1 + integer_bits + fraction, fraction=fraction)
        return cls(domain=domain, knots=knots.tolist(), fraction=fraction + KNOT_GUARD_BITS)

    @property
    def low_bits(self) -> int:
        """Those of the input that say how far along its line it is."""
        return self.domain.bits - SEGMENT_BITS

    def run(self, integers: np.ndarray, fraction: int, output: Format) -> np.ndarray:
        line, along = np.divmod(self.domain.cast(integers, fraction) - self.domain.low, 1 << self.low_bits)
        knots = np.array(self.knots)
        exact = (knots[line] << self.low_bits) + np.diff(knots)[line] * along
        return output.cast(exact, self.fraction + self.low_bits)


def divided(dividends: np.ndarray, divisors: np.ndarray, fraction: int, output: Format) -> np.ndarray:
    """Return the exact quotient in `output`. The dividends have `fraction` more fractional bits."""
    return output.cast(shifted(dividends, output.fraction + 1 - fraction) // divisors, output.fraction + 1)


def variance_floor(epsilon: float, width: int, fraction: int) -> int:
    """Return LayerNorm's epsilon on the scale of `width * sum(x**2) - sum(x)**2`."""
    return max(1, round(epsilon * width**2 * 4.0**fraction))


def normalized(integers: np.ndarray, fraction: int, epsilon: float, output: Format) -> np.ndarray:
    """Bring each row to a mean of 0 and a variance of 1. Only the square root is rounded down on the way."""
    width = integers.shape[1]
    total = integers.sum(axis=1, keepdims=True)
    squares = np.square(integers).sum(axis=1, keepdims=True)
    variance = width * squares - total**2 + variance_floor(epsilon, width, fraction)
    root = np.sqrt(variance).astype(np.int64)
    root -= root**2 > variance  # a float is off by one at most
    root += (root + 1) ** 2 <= variance
    return divided(width * integers - total, root, 0, output)
