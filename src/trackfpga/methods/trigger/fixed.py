"""`FixedTrigger`: the trigger's network in fixed point."""

from typing import Literal, Self

import numpy as np

from trackfpga.config import Frames, Layered, Trigger
from trackfpga.core.graphs import Graphs
from trackfpga.methods.trigger import network as trigger_network
from trackfpga.methods.trigger.graphs import ANGLE_BITS, ISO_BITS, OFFSET_BITS
from trackfpga.methods.trigger.network import TriggerNetwork, edges_by_side
from trackfpga.nn.dense import Dense, run_mlp, with_inputs
from trackfpga.nn.fixed import FixedClassifier
from trackfpga.nn.formats import Format

OFFSET = Format(bits=OFFSET_BITS, fraction=trigger_network.OFFSET_FRACTION)
COARSE_ANGLE = Format(
    bits=ANGLE_BITS - trigger_network.COARSE_ANGLE_SHIFT, fraction=trigger_network.ANGLE_FRACTION
)
ISO = Format(bits=ISO_BITS, fraction=trigger_network.ISO_FRACTION, signed=False)
LOGIT = Format(bits=7, fraction=3)


class FixedTrigger(FixedClassifier, frozen=True):
    """It follows `TriggerNetwork`. The sums of messages are exact."""

    aware_network = f"{__package__}.aware:AwareTrigger"

    kind: Literal["layered"] = "layered"
    frames: Frames
    shape: Layered
    blocks: dict[str, tuple[tuple[Dense, ...], ...]]
    """Each block's layers, for each detector layer."""

    @classmethod
    def rounded(cls, network: TriggerNetwork, settings: Trigger) -> Self:
        """Round a trained network. Its activations are bounded already, so nothing needs calibrating."""
        blocks = {}
        for name, block in network.blocks.items():
            layers = []
            for weights, biases, (low, high) in zip(block.weights, block.biases, block.ranges, strict=True):
                fraction = settings.activation_bits - int(np.log2(high - low))
                output = Format(bits=settings.activation_bits, fraction=fraction, signed=low < 0)
                output = LOGIT if high == trigger_network.LOGIT_LIMIT else output
                copies = zip(weights.detach().mT.numpy(), biases.detach()[:, 0].numpy(), strict=True)
                fractions = settings.weight_fraction, output.fraction + 1
                layers.append([Dense.rounded(*copy, *fractions, output, relu=low == 0) for copy in copies])
            blocks[name] = tuple(zip(*layers, strict=True))
        return cls(frames=network.frames, shape=network.shape.network, blocks=blocks)

    __hash__ = FixedClassifier.__hash__

    @property
    def logit(self) -> Format:
        return self.output_of("output")

    @property
    def types(self) -> dict[str, str]:
        return {
            f"{name}.{depth}": layer.output.ap_type
            for name, block in self.blocks.items()
            for depth, layer in enumerate(block[0])
        }

    def output_of(self, block: str) -> Format:
        return self.blocks[block][0][-1].output

    def columns(self, block: str) -> list[Format]:
        """Return the format of each input of a block. A sum has its messages' format, and more bits."""
        number = len(self.shape.rounds) if block == "output" else int(block[-1])
        state = [ISO] + ([self.output_of(f"node{number - 1}")] * self.shape.node[-1] if number else [])
        if not block.startswith("node"):
            return [OFFSET, COARSE_ANGLE, *state, *state]
        aggregated = [self.output_of(f"{side}{number}") for side in self.shape.rounds[number]]
        return [
            COARSE_ANGLE,
            *state,
            *(message for message in aggregated for _ in range(self.shape.message[-1])),
        ]

    def layers(self, block: str, layer: int) -> list[tuple[Dense, list[Format]]]:
        """Return a block's layers at one detector layer, each with the formats of its inputs."""
        return with_inputs(self.blocks[block][layer - self.frames.layers[0]], self.columns(block))

    def logits(self, graphs: Graphs) -> np.ndarray:
        """Return the integer logit of every edge of `graphs`."""
        layer, _, _, angle, iso = graphs.nodes.astype(np.int64).T
        angle = angle >> trigger_network.COARSE_ANGLE_SHIFT
        edges = edges_by_side(graphs, self.frames)

        def apply(block: str, at: np.ndarray, *columns: np.ndarray) -> np.ndarray:
            rows = np.column_stack(columns)
            results = np.empty((len(rows), len(self.blocks[block][0][-1].biases)), np.int64)
            for number in self.frames.layers:
                results[at == number] = run_mlp(self.layers(block, number), rows[at == number])
            return results

        def on_edges(block: str, side: str) -> np.ndarray:
            own, other, offset = edges[side]
            return apply(block, layer[own], offset, angle[own], state[own], state[other])

        state = iso
        for number, aggregated in enumerate(self.shape.rounds):
            sums = np.zeros((len(aggregated), len(iso), self.shape.message[-1]), np.int64)
            for side, total in zip(aggregated, sums, strict=True):
                np.add.at(total, edges[side].own, on_edges(f"{side}{number}", side))
            state = np.column_stack([iso, apply(f"node{number}", layer, angle, state, *sums)])
        return on_edges("output", "output")[:, 0]
