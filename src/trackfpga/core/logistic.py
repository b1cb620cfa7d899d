"""The logistic function and its inverse, bit for bit as SciPy's, which is slow to import."""

import math

import numpy as np
from numpy.typing import ArrayLike

from trackfpga.core.compiling import compiled


def expit(logits: ArrayLike) -> np.ndarray:
    """Return 1 / (1 + exp(-logits)), in float64.

    >>> expit([-1000, 0, 1000]).tolist()
    [0.0, 0.5, 1.0]
    """
    values = np.array(logits, np.float64, order="C")
    _in_place(values.reshape(-1))
    return values[()]


@compiled
def _in_place(values: np.ndarray) -> None:
    for place in range(len(values)):
        values[place] = 1 / (1 + math.exp(-values[place]))


@compiled
def logit(probabilities: np.ndarray) -> np.ndarray:
    """The inverse of `expit`, for one dimension."""
    logits = np.empty(len(probabilities))
    for place, p in enumerate(probabilities):
        if 0.3 <= p <= 0.65:  # the quotient would lose digits
            logits[place] = math.log1p(2 * (p - 0.5)) - math.log1p(-2 * (p - 0.5))
        else:
            logits[place] = math.log(p / (1 - p))
    return logits
