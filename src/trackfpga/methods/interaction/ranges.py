"""One number of bits for every tensor, with the point placed by its range. It suits any depth of network."""

from trackfpga.core.graphs import Graphs
from trackfpga.methods.interaction.fixed import FixedInteraction
from trackfpga.methods.interaction.floating import FloatNetwork
from trackfpga.nn.formats import Format
from trackfpga.nn.rounding import KEPT_SHARE, spanning_dense


def by_ranges(network: FloatNetwork, sample: Graphs, bits: int) -> FixedInteraction:
    tensors = network.trace(sample, {})
    formats = {
        name: Format.spanning(tensors[name], bits, signed=not network.has_relu(name), share=KEPT_SHARE)
        for name in ("nodes", "edges", "sums", *network.layers)
    }
    # Rounds add to the messages and to the nodes, so each of the two has the last round's format throughout.
    for step in reversed(network.wiring.steps.values()):
        if step.adds_to:
            formats[network.last(step.adds_to)] = formats[network.last(step.name)]
    return network.assemble(
        lambda name: spanning_dense(network.layers[name], bits, formats[name], relu=network.has_relu(name)),
        *(formats[name] for name in ("nodes", "edges", "sums")),
    )
