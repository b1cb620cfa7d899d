"""From a trained network to a `FixedModel`: one type throughout, or the cheapest widths that will do."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import expit

from trackfpga.config import Quantization
from trackfpga.errors import InputError
from trackfpga.graphs import Graphs, Scaling
from trackfpga.models import EdgeClassifier, InteractionNetwork
from trackfpga.quantize.floating import LAYERS, LOGIT, MESSAGES, SOURCES, FloatNetwork, has_relu
from trackfpga.quantize.formats import Format
from trackfpga.quantize.model import Dense, FixedModel
from trackfpga.quantize.ranges import by_ranges

CALIBRATION_GRAPHS = 400
HARM_GRAPHS = 100  # each of some 300 roundings is tried on these
FRACTIONS = range(2, 17)
LOGIT_INTEGER_BITS = 5  # logits to ±16 keep sure edges in order, which matching needs
BIAS_GUARD_BITS = 2


def quantize_network(
    network: EdgeClassifier, scaling: Scaling, graphs: Graphs, settings: Quantization
) -> FixedModel:
    """Return the integer model of `network`, calibrated on the first of `graphs`. Labels play no part."""
    if not isinstance(network, InteractionNetwork):
        raise InputError(
            f"{type(network).__name__} is not an interaction network, so it cannot be calibrated."
        )
    if settings.bits:
        return by_ranges(network, scaling, _sample(graphs), settings.bits)
    if network.later_blocks or network.both_ways:
        raise InputError(
            "A deep network takes neither calibrated widths nor `precision`. Set `quantization.bits`."
        )
    if settings.uniform_bits:
        return _uniform(FloatNetwork.of(network, scaling), *settings.uniform_bits)
    return WidthSearch(network, scaling, graphs).cheapest(settings.tolerance)


def _sample(graphs: Graphs) -> Graphs:
    return graphs.take(np.flatnonzero(graphs.edge_counts)[:CALIBRATION_GRAPHS])


def _uniform(network: FloatNetwork, bits: int, integer_bits: int) -> FixedModel:
    """`ap_fixed<W,I>` for everything: it truncates and wraps. Weights are rounded and clipped beforehand."""
    constants = Format(bits=bits, fraction=bits - integer_bits)
    plain = constants.model_copy(update={"rounds": False, "saturates": False})

    def dense(name: str) -> Dense:
        matrix = constants.encode(network.layers[name])
        return Dense(
            weights=matrix[:, :-1].tolist(),
            weight_format=plain,
            biases=matrix[:, -1].tolist(),
            bias_format=plain,
            output=plain,
            relu=has_relu(name),
        )

    return _assemble(network.scaling, dense, nodes=plain, edges=plain, sums=plain)


def _assemble(scaling: Scaling, dense: Callable[[str], Dense], **formats: Format) -> FixedModel:
    blocks = {block: [dense(name) for name in names] for block, names in LAYERS.items()}
    return FixedModel.model_validate({"scaling": scaling, **formats, **blocks})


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


class WidthSearch:
    """Measures what each tensor's rounding costs in score, then spends bits where they buy the most."""

    def __init__(self, trained: InteractionNetwork, scaling: Scaling, graphs: Graphs) -> None:
        sample = _sample(graphs)
        network = FloatNetwork.of(trained, scaling).equalised(sample)
        self.network, self.sample, self.few = network, sample, sample.head(HARM_GRAPHS)
        self.tensors = network.trace(sample, {})
        self.scores = expit(self.tensors[LOGIT][:, 0])
        self.harm = {
            name: np.array([self._harm_of_tensor(name, fraction) for fraction in FRACTIONS])
            for name in ("nodes", "edges", *network.layers)
        } | {
            f"{name} weights": np.array([self._harm_of_weights(name, fraction) for fraction in FRACTIONS])
            for name in network.layers
        }

    def cheapest(self, tolerance: float) -> FixedModel:
        def error(model: FixedModel) -> float:
            return float(np.abs(model.to_scores(model.logits(self.sample)) - self.scores).mean())

        prices = np.geomspace(1e-4, 1e-16, 200)
        first = bisect_left(prices, True, key=lambda price: error(self._model_at(price)) <= tolerance)
        if first == len(prices):
            raise InputError(
                f"`quantization.tolerance` is {tolerance}, but the widest formats still differ from the "
                f"float network by {error(self._model_at(prices[-1])):.2g}. Raise it to at least that."
            )
        return self._model_at(prices[first])

    def _model_at(self, price: float) -> FixedModel:
        """Give each tensor the fractional bits that minimise harm + price * bits * weights it touches."""

        def fraction(name: str) -> int:
            return FRACTIONS[
                np.argmin(self.harm[name] + price * self._weights_touched(name) * np.array(FRACTIONS))
            ]

        def dense(name: str) -> Dense:
            step, output = fraction(f"{name} weights"), self._format(name, fraction(name))
            matrix = self._rounded(name, step)
            bias_step = output.fraction + BIAS_GUARD_BITS
            return Dense.rounded(matrix[:, :-1], matrix[:, -1], step, bias_step, output, relu=has_relu(name))

        return _assemble(
            self.network.scaling,
            dense,
            nodes=self._format("nodes", fraction("nodes")),
            edges=self._format("edges", fraction("edges")),
            sums=self._format("sums", fraction(MESSAGES)),
        )

    def _format(self, name: str, fraction: int) -> Format:
        if has_relu(name):
            return Format(bits=fraction, fraction=fraction, signed=False)
        integer_bits = LOGIT_INTEGER_BITS if name == LOGIT else 1
        if name == "sums":
            integer_bits += int(np.abs(self.tensors[name]).max()).bit_length()
        return Format(bits=fraction + integer_bits, fraction=fraction)

    def _weights_touched(self, name: str) -> int:
        if name.endswith(" weights"):
            return self.network.layers[name.removesuffix(" weights")].size
        readers = sum(
            len(matrix) * SOURCES[layer].count(name) for layer, matrix in self.network.layers.items()
        )
        return max(1, readers * self.tensors[name].shape[1])

    def _rounded(self, name: str, fraction: int) -> np.ndarray:
        return round_weights(self.network.layers[name], self.tensors[f"{name} inputs"], fraction)

    def _harm_of_tensor(self, name: str, fraction: int) -> float:
        return self._harm(self.network, {name: self._format(name, fraction)})

    def _harm_of_weights(self, name: str, fraction: int) -> float:
        return self._harm(
            replace(self.network, layers=self.network.layers | {name: self._rounded(name, fraction)}), {}
        )

    def _harm(self, network: FloatNetwork, formats: dict[str, Format]) -> float:
        """The mean squared score difference, which adds up over independent roundings."""
        scores = expit(network.trace(self.few, formats)[LOGIT][:, 0])
        return float(np.square(scores - self.scores[: len(scores)]).mean())
