"""One number of bits for every tensor, with the point placed by its range. It suits any depth of network."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from torch import Tensor, nn

from trackfpga.graphs import Graphs, Scaling
from trackfpga.models import InteractionNetwork
from trackfpga.quantize.formats import Format
from trackfpga.quantize.model import BLOCKS, Dense, FixedModel

KEPT_SHARE = 0.9995
"""Of a tensor's values. The rarer, larger ones saturate."""


def by_ranges(network: InteractionNetwork, scaling: Scaling, sample: Graphs, bits: int) -> FixedModel:
    blocks = {name: getattr(network, name) for name in BLOCKS} | dict(enumerate(network.later_blocks))
    seen = _observe(network, blocks, scaling, sample)

    def holding(values: np.ndarray, *, signed: bool = True, share: float = KEPT_SHARE) -> Format:
        integer_bits = int(np.frexp(np.quantile(np.abs(values), share))[1])
        return Format(bits=bits, fraction=bits - signed - integer_bits, signed=signed)

    # Rounds add to the messages and to the nodes, so each of the two has one format throughout.
    node, message = (blocks[name][-1].out_features for name in ("node_block", "edge_block"))
    last = seen["output_block", "inputs"]
    results = {"edge_block": holding(last[:, -message:]), "node_block": holding(last[:, :node])}
    results["output_block"] = holding(seen["output_block", 4])

    def mlp(name: Any) -> tuple[Dense, ...]:
        result, layers = results[name if name in BLOCKS else BLOCKS[name % 2]], []
        for depth in (0, 2, 4):
            weights, biases = (tensor.detach().numpy() for tensor in blocks[name][depth].parameters())
            output = result if depth == 4 else holding(np.maximum(seen[name, depth], 0), signed=False)
            fractions = holding(weights, share=1).fraction, output.fraction + 1
            layers.append(Dense.rounded(weights, biases, *fractions, output, relu=depth < 4))
        return tuple(layers)

    node_blocks = ["node_block", *range(1, len(network.later_blocks), 2)]
    sums = np.concatenate(
        [seen[name, "inputs"][:, -message * (1 + network.both_ways) :] for name in node_blocks]
    )
    nodes, edges = scaling.apply(sample)
    return FixedModel(
        scaling=scaling,
        nodes=holding(nodes),
        edges=holding(edges),
        sums=holding(sums),
        both_ways=network.both_ways,
        later_blocks=tuple(map(mlp, range(len(network.later_blocks)))),
        **{name: mlp(name) for name in BLOCKS},
    )


def _observe(
    network: InteractionNetwork, blocks: dict[Any, nn.Sequential], scaling: Scaling, sample: Graphs
) -> dict[Any, np.ndarray]:
    """Return each block's inputs, and the outputs of its linear layers."""
    parts: dict[Any, list[np.ndarray]] = defaultdict(list)

    def keep(name: Any, depth: int) -> Callable[[nn.Module, tuple[Tensor], Tensor], None]:
        def hook(_: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
            parts[name, depth].append(output.numpy().copy())
            if depth == 0:
                parts[name, "inputs"].append(inputs[0].numpy())

        return hook

    hooks = [
        block[depth].register_forward_hook(keep(name, depth))
        for name, block in blocks.items()
        for depth in (0, 2, 4)
    ]
    try:
        network.logits(sample, scaling)
    finally:
        for hook in hooks:
            hook.remove()
    return {key: np.concatenate(arrays) for key, arrays in parts.items()}
