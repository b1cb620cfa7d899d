"""Fixed-point number formats, with the rules of `ap_fixed`."""

import re
from typing import Self

import numpy as np
from pydantic import BaseModel, Field


def signed_bits(low: int, high: int) -> int:
    """Return the bits that hold every integer from `low` to `high` in two's complement.

    >>> signed_bits(-8, 7), signed_bits(0, 8)
    (4, 5)
    """
    return max(max(high, 0).bit_length(), max(-low - 1, 0).bit_length()) + 1


def bits_for(low: int, high: int) -> int:
    """Like `signed_bits`, but with no sign bit where none is needed.

    >>> bits_for(-8, 7), bits_for(0, 8)
    (4, 4)
    """
    return signed_bits(low, high) if low < 0 else max(high.bit_length(), 1)


def range_of(bits: int, *, signed: bool) -> tuple[int, int]:
    """Return the lowest and the highest integer of so many bits.

    >>> range_of(4, signed=True), range_of(4, signed=False)
    ((-8, 7), (0, 15))
    """
    low = -(1 << bits - 1) if signed else 0
    return low, low + (1 << bits) - 1


class Format(BaseModel, frozen=True):
    """A fixed-point format: an integer n of `bits` bits stands for n / 2**fraction.

    Example:
        >>> Format(bits=8, fraction=4).encode(np.array([1.5, 100]))
        array([ 24, 127])
    """

    bits: int = Field(ge=1, le=62)
    fraction: int
    signed: bool = True
    rounds: bool = True
    """To the nearest, halves upward (`AP_RND`); otherwise downward (`AP_TRN`)."""
    saturates: bool = True
    """Clip what is out of range (`AP_SAT`); otherwise wrap it (`AP_WRAP`)."""

    @classmethod
    def holding(cls, integers: np.ndarray, fraction: int) -> Self:
        """Return the narrowest signed format for `integers`."""
        return cls(bits=signed_bits(int(integers.min()), int(integers.max())), fraction=fraction)

    @classmethod
    def spanning(cls, values: np.ndarray, bits: int, *, signed: bool = True, share: float = 1) -> Self:
        """Return the finest format of `bits` bits whose range holds `share` of the real `values`."""
        integer_bits = int(np.frexp(np.quantile(np.abs(values), share))[1])
        return cls(bits=bits, fraction=bits - signed - integer_bits, signed=signed)

    @classmethod
    def of_ap_type(cls, name: str) -> Self:
        """The inverse of `ap_type`.

        >>> Format.of_ap_type("ap_ufixed<8,-1>").ap_type
        'ap_ufixed<8,-1,AP_TRN,AP_WRAP>'
        """
        bits, integer_bits = map(int, re.findall(r"-?\d+", name))
        rules = {"signed": "ufixed" not in name, "rounds": "AP_RND" in name, "saturates": "AP_SAT" in name}
        return cls(bits=bits, fraction=bits - integer_bits, **rules)

    @property
    def low(self) -> int:
        return range_of(self.bits, signed=self.signed)[0]

    @property
    def high(self) -> int:
        return range_of(self.bits, signed=self.signed)[1]

    @property
    def ap_type(self) -> str:
        """The C++ type with the same rules.

        >>> Format(bits=8, fraction=6).ap_type
        'ap_fixed<8,2,AP_RND,AP_SAT>'
        """
        rules = f"{'AP_RND' if self.rounds else 'AP_TRN'},{'AP_SAT' if self.saturates else 'AP_WRAP'}"
        return f"ap_{'' if self.signed else 'u'}fixed<{self.bits},{self.bits - self.fraction},{rules}>"

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Return the integers for real `values`."""
        steps = np.floor(np.ldexp(values, self.fraction) + (0.5 if self.rounds else 0))
        return self.limit(np.clip(steps, -(2.0**62), 2.0**62).astype(np.int64))

    def decode(self, integers: np.ndarray) -> np.ndarray:
        """Return the real values of `integers`, exactly."""
        return np.ldexp(integers.astype(np.float64), -self.fraction)

    def cast(self, integers: np.ndarray, fraction: int) -> np.ndarray:
        """Bring `integers` that have `fraction` fractional bits into this format.

        >>> Format(bits=4, fraction=0).cast(np.array([-3, 3, 100]), fraction=1)
        array([-1,  2,  7])
        """
        dropped = fraction - self.fraction
        if dropped <= 0:
            return self.limit(integers << -dropped)
        return self.limit((integers + self.rounding_term(fraction)) >> dropped)

    def rounding_term(self, fraction: int) -> int:
        """What to add to a number with `fraction` fractional bits before its low bits are dropped."""
        return 1 << fraction - self.fraction - 1 if self.rounds and fraction > self.fraction else 0

    def limit(self, integers: np.ndarray | int) -> np.ndarray:
        """Apply the overflow rule."""
        if self.saturates:
            return np.clip(integers, self.low, self.high)
        return (np.asarray(integers) - self.low & (1 << self.bits) - 1) + self.low
