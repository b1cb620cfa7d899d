"""From a program in floats to integers: one type throughout, or the cheapest widths that will do."""

import logging
from bisect import bisect_left
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from trackfpga.config import Frozen, Quantization
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.core.logistic import expit
from trackfpga.methods.interaction.fixed import FixedProgram, read
from trackfpga.methods.interaction.floating import FloatNetwork
from trackfpga.methods.interaction.freezing import frozen_network
from trackfpga.methods.interaction.program import AGGREGATIONS, INPUTS, columns_of
from trackfpga.methods.interaction.ranges import BitsSearch, beyond_tolerance, by_ranges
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
    network: "Learner", scaling: Scaling, graphs: Graphs, settings: Quantization, frozen: Frozen | None = None
) -> FixedProgram:
    """Return the fixed-point model of an interaction network, or of a traced one.

    Args:
        network: As from `train_network`.
        scaling: That of its training.
        graphs: The first few hundred calibrate the formats. Labels play no part.
        settings: One width in bits, one type, or the mean score difference that the widths may cause.
        frozen: The input scaling and the formats to keep, from an earlier model.

    Example:
        >>> segment = model.segments[1]
        >>> quantize_network(segment.network, segment.scaling, graphs, Quantization(bits=8)).edges.signed
        True
    """
    floating = FloatNetwork.of(network, scaling)
    if frozen:
        floating = frozen_network(floating, frozen)
    if settings.bits:
        return by_ranges(floating, floating.trace(sample_of(graphs), {}), settings.bits)
    if settings.uniform_bits:
        return _uniform(floating, sample_of(graphs), settings)
    return _search(floating, graphs).cheapest(settings.tolerance)


def width_search(network: "Learner", scaling: Scaling, graphs: Graphs) -> "WidthSearch | BitsSearch":
    return _search(FloatNetwork.of(network, scaling), graphs)


def _search(floating: FloatNetwork, graphs: Graphs) -> "WidthSearch | BitsSearch":
    """A width for each tensor rests on rescaling every channel, which only some operations allow."""
    scales = all(own.kind in ("dense", *AGGREGATIONS) for own in floating.program.operations)
    return (WidthSearch if scales else BitsSearch)(floating, sample_of(graphs))


def sample_of(graphs: Graphs, most: int = CALIBRATION_GRAPHS, edges: int = CALIBRATION_EDGES) -> Graphs:
    return graphs.take(np.flatnonzero((graphs.edge_counts > 0) & (graphs.edge_offsets[:-1] < edges))[:most])


def _uniform(network: FloatNetwork, sample: Graphs, settings: Quantization) -> FixedProgram:
    """One type for everything. Whatever its rules, weights are rounded and clipped beforehand."""
    bits, integer_bits = settings.uniform_bits
    name = str(settings.precision)
    constants = Format(bits=bits, fraction=bits - integer_bits)
    plain = constants.model_copy(update={"rounds": "AP_RND" in name, "saturates": "AP_SAT" in name})
    tensors = network.trace(sample, {})
    peak = max(np.abs(values).max(initial=0) for values in tensors.values())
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
            relu=network.is_unsigned(name),
        )

    return network.assemble(lambda _: plain, dense, tensors)


class WidthSearch:
    """Measures what each tensor's rounding costs in score, then spends bits where they buy the most."""

    def __init__(self, trained: FloatNetwork, sample: Graphs) -> None:
        # A frozen format of an inner tensor is meant for its rescaled channels.
        outer: dict[str, Format] = {name: own for name, own in trained.frozen.items() if name in INPUTS}
        tensors = replace(trained, frozen=outer).trace(sample, {})
        network = trained.rescaled({name: np.abs(own).max(axis=0) for name, own in tensors.items()})
        self.network = network
        self.program = network.program
        self.sample = sample
        self.few = sample_of(sample, HARM_GRAPHS, HARM_EDGES)
        self.tensors = network.trace(sample, {})
        self.inputs = {
            own.name: read(self.tensors, own.operands[0], sample.edge_index)
            for own in self.program.of_kind("dense")
        }
        self.scores = expit(self.tensors[self.program.logit][:, 0])
        self.harm = {
            name: np.array([self._harm_of_tensor(name, fraction) for fraction in FRACTIONS])
            for name in ("nodes", "edges", *network.layers)
        } | {
            f"{name} weights": np.array([self._harm_of_weights(name, fraction) for fraction in FRACTIONS])
            for name in network.layers
        }

    def cheapest(self, tolerance: float) -> FixedProgram:
        def error(model: FixedProgram) -> float:
            return float(np.abs(model.to_scores(model.logits(self.sample)) - self.scores).mean())

        prices = np.geomspace(1e-4, 1e-16, 200)
        first = bisect_left(prices, True, key=lambda price: error(self._model_at(price)) <= tolerance)
        if first == len(prices):
            raise beyond_tolerance(tolerance, error(self._model_at(prices[-1])))
        return self._model_at(prices[first])

    def _model_at(self, price: float) -> FixedProgram:
        """Give each tensor the fractional bits that minimise harm + price * bits * weights it touches."""

        def fraction(name: str) -> int:
            if name not in self.harm:  # an aggregation is as fine as its messages
                return max(fraction(part.tensor) for part in self.program.named[name].operands[0])
            return FRACTIONS[
                np.argmin(self.harm[name] + price * self._weights_touched(name) * np.array(FRACTIONS))
            ]

        def dense(name: str) -> Dense:
            step = fraction(f"{name} weights")
            output = self._format(name, fraction(name))
            matrix = self._rounded(name, step)
            bias_step = output.fraction + BIAS_GUARD_BITS
            relu = self.network.is_unsigned(name)
            return Dense.rounded(matrix[:, :-1], matrix[:, -1], step, bias_step, output, relu=relu)

        return self.network.assemble(lambda name: self._format(name, fraction(name)), dense, self.tensors)

    def _format(self, name: str, fraction: int) -> Format:
        if name in self.network.frozen:
            return self.network.frozen[name]
        if self.network.is_unsigned(name):
            return Format(bits=fraction, fraction=fraction, signed=False)
        integer_bits = LOGIT_INTEGER_BITS if name == self.program.logit else 1
        if name not in (*INPUTS, *self.network.layers):
            integer_bits += int(np.abs(self.tensors[name]).max()).bit_length()
        return Format(bits=fraction + integer_bits, fraction=fraction)

    def _weights_touched(self, name: str) -> int:
        if name.endswith(" weights"):
            return self.network.layers[name.removesuffix(" weights")].size
        layers = self.program.of_kind("dense")
        touched = (
            own.width for own in layers for column in columns_of(own.operands[0]) if column.tensor == name
        )
        return max(1, sum(touched))

    def _rounded(self, name: str, fraction: int) -> np.ndarray:
        return round_weights(self.network.layers[name], self.inputs[name], fraction)

    def _harm_of_tensor(self, name: str, fraction: int) -> float:
        return self._harm(self.network, {name: self._format(name, fraction)})

    def _harm_of_weights(self, name: str, fraction: int) -> float:
        return self._harm(
            replace(self.network, layers=self.network.layers | {name: self._rounded(name, fraction)}), {}
        )

    def _harm(self, network: FloatNetwork, formats: dict[str, Format]) -> float:
        """The mean squared score difference, which adds up over independent roundings."""
        scores = expit(network.trace(self.few, formats)[self.program.logit][:, 0])
        return float(np.square(scores - self.scores[: len(scores)]).mean())
