"""One number of bits for every tensor, with the point placed by its range. It suits any program."""

from collections.abc import Iterator

import numpy as np

from trackfpga.core.errors import InputError
from trackfpga.core.graphs import Graphs
from trackfpga.core.logistic import expit
from trackfpga.methods.interaction.fixed import FixedProgram
from trackfpga.methods.interaction.floating import FloatNetwork, Tensors
from trackfpga.methods.interaction.program import INPUTS
from trackfpga.nn.formats import Format
from trackfpga.nn.rounding import KEPT_SHARE, spanning_dense

BITS = range(8, 19)
LEAST_RANGE = 2.0**-12
"""A tensor that is all but 0 would get so fine a format that it could not be added to another."""
HEADROOM = 1.25
"""Over the largest value of the calibration graphs, which may be few."""


def by_ranges(network: FloatNetwork, tensors: Tensors, bits: int) -> FixedProgram:
    """`tensors` are the network's own. Their rarest values saturate."""
    reach = {name: np.quantile(np.abs(own), KEPT_SHARE) if own.size else 0 for name, own in tensors.items()}
    return _reaching(network, tensors, reach, bits)


def _reaching(network: FloatNetwork, tensors: Tensors, reach: dict[str, float], bits: int) -> FixedProgram:
    def number(name: str) -> Format:
        if name in network.frozen:
            return network.frozen[name]
        most = np.array(max(reach[name], LEAST_RANGE) if reach[name] else 0)
        return Format.spanning(most, bits, signed=not network.is_unsigned(name))

    return network.assemble(
        number,
        lambda name: spanning_dense(network.layers[name], bits, number(name), relu=network.is_unsigned(name)),
        tensors,
    )


class BitsSearch:
    """Tries one width after another, on inputs of one size, with room for every value that it has seen."""

    def __init__(self, network: FloatNetwork, sample: Graphs) -> None:
        features = zip(INPUTS, network.scaling.apply(sample), strict=True)
        peaks = {name: np.abs(own).max(axis=0) for name, own in features}
        self.network = network.rescaled({name: np.where(own > 0, own, 1) for name, own in peaks.items()})
        self.sample = sample
        self.tensors = self.network.trace(sample, {})
        self.scores = expit(self.tensors[network.program.logit][:, 0])

    def model_at(self, bits: int) -> FixedProgram:
        reach = {name: HEADROOM * np.abs(own).max(initial=0) for name, own in self.tensors.items()}
        reach |= {
            own.name: min(reach[own.name], 0.99) for own in self.network.program.of_kind("sigmoid", "tanh")
        }
        return _reaching(self.network, self.tensors, reach, bits)

    def candidates(self) -> Iterator[tuple[FixedProgram, np.ndarray]]:
        """Yield ever wider models, with their scores on the sample."""
        for fixed in map(self.model_at, BITS):
            yield fixed, fixed.to_scores(fixed.logits(self.sample))

    def cheapest(self, tolerance: float) -> FixedProgram:
        for fixed, scores in self.candidates():
            if (error := np.abs(scores - self.scores).mean()) <= tolerance:
                return fixed
        raise beyond_tolerance(tolerance, error)


def beyond_tolerance(tolerance: float, error: float) -> InputError:
    return InputError(
        f"`quantization.tolerance` is {tolerance}, but the widest formats still differ from the "
        f"float network by {error:.2g}. Raise it to at least that."
    )
