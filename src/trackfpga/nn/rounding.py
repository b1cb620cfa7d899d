"""From a layer's float weights to integers."""

import numpy as np

from trackfpga.nn.dense import Dense
from trackfpga.nn.formats import Format

KEPT_SHARE = 0.9995
"""Of a tensor's values. The rarer, larger ones saturate."""


def spanning_dense(matrix: np.ndarray, bits: int, output: Format, *, relu: bool) -> Dense:
    """Round a layer, whose last column is the bias, to weights of about `bits` bits."""
    fractions = Format.spanning(matrix[:, :-1], bits).fraction, output.fraction + 1
    return Dense.rounded(matrix[:, :-1], matrix[:, -1], *fractions, output, relu=relu)


def round_weights(matrix: np.ndarray, inputs: np.ndarray, fraction: int) -> np.ndarray:
    """Round a layer's weights column by column; later columns and the bias make up for each error.

    This is the update of Optimal Brain Quantization. It gains much here, as the two ends of an edge are
    nearly the same numbers. The bias, in the last column, stays a float.
    """
    rows = np.column_stack([inputs, np.ones(len(inputs))])
    moments = rows.T @ rows / len(rows)
    spread = np.linalg.cholesky(np.linalg.inv(moments + 1e-6 * np.eye(len(moments)))).T
    matrix = matrix.copy()
    for column in range(inputs.shape[1]):
        rounded = np.ldexp(np.rint(np.ldexp(matrix[:, column], fraction)), -fraction)
        matrix -= np.outer(matrix[:, column] - rounded, spread[column] / spread[column, column])
        matrix[:, column] = rounded
    return matrix
