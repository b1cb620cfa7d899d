"""From a trained encoder to integers, by the ranges of its tensors on some events.

What is rounded off the states between layers adds up, and a plain format spends most of its range on their
offsets. So each of their channels is centred and scaled to fill the format; the layers around undo that.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import scaled_dot_product_attention

from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.methods.transformer.fixed import (
    CARRY_FRACTION,
    EXPONENT_FRACTION,
    NORMAL_FRACTION,
    SUM_BITS,
    EncoderLayer,
    FixedEncoder,
    Norm,
)
from trackfpga.nn.dense import Dense, applied
from trackfpga.nn.formats import Format
from trackfpga.nn.learner import Learner
from trackfpga.nn.rounding import round_weights

CALIBRATION_EVENTS = 60
KEPT_SHARE = 0.9999
HEADROOM = 0.97
"""A scaled channel peaks at this share of its range."""
CONSTANT_LIMIT = 2**29
MOST_DROPPED = 24
NORM_EPSILON = 1e-5


class _Scaled(NamedTuple):
    """The float network's values are `centre + unit * rows`."""

    rows: np.ndarray
    centre: np.ndarray
    unit: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "_Scaled":
        low, high = values.min(axis=0), values.max(axis=0)
        centre, half = (low + high) / 2, (high - low) / 2
        unit = np.maximum(half, max(half.max() / 64, 1e-6)) / HEADROOM
        return cls((values - centre) / unit, centre, unit)

    def reader(self, matrix: np.ndarray) -> np.ndarray:
        """Return the layer that gives the same from `rows` as `matrix` does from the values."""
        return np.column_stack([matrix[:, :-1] * self.unit, matrix @ np.append(self.centre, 1)])

    def writer(self, matrix: np.ndarray) -> np.ndarray:
        """Return the layer that gives `rows` where `matrix` gives the values."""
        return np.column_stack([matrix[:, :-1], matrix[:, -1] - self.centre]) / self.unit[:, None]


def quantize_encoder(network: Learner, scaling: Scaling, sets: Graphs, bits: int) -> FixedEncoder:
    """Return the model with weights and activations of `bits` bits. Biases and sums are wider."""
    sample = sets.head(CALIBRATION_EVENTS)
    rounder = _Rounder(network, bits)
    hits = _Scaled.of(scaling.apply(sample)[0])
    input_layer, states = rounder.filling("input_layer", hits)
    layers = []
    for number in range(network.shape.layers):
        layer, states = rounder.layer(f"encoder.layers.{number}", states, sample.node_offsets)
        layers.append(layer)
    decoder, outputs = rounder.filling("decoder", states)
    centre, unit = scaling.node_centre + hits.centre * scaling.node_unit, hits.unit * scaling.node_unit
    return FixedEncoder(
        shape=network.shape,
        scaling=Scaling(node_centre=centre.tolist(), node_unit=unit.tolist(), edge_unit=()),
        states=rounder.full,
        input_layer=input_layer,
        layers=tuple(layers),
        decoder=decoder,
        output_centre=outputs.centre.tolist(),
        output_unit=outputs.unit.tolist(),
    )


