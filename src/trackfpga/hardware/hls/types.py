"""The `ap_fixed` types that keep hls4ml's arithmetic exact."""

import math
from collections.abc import Sequence

from trackfpga.nn.dense import Dense
from trackfpga.nn.formats import Format, signed_bits


def exact_format(bits: int, fraction: int, *, signed: bool = True) -> Format:
    """A type that is wide enough never to round or overflow, and so needs no logic for either."""
    return Format(bits=bits, fraction=fraction, signed=signed, rounds=False, saturates=False)


def accumulator(layer: Dense, columns: Sequence[Format]) -> Format:
    """hls4ml casts each product to this type, so it must keep all of their bits."""
    reach, fraction = math.ceil(layer.reach(columns) * (1 + 1e-12)), layer.exact_sum(columns)[2]
    # ap_fixed rounds correctly only if the accumulator has a bit above the result's last.
    return exact_format(max(signed_bits(-reach, reach), fraction - layer.output.fraction + 2), fraction)
