"""The transformer's encoder in fixed point. All sums are exact, so the order of the hits changes no bit."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

import numpy as np
from pydantic import BaseModel

from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.methods.transformer.network import EncoderShape
from trackfpga.nn.dense import Dense, run_mlp
from trackfpga.nn.fixed import FixedModel
from trackfpga.nn.formats import Format

EXPONENT_FRACTION = 4
POWERS = np.rint(255 * 2 ** (-np.arange(9 << EXPONENT_FRACTION) / 2**EXPONENT_FRACTION)).astype(np.int64)
"""The weight of a key whose score lies so many sixteenths below the best. Beyond the table it is 0."""
SUM_BITS = 16
"""Of a residual sum, on its way into a layer norm."""
CARRY_FRACTION, NORMAL_FRACTION, INVERSE_FRACTION = 8, 12, 40
QUERIES_AT_ONCE = 64
_SUM = Format(bits=SUM_BITS, fraction=0)


def apply(layer: Dense, rows: np.ndarray, source: Format) -> np.ndarray:
    return run_mlp([(layer, [source] * rows.shape[1])], rows)


class Norm(BaseModel, frozen=True):
    """The residual sum and its layer norm, with one integer square root and one division a row."""

    carries: tuple[int, ...]
    """Bring each channel of a state to the scale of the sum."""
    epsilon: int
    gains: tuple[int, ...]
    offsets: tuple[int, ...]
    fraction: int
    """Of the offsets, and of a gain times a normalised value."""
    output: Format

    def run(self, states: np.ndarray, change: np.ndarray) -> np.ndarray:
        sums = _SUM.limit(change + _SUM.cast(states * self.carries, CARRY_FRACTION))
        centred = sums * sums.shape[1] - sums.sum(axis=1, keepdims=True)
        variance = np.square(centred).sum(axis=1, keepdims=True) // sums.shape[1] + self.epsilon
        inverse = (1 << INVERSE_FRACTION) // np.sqrt(variance).astype(np.int64)
        normal = centred * inverse >> INVERSE_FRACTION - NORMAL_FRACTION
        return self.output.cast(normal * self.gains + self.offsets, self.fraction)


class EncoderLayer(BaseModel, frozen=True):
    """The queries hold the factor log2(e) / sqrt(head width), so that the softmax takes powers of two."""

    query: Dense
    key: Dense
    value: Dense
    projection: Dense
    norm1: Norm
    expand: Dense
    contract: Dense
    norm2: Norm

    @property
    def score_shift(self) -> int:
        return self.query.output.fraction + self.key.output.fraction - EXPONENT_FRACTION

    def run(self, states: np.ndarray, source: Format, heads: int, offsets: np.ndarray) -> np.ndarray:
        """Event e has the rows from `offsets[e]`."""
        projected = [apply(layer, states, source) for layer in (self.query, self.key, self.value)]
        mixed = np.empty_like(states)
        for event in (slice(*ends) for ends in pairwise(offsets) if ends[0] < ends[1]):
            mixed[event] = self._attend(heads, *(rows[event] for rows in projected))
        states = self.norm1.run(states, apply(self.projection, mixed, self.value.output))
        return self.norm2.run(
            states, apply(self.contract, apply(self.expand, states, source), self.expand.output)
        )

    def _attend(self, heads: int, *projected: np.ndarray) -> np.ndarray:
        # Floats hold these sums exactly, and their products are faster.
        queries, keys, values = (
            rows.reshape(len(rows), heads, -1).swapaxes(0, 1).astype(float) for rows in projected
        )
        powers = np.append(POWERS, 0.0)
        tiles = []
        for tile in np.array_split(queries, -(-queries.shape[1] // QUERIES_AT_ONCE), axis=1):
            scores = (tile @ keys.mT).astype(np.int32)
            weights = powers.take(scores.max(axis=2, keepdims=True) - scores >> self.score_shift, mode="clip")
            total = weights.sum(axis=2, keepdims=True).astype(np.int64)
            tiles.append((2 * (weights @ values).astype(np.int64) + total) // (2 * total))
        return np.concatenate(tiles, axis=1).swapaxes(0, 1).reshape(projected[0].shape)


class FixedEncoder(FixedModel, frozen=True):
    kind: Literal["encoder"] = "encoder"
    shape: EncoderShape
    scaling: Scaling
    states: Format
    """Of the inputs, of the states between all layers, and of the outputs.

    Each channel is scaled to fill it.
    """
    input_layer: Dense
    layers: tuple[EncoderLayer, ...]
    decoder: Dense
    output_centre: tuple[float, ...]
    output_unit: tuple[float, ...]

    @property
    def types(self) -> dict[str, str]:
        parts = {"input_layer": self.input_layer, "decoder": self.decoder} | {
            f"layer{number}.{name}": part
            for number, layer in enumerate(self.layers, 1)
            for name, part in layer
        }
        return {"hits": self.states.ap_type} | {name: part.output.ap_type for name, part in parts.items()}

    def embed(self, sets: Graphs) -> np.ndarray:
        return apply(self.input_layer, self.states.encode(self.scaling.apply(sets)[0]), self.states)

    def through(self, layers: Sequence[int], states: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        for number in layers:
            states = self.layers[number].run(states, self.states, self.shape.heads, offsets)
        return states

    def decode(self, states: np.ndarray) -> np.ndarray:
        """Return what `Encoder.outputs` does, from the last layer's states."""
        integers = apply(self.decoder, states, self.states)
        return self.shape.decode(self.decoder.output.decode(integers) * self.output_unit + self.output_centre)

    def outputs(self, sets: Graphs) -> np.ndarray:
        return self.decode(self.through(range(len(self.layers)), self.embed(sets), sets.node_offsets))
