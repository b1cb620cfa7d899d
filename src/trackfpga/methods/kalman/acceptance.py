"""Whether a layer should have seen a track, given the errors of its estimate."""

from typing import Any

import numpy as np

from trackfpga.core.compiling import inlined
from trackfpga.detectors.panda.geometry import PITCH
from trackfpga.methods.kalman.kalman import Y


@inlined
def surely_past_tubes(estimate: np.ndarray, plane: Any, x: float, dx: float, dy: float) -> bool:
    """Whether the track passes above or below the layer, or through the beam hole.

    `x` is from `across_wires`, and `dx` and `dy` are the errors of that and of y.
    """
    height = abs(estimate[Y] - plane.centre_y)
    dx = 3 * dx + PITCH
    dy = 3 * dy + 0.5
    in_hole = plane.hole_low_x + dx < x < plane.hole_high_x - dx and height + dy < plane.hole_half_height
    return in_hole or height - dy > plane.half_height


@inlined
def surely_in_tubes(estimate: np.ndarray, plane: Any, x: float, dx: float, dy: float) -> bool:
    """Whether the track crosses live tubes, clear of the layer's rim and of the beam hole."""
    height = abs(estimate[Y] - plane.centre_y)
    # Before the skewed layers have measured y, nothing says that the track is outside.
    inside = plane.low_x + dx < x < plane.high_x - dx and height + min(dy, 3.0) < plane.half_height
    by_hole = plane.hole_low_x - dx < x < plane.hole_high_x + dx and height - dy < plane.hole_half_height
    if not inside or by_hole or not plane.dead_tubes:
        return inside and not by_hole
    half = int(estimate[Y] > plane.centre_y)
    reach = min(dx, PITCH / 2)
    left, right = (plane.high_x - x - reach) / plane.spacing, (plane.high_x - x + reach) / plane.spacing
    return not (plane.dead[half, int(left)] or plane.dead[half, int(right)])