class _Rounder:
    """Each method also returns the float network's values, for the next to calibrate on."""

    def __init__(self, network: Learner, bits: int) -> None:
        self.weights = {name: value.to(torch.float64).numpy() for name, value in network.state_dict().items()}
        self.bits = bits
        self.heads = network.shape.heads
        self.full = Format(bits=bits, fraction=bits - 1)

    def filling(self, name: str, source: _Scaled) -> tuple[Dense, _Scaled]:
        matrix = source.reader(self._matrix(name))
        result = _Scaled.of(applied(matrix, source.rows))
        return self._dense(result.writer(matrix), source.rows, self.full, self.full), result

    def layer(self, name: str, states: _Scaled, offsets: np.ndarray) -> tuple[EncoderLayer, _Scaled]:
        matrices = np.split(states.reader(self._matrix(f"{name}.self_attn.in_proj", "_")), 3)
        matrices[0] /= np.log(2) * np.sqrt(states.rows.shape[1] / self.heads)
        projected = [applied(matrix, states.rows) for matrix in matrices]
        formats = [Format.spanning(rows, self.bits, share=KEPT_SHARE) for rows in projected]
        # A score needs its fractional bits even if the largest queries must then saturate.
        formats[0] = Format(
            bits=self.bits, fraction=max(formats[0].fraction, EXPONENT_FRACTION - formats[1].fraction)
        )
        query, key, value = (
            self._dense(one, states.rows, self.full, own) for one, own in zip(matrices, formats, strict=True)
        )
        mixed = np.vstack(
            [self._attend(*(rows[first:end] for rows in projected)) for first, end in pairwise(offsets)]
        )
        projection, norm1, states = self._add_and_norm(
            f"{name}.self_attn.out_proj", f"{name}.norm1", mixed, value.output, states
        )
        matrix = states.reader(self._matrix(f"{name}.linear1"))
        hidden = np.maximum(applied(matrix, states.rows), 0)
        expand = self._dense(
            matrix, states.rows, self.full, Format.spanning(hidden, self.bits, signed=False, share=KEPT_SHARE)
        )
        contract, norm2, states = self._add_and_norm(
            f"{name}.linear2", f"{name}.norm2", hidden, expand.output, states
        )
        parts = query, key, value, projection, norm1, expand, contract, norm2
        return EncoderLayer.model_validate(dict(zip(EncoderLayer.model_fields, parts, strict=True))), states

    def _matrix(self, name: str, joint: str = ".") -> np.ndarray:
        return np.column_stack([self.weights[f"{name}{joint}{part}"] for part in ("weight", "bias")])

    def _dense(self, matrix: np.ndarray, rows: np.ndarray, source: Format, output: Format) -> Dense:
        """An unsigned output has a ReLU. The bias takes up the mean error of the rounded weights."""
        fraction = min(
            Format.spanning(matrix[:, :-1], self.bits).fraction,
            output.fraction - source.fraction + MOST_DROPPED,
        )
        step = Format(bits=self.bits, fraction=fraction)
        weights = step.decode(step.encode(round_weights(matrix, rows, fraction)[:, :-1]))
        biases = matrix[:, -1] + rows.mean(axis=0) @ (matrix[:, :-1] - weights).T
        limit = np.ldexp(CONSTANT_LIMIT, -fraction - source.fraction)
        return Dense.rounded(
            weights,
            biases.clip(-limit, limit),
            fraction,
            fraction + source.fraction,
            output,
            relu=not output.signed,
        )

    def _attend(self, *projected: np.ndarray) -> np.ndarray:
        """Torch's attention stores no hits-by-hits matrix."""
        queries, keys, values = (
            torch.from_numpy(rows).reshape(1, len(rows), self.heads, -1).transpose(1, 2) for rows in projected
        )
        mixed = scaled_dot_product_attention(queries, keys, values, scale=np.log(2))
        return mixed.transpose(1, 2).reshape(projected[0].shape).numpy()

    def _add_and_norm(
        self, linear: str, norm: str, rows: np.ndarray, source: Format, states: _Scaled
    ) -> tuple[Dense, Norm, _Scaled]:
        matrix = self._matrix(linear)
        gains, offsets = self._matrix(norm).T
        matrix[:, -1] += states.centre
        change = applied(matrix, rows)
        carried = states.rows * states.unit
        wide = Format.spanning(2 * (np.abs(change) + np.abs(carried)), SUM_BITS)
        sums = change + carried
        normal = (sums - sums.mean(axis=1, keepdims=True)) / np.sqrt(
            sums.var(axis=1, keepdims=True) + NORM_EPSILON
        )
        values = normal * gains + offsets
        result = _Scaled.of(values)
        # Units a little larger than needed make the rounded gains exact.
        step = Format.spanning(gains / result.unit, self.bits)
        integers = np.trunc(np.ldexp(gains / result.unit, step.fraction)).astype(np.int64)
        unit = np.divide(gains, step.decode(integers), out=result.unit, where=integers != 0)

        def constants(real: np.ndarray, fraction: int) -> list[int]:
            return (
                np.rint(np.ldexp(real, fraction)).clip(-CONSTANT_LIMIT, CONSTANT_LIMIT).astype(int).tolist()
            )

        rounded = Norm(
            carries=constants(states.unit, wide.fraction - self.full.fraction + CARRY_FRACTION),
            epsilon=max(1, *constants(np.array([NORM_EPSILON * len(gains) ** 2]), 2 * wide.fraction)),
            gains=integers.tolist(),
            offsets=constants((offsets - result.centre) / unit, NORMAL_FRACTION + step.fraction),
            fraction=NORMAL_FRACTION + step.fraction,
            output=self.full,
        )
        return (
            self._dense(matrix, rows, source, wide),
            rounded,
            _Scaled((values - result.centre) / unit, result.centre, unit),
        )
