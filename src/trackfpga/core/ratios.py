"""The one rule for an empty denominator."""

import math


def ratio(part: float, whole: float) -> float:
    """Return `part / whole`, or NaN where there was nothing to measure."""
    return float(part / whole) if whole else math.nan
