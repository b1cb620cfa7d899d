"""The perceptron in fixed point."""

from typing import TYPE_CHECKING, Self

import numpy as np

from trackfpga.core.graphs import Graphs
from trackfpga.nn.dense import Dense, applied, matrices, run_mlp, with_inputs
from trackfpga.nn.fixed import FixedClassifier
from trackfpga.nn.formats import Format
from trackfpga.nn.rounding import KEPT_SHARE, round_weights, spanning_dense

if TYPE_CHECKING:
    from trackfpga.nn.learner import Learner

FEATURE = Format(bits=7, fraction=4)
"""The integer features count sixteenths, so they need no other scaling."""
LOGIT = Format(bits=8, fraction=3)
CALIBRATION_ROWS = 200_000


class FixedPerceptron(FixedClassifier, frozen=True):
    aware_network = f"{__package__}.aware:AwarePerceptron"

    kind: str = "perceptron"
    dense: tuple[Dense, ...]

    @classmethod
    def calibrated(cls, network: "Learner", graphs: Graphs, bits: int) -> Self:
        """Rescale each unit to fill the range of `bits` bits, and round the weights to as many."""
        rows = FEATURE.decode(graphs.edges[:: len(graphs.edges) // CALIBRATION_ROWS + 1])
        *hidden, last = matrices(network.get_submodule("layers"))
        peaks = np.ones(rows.shape[1])
        layers = []
        for matrix in (*hidden, last):
            relu = matrix is not last
            matrix = matrix * np.append(peaks, 1)
            if relu:
                peaks = np.quantile(np.maximum(applied(matrix, rows), 0), KEPT_SHARE, axis=0)
                matrix *= np.divide(1, peaks, out=np.zeros_like(peaks), where=peaks > 0)[:, None]
            output = Format(bits=bits, fraction=bits, signed=False) if relu else LOGIT
            matrix = round_weights(matrix, rows, Format.spanning(matrix[:, :-1], bits).fraction)
            layers.append(spanning_dense(matrix, bits, output, relu=relu))
            rows = output.decode(output.encode(applied(matrix, rows)))
        return cls(dense=tuple(layers))

    @property
    def features(self) -> int:
        return len(self.dense[0].weights[0])

    @property
    def logit(self) -> Format:
        return self.dense[-1].output

    @property
    def layers(self) -> list[tuple[Dense, list[Format]]]:
        return with_inputs(self.dense, [FEATURE] * self.features)

    @property
    def products(self) -> int:
        return sum(np.size(layer.weights) for layer in self.dense)

    @property
    def types(self) -> dict[str, str]:
        formats = {"features": FEATURE}
        for depth, layer in enumerate(self.dense):
            formats |= {f"layer{depth} weights": layer.weight_format, f"layer{depth}": layer.output}
        return {name: number.ap_type for name, number in formats.items()}

    def logits(self, graphs: Graphs) -> np.ndarray:
        return self.logits_of(graphs.edges)

    def logits_of(self, features: np.ndarray) -> np.ndarray:
        return run_mlp(self.layers, features)[:, 0]
