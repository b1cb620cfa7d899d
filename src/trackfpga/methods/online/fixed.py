"""The network in fixed point, as the registers take it."""

from typing import Any, Self

import numpy as np

from trackfpga.core.graphs import Graphs
from trackfpga.methods.online.registers import REGISTERS
from trackfpga.methods.online.stages.choice import ACTIVATION_BITS, DROPPED_BITS, FEATURE_BITS, SCORE_BITS
from trackfpga.nn.dense import Dense, matrices, run_mlp, with_inputs
from trackfpga.nn.fixed import FixedClassifier, FixedModel
from trackfpga.nn.formats import Format

INPUT_FRACTION, WEIGHT_FRACTION = 3, 5
CENTRE = 8
"""Training takes it from each feature, and the biases then make up for that."""
INPUT = Format(bits=FEATURE_BITS, fraction=INPUT_FRACTION, signed=False)
ACTIVATION = Format(
    bits=ACTIVATION_BITS, fraction=INPUT.fraction + WEIGHT_FRACTION - DROPPED_BITS, signed=False, rounds=False
)
LOGIT = Format(bits=SCORE_BITS, fraction=ACTIVATION.fraction + WEIGHT_FRACTION - DROPPED_BITS, rounds=False)
HIGHEST_WEIGHT = REGISTERS["weights"].high / 2**WEIGHT_FRACTION
HIGHEST_ACTIVATION = ACTIVATION.high / 2**ACTIVATION.fraction


class FixedChooser(FixedClassifier, frozen=True):
    kind: str = "chooser"
    layers: tuple[Dense, Dense]

    __hash__ = FixedModel.__hash__

    @classmethod
    def rounded(cls, network: Any) -> Self:
        layers = []
        for matrix, given, output in zip(
            matrices(network.layers), (INPUT, ACTIVATION), (ACTIVATION, LOGIT), strict=True
        ):
            weights = np.rint(matrix[:, :-1].clip(-HIGHEST_WEIGHT, HIGHEST_WEIGHT) * 2**WEIGHT_FRACTION)
            weights /= 2**WEIGHT_FRACTION
            centre = CENTRE / 2**INPUT_FRACTION if given is INPUT else 0
            fraction = given.fraction + WEIGHT_FRACTION
            most = REGISTERS["biases"].high / 2**fraction
            # Half a step turns the chip's truncation into rounding.
            biases = matrix[:, -1] - centre * weights.sum(axis=1) + 0.5 / 2**output.fraction
            layers.append(
                Dense.rounded(
                    weights, biases.clip(-most, most), WEIGHT_FRACTION, fraction, output, relu=False
                )
            )
        return cls(layers=(layers[0], layers[1]))

    @property
    def types(self) -> dict[str, str]:
        return {"input": INPUT.ap_type, "activation": ACTIVATION.ap_type, "logit": LOGIT.ap_type}

    @property
    def logit(self) -> Format:
        return LOGIT

    def logits(self, graphs: Graphs) -> np.ndarray:
        return run_mlp(with_inputs(self.layers, [INPUT] * graphs.edges.shape[1]), graphs.edges)[:, 0]

    @property
    def registers(self) -> dict[str, np.ndarray]:
        return {
            "weights": np.concatenate([np.ravel(layer.weights) for layer in self.layers]),
            "biases": np.concatenate([layer.biases for layer in self.layers]),
        }
