"""A program in float32, from its weights alone."""

from collections.abc import Mapping

import numpy as np

from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.methods.interaction.program import AGGREGATIONS, ENDS, Operand, Program
from trackfpga.methods.interaction.wiring import Wiring
from trackfpga.nn.host.plan import Plan, Term


def logits(
    shape: Wiring | Program, weights: Mapping[str, np.ndarray], graphs: Graphs, scaling: Scaling
) -> np.ndarray:
    program = shape.program
    matrices = shape.matrices(weights)
    plan = Plan(scaling)
    tensors = {"nodes": plan.nodes, "edges": plan.edges}

    def terms(operand: Operand, matrix: np.ndarray) -> list[Term]:
        """A tensor is read whole, and once at each end, so the columns that are left out get no weight."""
        blocks: dict[tuple[int, int | None], np.ndarray] = {}
        for tensor, first, stop, end in operand:
            key = tensors[tensor], end and ENDS.index(end)
            block = blocks.setdefault(key, np.zeros((len(matrix), program.width(tensor))))
            block[:, first:stop] += matrix[:, : stop - first]
            matrix = matrix[:, stop - first :]
        return [Term(*key, block) for key, block in blocks.items()]

    def joined(operand: Operand, width: int) -> int:
        whole = program.whole(operand)
        return tensors[whole] if whole else plan.dense(terms(operand, np.eye(width)), np.zeros(width))

    for own in program.operations:
        if own.kind == "dense":
            matrix = matrices[own.name]
            tensors[own.name] = plan.dense(terms(own.operands[0], matrix), matrix[:, -1], relu=own.relu)
            continue
        operands = [joined(operand, own.width) for operand in own.operands]
        if own.kind in AGGREGATIONS:
            tensors[own.name] = plan.aggregate(own.kind, operands[0], ENDS.index(own.end))
        else:
            tensors[own.name] = plan.on_rows(own.kind, *operands, epsilon=own.epsilon)
    return plan.logits(tensors[program.logit], graphs)
