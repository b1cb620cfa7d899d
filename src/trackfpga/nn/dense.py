"""Dense layers in fixed point."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import BaseModel

from trackfpga.nn.formats import Format

ROWS_AT_ONCE = 2048  # few enough to stay in the cache


class Dense(BaseModel, frozen=True):
    """`relu(cast(weights @ inputs + biases))`. The sum is exact, and is rounded once."""

    weights: tuple[tuple[int, ...], ...]
    """Shape (outputs, inputs)."""
    weight_format: Format
    biases: tuple[int, ...]
    bias_format: Format
    output: Format
    relu: bool

    @classmethod
    def rounded(
        cls,
        weights: np.ndarray,
        biases: np.ndarray,
        weight_fraction: int,
        bias_fraction: int,
        output: Format,
        *,
        relu: bool,
    ) -> Self:
        """Round real weights and biases to so many fractional bits, in the narrowest formats."""
        weights = np.rint(np.ldexp(weights, weight_fraction)).astype(np.int64)
        biases = np.rint(np.ldexp(biases, bias_fraction)).astype(np.int64)
        return cls(
            weights=weights.tolist(),
            weight_format=Format.holding(weights, weight_fraction),
            biases=biases.tolist(),
            bias_format=Format.holding(biases, bias_fraction),
            output=output,
            relu=relu,
        )

    def exact_sum(self, inputs: Sequence[Format]) -> tuple[np.ndarray, np.ndarray, int]:
        """Return the weights and biases shifted to one scale, and the fractional bits of that scale."""
        products = np.array([column.fraction + self.weight_format.fraction for column in inputs])
        fraction = max(int(products.max()), self.bias_format.fraction)
        weights = np.array(self.weights, np.int64) << fraction - products
        return weights, np.array(self.biases, np.int64) << fraction - self.bias_format.fraction, fraction

    def reach(self, inputs: Sequence[Format]) -> float:
        """Return a bound on the size of the exact sum, and of every part of it."""
        weights, biases, _ = self.exact_sum(inputs)
        return float(
            (np.abs(weights) @ [float(max(-one.low, one.high)) for one in inputs] + np.abs(biases)).max()
        )

    def run(self, rows: np.ndarray, inputs: Sequence[Format]) -> np.ndarray:
        weights, biases, fraction = self.exact_sum(inputs)
        # Floats hold such sums exactly, and their products are ten times faster.
        exact = (
            float if np.abs(rows).max(initial=0) * np.abs(weights).sum(dtype=float) < 2.0**53 else np.int64
        )
        products = rows.astype(exact, copy=False) @ weights.T.astype(exact)
        outputs = self.output.cast(products.astype(np.int64) + biases, fraction)
        return np.maximum(outputs, 0) if self.relu else outputs


def applied(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Run a layer in floats. The last column of `matrix` is the bias."""
    return rows @ matrix[:, :-1].T + matrix[:, -1]


def matrices(block: Any) -> list[np.ndarray]:
    """Return each layer of an `mlp` in float64, with shape (outputs, inputs + 1): the bias comes last."""
    return [
        np.column_stack([own.detach().cpu().double().numpy() for own in linear.parameters()])
        for linear in block[::2]
    ]


def with_inputs(layers: Sequence[Dense], columns: list[Format]) -> list[tuple[Dense, list[Format]]]:
    """Pair an MLP's layers with the formats of their inputs."""
    inputs = [columns] + [[layer.output] * len(layer.biases) for layer in layers[:-1]]
    return list(zip(layers, inputs, strict=True))


def run_mlp(layers: Sequence[tuple[Dense, list[Format]]], rows: np.ndarray) -> np.ndarray:
    results = []
    for part in np.array_split(rows.astype(np.int64, copy=False), len(rows) // ROWS_AT_ONCE + 1):
        for layer, inputs in layers:
            part = layer.run(part, inputs)
        results.append(part)
    return np.vstack(results)
