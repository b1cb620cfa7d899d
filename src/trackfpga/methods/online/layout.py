"""The FTS in the chip's units, and the sizes of its words.

A position counts 1/256 of a column, towards -x as columns do. A time counts ticks of 0.5 ns, and wraps.
"""

import numpy as np

from trackfpga.detectors.panda.geometry import LAYER, LAYERS, PITCH

CYCLE_NS, TICK_NS = 4.0, 0.5
TICK_BITS = 3
"""Of a cycle."""
TIME_BITS, TUBE_BITS = 22, 9
EARLY_TICKS = 16
"""Drift times count from so long before t0, so that a hit at the wire has one even if t0 is a little late."""

COLUMN_BITS = 8
"""Of a position, below the column."""
FINE = PITCH / 2**COLUMN_BITS
"""The unit of a position, cm."""
BIN_BITS = 4
"""A bin of a vote is 2^BIN_BITS such units."""
X_SLOPE, Y_UNIT, Y_SLOPE = 2.0**-14, 8 * FINE, 2.0**-11
"""The units of dx/dz, of y in cm, and of dy/dz."""
ROUGH_SLOPE = 2.0**-8
"""Of the slope across the wires, which is only needed within a double layer."""
DEPTH_UNIT = PITCH / 64
"""Of a layer's z within its double layer, cm."""
SPARE_SLOTS, SPARES = 480, 32
"""A map has a slot for each column. The lower tube of a split column takes one of the spare slots."""

DOUBLE_Z = LAYER.z.reshape(-1, 2).mean(axis=1)
DOUBLE_DXDY = LAYER.dxdy[::2]
FRONT, MIDDLE, BACK = range(8), range(8, 16), range(16, 24)
"""The double layers of stations 1-2, 3-4 and 5-6, from 0."""
FRONT_Z, BACK_Z = DOUBLE_Z[FRONT].mean(), DOUBLE_Z[BACK].mean()
SEEDING = [double for double in FRONT if not DOUBLE_DXDY[double]]
ALL_LAYERS = range(LAYERS)


def layers_of(doubles: range | list[int]) -> list[int]:
    return [2 * double + second for double in doubles for second in (0, 1)]


def across(double: int) -> tuple[float, float]:
    """Return the position in a double layer that 1 cm towards -x gives, and that 1 cm in y gives."""
    scale = 1 / FINE / np.hypot(1, DOUBLE_DXDY[double])
    return scale, scale * DOUBLE_DXDY[double]


def split_columns(layer: int) -> range:
    return range(LAYER.first_split[layer], LAYER.first_split[layer] + LAYER.splits[layer])
