"""A float perceptron without torch, in one compiled loop."""

from collections.abc import Mapping

import numpy as np

from trackfpga.core.compiling import compiled, inlined
from trackfpga.nn.perceptron.fixed import FEATURE

ROWS_AT_ONCE = 128  # few enough to stay in the cache
UNROLLED = 8
FEATURE_STEP = 2.0**-FEATURE.fraction


def float_logits(weights: Mapping[str, np.ndarray], block: str, features: np.ndarray) -> np.ndarray:
    """Apply the `mlp` that the state dict `weights` has under the name `block` to each row of `features`."""
    depth = sum(name.startswith(f"{block}.") for name in weights) // 2
    layers = [(weights[f"{block}.{2 * n}.weight"], weights[f"{block}.{2 * n}.bias"]) for n in range(depth)]
    widths = np.array([features.shape[1], *(len(bias) for _, bias in layers)])
    room = -(-widths.max() // UNROLLED) * UNROLLED
    matrices = np.zeros((depth, room, room), np.float32)
    biases = np.zeros((depth, room), np.float32)
    for n, (matrix, bias) in enumerate(layers):
        matrices[n, : widths[n + 1], : widths[n]] = matrix
        biases[n, : widths[n + 1]] = bias
    return _forward(features, matrices, biases, widths)


@inlined
def _add_products(sums: np.ndarray, weights: np.ndarray, values: np.ndarray, floor: float) -> None:
    """Add `UNROLLED` rows of `values`. The rows are long, so that the loop along them becomes vectors."""
    a, b, c, d = weights[0], weights[1], weights[2], weights[3]
    e, f, g, h = weights[4], weights[5], weights[6], weights[7]
    n = ROWS_AT_ONCE
    for i in range(n):
        total = sums[i] + a * values[i] + b * values[n + i] + c * values[2 * n + i] + d * values[3 * n + i]
        total = total + e * values[4 * n + i] + f * values[5 * n + i]
        total = total + g * values[6 * n + i] + h * values[7 * n + i]
        sums[i] = total if total > floor else floor


@compiled
def _forward(
    features: np.ndarray, matrices: np.ndarray, biases: np.ndarray, widths: np.ndarray
) -> np.ndarray:
    logits = np.empty(len(features))
    states = np.zeros((2, biases.shape[1] * ROWS_AT_ONCE), np.float32)
    for first in range(0, len(features), ROWS_AT_ONCE):
        count = min(ROWS_AT_ONCE, len(features) - first)
        for column in range(widths[0]):
            for row in range(count):
                states[0, column * ROWS_AT_ONCE + row] = features[first + row, column] * FEATURE_STEP
        for layer in range(len(matrices)):
            _layer(states[layer % 2], states[1 - layer % 2], matrices, biases, widths, layer)
        for row in range(count):
            logits[first + row] = states[len(matrices) % 2, row]
    return logits


@inlined
def _layer(
    inputs: np.ndarray,
    outputs: np.ndarray,
    matrices: np.ndarray,
    biases: np.ndarray,
    widths: np.ndarray,
    layer: int,
) -> None:
    for unit in range(widths[layer + 1]):
        sums = outputs[unit * ROWS_AT_ONCE :]
        for row in range(ROWS_AT_ONCE):
            sums[row] = biases[layer, unit]
        for column in range(0, widths[layer], UNROLLED):
            relu = column + UNROLLED >= widths[layer] and layer + 1 < len(matrices)
            floor = np.float32(0 if relu else -np.inf)
            _add_products(sums, matrices[layer, unit, column:], inputs[column * ROWS_AT_ONCE :], floor)
