"""Fixed-point layers for torch to train: they round as `Dense` does, with straight-through gradients."""

from collections.abc import Sequence
from functools import cache
from itertools import combinations

import numpy as np
import torch
from torch import Tensor, nn

from trackfpga.nn.dense import Dense
from trackfpga.nn.formats import Format

Layers = Sequence[tuple[Dense, Sequence[Format]]]
FLOAT32_BITS = 24


def cast(values: Tensor, number: Format) -> Tensor:
    """Bring real values into a format. Only saturation stops the gradient."""
    step = 2.0**-number.fraction
    if number.saturates:
        values = nn.functional.hardtanh(values, number.low * step, number.high * step)
    steps = torch.floor(values.detach() / step + 0.5 * number.rounds)
    if not number.saturates:
        steps = torch.remainder(steps - number.low, 2**number.bits) + number.low
    return _straight_through(values, steps * step)


def _straight_through(smooth: Tensor, rounded: Tensor) -> Tensor:
    return rounded + (smooth - smooth.detach())  # in this order, no rounding error is added


@cache
def _with_digits(digits: int, bits: int) -> Tensor:
    """Return, in order, the integers up to 2^bits that are sums and differences of so many powers of two."""
    powers = [0] * digits + [sign << place for place in range(bits + 1) for sign in (1, -1)]
    return torch.tensor(sorted({sum(terms) for terms in combinations(powers, digits)}), dtype=torch.float64)


class TrainableBlock(nn.Module):
    """Copies of one MLP with equal formats and their own weights. `lanes` says how often each is built."""

    def __init__(self, copies: Sequence[Layers], lanes: Sequence[float], digits: int | None) -> None:
        super().__init__()
        self.layers = copies[0]
        self.lanes = list(lanes)
        self.digits = digits
        by_depth = [[dense for dense, _ in layers] for layers in zip(*copies, strict=True)]
        # Room to grow: a weight may become twice the largest that it starts with.
        self.weight_bits = [max(dense.weight_format.bits for dense in layers) for layers in by_depth]
        self.weights = nn.ParameterList(
            torch.tensor(
                np.array([dense.weight_format.decode(np.array(dense.weights).T) for dense in layers])
            )
            for layers in by_depth
        )
        self.biases = nn.ParameterList(
            torch.tensor(np.array([dense.bias_format.decode(np.array([dense.biases])) for dense in layers]))
            for layers in by_depth
        )

    @property
    def fits_float32(self) -> bool:
        """Whether no sum, however the weights move, has more bits than a float32 holds exactly."""
        for (dense, inputs), bits in zip(self.layers, self.weight_bits, strict=True):
            # Two more bits, for sums of messages.
            reach = sum(2.0 ** (column.bits + 2 - column.fraction) for column in inputs)
            fraction = dense.exact_sum(inputs)[2]
            if np.log2(reach) + bits - dense.weight_format.fraction + fraction > FLOAT32_BITS:
                return False
        return True

    def forward(self, rows: Tensor, copy: Tensor | int = 0) -> Tensor:
        """`rows` is (rows, inputs) for one `copy`, or (tiles, rows, inputs) with a copy for each tile."""
        for depth, (dense, _) in enumerate(self.layers):
            weights, biases = self._rounded(depth)
            rows = cast(rows @ weights[copy] + biases[copy], dense.output)
            rows = rows.relu() if dense.relu and dense.output.signed else rows
        return rows

    def luts(self) -> Tensor:
        """A smooth stand-in for the adders: each signed digit of a weight takes one as wide as its input.

        It is steepest at zero, so weights that do little are pruned, and units with them.
        """
        total = self.weights[0].new_zeros(())
        for (dense, inputs), weights in zip(self.layers, self.weights, strict=True):
            digits = 0.5 * torch.log2(1 + weights.abs() * 2**dense.weight_format.fraction)
            widths = weights.new_tensor([column.bits + 1 for column in inputs])
            total = total + digits.sum(2) @ widths @ weights.new_tensor(self.lanes)
        return total

    def integers(self) -> list[tuple[Dense, ...]]:
        """Return each copy's layers."""
        by_depth = []
        for depth, (dense, _) in enumerate(self.layers):
            weights, biases = (tensor.detach().cpu().numpy() for tensor in self._rounded(depth))
            fractions = dense.weight_format.fraction, dense.bias_format.fraction
            copies = zip(weights, biases, strict=True)
            by_depth.append(
                [Dense.rounded(w.T, b[0], *fractions, dense.output, relu=dense.relu) for w, b in copies]
            )
        return list(zip(*by_depth, strict=True))

    def _rounded(self, depth: int) -> tuple[Tensor, Tensor]:
        dense = self.layers[depth][0]
        weights = self.weights[depth]
        biases = self.biases[depth]
        scale = 2.0**dense.weight_format.fraction
        bias_scale = 2.0**dense.bias_format.fraction
        bits = self.weight_bits[depth]
        steps = (weights.detach() * scale).clamp(-(2**bits), 2**bits)
        if self.digits:
            allowed = _with_digits(self.digits, bits).to(steps)
            steps = allowed[torch.bucketize(steps.contiguous(), (allowed[:-1] + allowed[1:]) / 2)]
        return (
            _straight_through(weights, steps.round() / scale),
            _straight_through(biases, (biases.detach() * bias_scale).round() / bias_scale),
        )
