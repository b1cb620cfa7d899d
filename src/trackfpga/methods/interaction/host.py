"""An interaction network in float32, from its weights alone."""

from collections.abc import Mapping

import numpy as np

from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.methods.interaction.wiring import SUMS, How, Step, Wiring
from trackfpga.nn.host.plan import Part, Plan


def logits(wiring: Wiring, weights: Mapping[str, np.ndarray], graphs: Graphs, scaling: Scaling) -> np.ndarray:
    plan = Plan(scaling)

    def read(_: str, part: Part, how: How) -> Part:
        end = int(how in ("receiver", "incoming"))
        if how in SUMS:
            return Part(plan.sum(part.tensor, end))
        return part if how == "own" else Part(part.tensor, end)

    def block(step: Step, parts: list[Part], earlier: Part | None) -> Part:
        for depth in range(len(wiring.units[step.name])):
            matrix = np.column_stack(
                [weights[f"{step.name}.{2 * depth}.{own}"] for own in ("weight", "bias")]
            )
            parts = [Part(plan.dense(parts, matrix, relu=wiring.has_relu(step.name, depth)))]
        return parts[0] if earlier is None else Part(plan.add(parts[0].tensor, earlier.tensor))

    return plan.logits(wiring.run(Part(plan.nodes), Part(plan.edges), read, block).tensor, graphs)
