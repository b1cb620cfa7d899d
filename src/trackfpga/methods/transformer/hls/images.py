"""The weights and constants, in the order in which the kernel reads them into its memories."""

from collections.abc import Sequence

import numpy as np

from trackfpga.methods.transformer.fixed import EncoderLayer, FixedEncoder
from trackfpga.nn.dense import Dense


def memory_images(fixed: FixedEncoder, layers: range, lanes: int) -> dict[str, np.ndarray]:
    """`weights` fills the memory of that name, and `constants` fills `biases` and then `settings`."""
    chosen = [fixed.layers[number] for number in layers]
    passes = [
        parts
        for one in chosen
        for parts in ([one.query, one.key, one.value], [one.projection], [one.expand], [one.contract])
    ]
    width = fixed.shape.width
    words = np.concatenate([_words(parts, width, lanes) for parts in passes])
    settings = np.ravel([_settings(one) for one in chosen])
    return {"weights": words[..., :width].ravel(), "constants": np.append(words[..., width:], settings)}


def _words(parts: Sequence[Dense], width: int, lanes: int) -> np.ndarray:
    """Return the shape (words, lanes, width + 2): weights, a bias and a shift.

    An output with more than `width` inputs takes several words in a row, and the first has its bias.
    """
    weights = np.vstack([dense.weights for dense in parts])
    rows = np.zeros((len(weights) + -len(weights) % lanes, weights.shape[1] // width, width + 2), np.int64)
    used = rows[: len(weights)]
    used[..., :width] = weights.reshape(len(weights), -1, width)
    used[:, 0, width] = np.concatenate([dense.biases for dense in parts])
    used[:, -1, -1] = [one.bias_format.fraction - one.output.fraction for one in parts for _ in one.biases]
    return rows.reshape(-1, lanes, *rows.shape[1:]).swapaxes(1, 2).reshape(-1, lanes, width + 2)


def _settings(layer: EncoderLayer) -> list[list[int]]:
    return [
        [
            *norm.carries,
            *norm.gains,
            *norm.offsets,
            norm.epsilon,
            norm.fraction - norm.output.fraction,
            layer.score_shift,
        ]
        for norm in (layer.norm1, layer.norm2)
    ]
