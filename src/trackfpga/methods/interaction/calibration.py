"""From an interaction network to integers: one type throughout, or the cheapest widths that will do."""

import logging
from bisect import bisect_left
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from trackfpga.config import Quantization
from trackfpga.core.errors import InputError
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.core.logistic import expit
from trackfpga.methods.interaction.fixed import FixedInteraction
from trackfpga.methods.interaction.floating import FloatNetwork
from trackfpga.methods.interaction.ranges import by_ranges
from trackfpga.nn.dense import Dense
from trackfpga.nn.formats import Format
from trackfpga.nn.rounding import round_weights

if TYPE_CHECKING:
    from trackfpga.nn.learner import Learner

CALIBRATION_GRAPHS, CALIBRATION_EDGES = 400, 200_000
HARM_GRAPHS, HARM_EDGES = 100, 20_000  # each of some 300 roundings is tried on these
FRACTIONS = range(2, 17)
LOGIT_INTEGER_BITS = 5  # logits to ±16 keep sure edges in order, which matching needs
BIAS_GUARD_BITS = 2

log = logging.getLogger(__name__)


def quantize_network(
    network: "Learner", scaling: Scaling, graphs: Graphs, settings: Quantization
) -> FixedInteraction:
    """Return the fixed-point model of an interaction network.

    Args:
        network: As from `train_network`.
        scaling: That of its training.
        graphs: The first few hundred calibrate the formats. Labels play no part.
        settings: One width in bits, one type, or the mean score difference that the widths may cause.

    Example:
        >>> segment = model.segments[1]
        >>> quantize_network(segment.network, segment.scaling, graphs, Quantization(bits=8)).edges.signed
        True
    """
    if settings.bits:
        return by_ranges(FloatNetwork.of(network, scaling), _sample(graphs), settings.bits)
    if settings.uniform_bits:
        return _uniform(FloatNetwork.of(network, scaling), _sample(graphs), settings)
    return WidthSearch(network, scaling, graphs).cheapest(settings.tolerance)


def _sample(graphs: Graphs, most: int = CALIBRATION_GRAPHS, edges: int = CALIBRATION_EDGES) -> Graphs:
    return graphs.take(np.flatnonzero((graphs.edge_counts > 0) & (graphs.edge_offsets[:-1] < edges))[:most])


def _uniform(network: FloatNetwork, sample: Graphs, settings: Quantization) -> FixedInteraction:
    """One type for everything. Whatever its rules, weights are rounded and clipped beforehand."""
    bits, integer_bits = settings.uniform_bits
    name = str(settings.precision)
    constants = Format(bits=bits, fraction=bits - integer_bits)
    plain = constants.model_copy(update={"rounds": "AP_RND" in name, "saturates": "AP_SAT" in name})
    peak = max(np.abs(values).max(initial=0) for values in network.trace(sample, {}).values())
    if not plain.saturates and peak >= 2 ** (integer_bits - 1):
        log.warning(
            f"Values reach {peak:.0f}, and wrap around in {name}. Give it more integer bits, or AP_SAT."
        )

    def dense(name: str) -> Dense:
        matrix = constants.encode(network.layers[name])
        return Dense(
            weights=matrix[:, :-1].tolist(),
            weight_format=plain,
            biases=matrix[:, -1].tolist(),
            bias_format=plain,
            output=plain,
            relu=network.has_relu(name),
        )

    return network.assemble(dense, nodes=plain, edges=plain, sums=plain)


class WidthSearch:
    """Measures what each tensor's rounding costs in score, then spends bits where they buy the most."""

    def __init__(self, trained: "Learner", scaling: Scaling, graphs: Graphs) -> None:
        if trained.shape.rounds > 1:
            raise InputError(
                "A network of several rounds takes no calibrated widths. Set `quantization.bits`."
            )
        sample = _sample(graphs)
        network = FloatNetwork.of(trained, scaling).equalised(sample)
        self.network = network
        self.sample = sample
        self.few = _sample(sample, HARM_GRAPHS, HARM_EDGES)
        self.tensors = network.trace(sample, {})
        self.scores = expit(self.tensors[network.logit][:, 0])
        self.harm = {
            name: np.array([self._harm_of_tensor(name, fraction) for fraction in FRACTIONS])
            for name in ("nodes", "edges", *network.layers)
        } | {
            f"{name} weights": np.array([self._harm_of_weights(name, fraction) for fraction in FRACTIONS])
            for name in network.layers
        }

    def cheapest(self, tolerance: float) -> FixedInteraction:
        def error(model: FixedInteraction) -> float:
            return float(np.abs(model.to_scores(model.logits(self.sample)) - self.scores).mean())

        prices = np.geomspace(1e-4, 1e-16, 200)
        first = bisect_left(prices, True, key=lambda price: error(self._model_at(price)) <= tolerance)
        if first == len(prices):
            raise InputError(
                f"`quantization.tolerance` is {tolerance}, but the widest formats still differ from the "
                f"float network by {error(self._model_at(prices[-1])):.2g}. Raise it to at least that."
            )
        return self._model_at(prices[first])

    def _model_at(self, price: float) -> FixedInteraction:
        """Give each tensor the fractional bits that minimise harm + price * bits * weights it touches."""

        def fraction(name: str) -> int:
            return FRACTIONS[
                np.argmin(self.harm[name] + price * self._weights_touched(name) * np.array(FRACTIONS))
            ]

        def dense(name: str) -> Dense:
            step = fraction(f"{name} weights")
            output = self._format(name, fraction(name))
            matrix = self._rounded(name, step)
            bias_step = output.fraction + BIAS_GUARD_BITS
            relu = self.network.has_relu(name)
            return Dense.rounded(matrix[:, :-1], matrix[:, -1], step, bias_step, output, relu=relu)

        return self.network.assemble(
            dense,
            nodes=self._format("nodes", fraction("nodes")),
            edges=self._format("edges", fraction("edges")),
            sums=self._format("sums", fraction(self.network.last("edge_block"))),
        )

    def _format(self, name: str, fraction: int) -> Format:
        if self.network.has_relu(name):
            return Format(bits=fraction, fraction=fraction, signed=False)
        integer_bits = LOGIT_INTEGER_BITS if name == self.network.logit else 1
        if name == "sums":
            integer_bits += int(np.abs(self.tensors[name]).max()).bit_length()
        return Format(bits=fraction + integer_bits, fraction=fraction)

    def _weights_touched(self, name: str) -> int:
        if name.endswith(" weights"):
            return self.network.layers[name.removesuffix(" weights")].size
        readers = sum(
            len(matrix) * self.network.sources(layer).count(name)
            for layer, matrix in self.network.layers.items()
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
        scores = expit(network.trace(self.few, formats)[network.logit][:, 0])
        return float(np.square(scores - self.scores[: len(scores)]).mean())
