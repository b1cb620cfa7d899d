"""The compiled loop that runs a plan's instructions.

The instructions of a phase work on nodes alone or on edges alone. A block of rows passes through all of them
while it is in the cache. Every row gets the same operations in the same order wherever it lies, so a score
does not depend on the other graphs.
"""

import math

import numpy as np

from trackfpga.core.compiling import compiled
from trackfpga.nn.host.tiles import (
    LANES,
    ROWS,
    add,
    add_products,
    gather,
    load,
    relu,
    scatter_add,
    scatter_max,
    store,
)

BLOCK = 8 * ROWS
NODES, EDGES, LOGITS, DENSE, FILL, SUM, MAX = range(7)
MULTIPLY, SIGMOID, TANH, NORMALIZE, DIVIDE, UNLESS_EMPTY = range(7, 13)
"""On each row. The last two finish a mean and a maximum, with the number of edges in `base`."""
NONE = -1
FIELDS = (
    *("code", "target", "source"),
    "constants",  # the tensor with the weights, the scaling, or one number
    *("base", "senders", "receivers"),  # what DENSE adds to its products
    "relu",
    "end",  # at which SUM and MAX collect: 0 for the sender
)
INSTRUCTION = np.dtype([(field, np.int64) for field in FIELDS])
TENSOR = np.dtype(
    [
        ("start", np.int64),
        ("width", np.int64),
        ("plane", np.int64),  # the floats from one group of LANES columns to the next
        ("whole", np.int64),  # 0 if only the current block is kept
    ]
)


@compiled
def run(
    instructions: np.ndarray,
    phases: np.ndarray,
    tensors: np.ndarray,
    memory: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    edge_index: np.ndarray,
    node_bounds: np.ndarray,
    edge_bounds: np.ndarray,
    logits: np.ndarray,
) -> None:
    """Fill `logits`, for the graphs between one pair of bounds at a time. Even phases are on nodes."""
    ends = np.empty(2 * BLOCK, np.int64)  # the senders of a block's edges, and then the receivers
    for chunk in range(len(node_bounds) - 1):
        for phase in range(len(phases) - 1):
            bounds = edge_bounds if phase % 2 else node_bounds
            for first in range(bounds[chunk], bounds[chunk + 1], BLOCK):
                rows = min(BLOCK, bounds[chunk + 1] - first)
                row = first - bounds[chunk]
                if phase % 2:
                    _find_ends(edge_index, first, rows, node_bounds[chunk], node_bounds[chunk + 1], ends)
                for place in range(phases[phase], phases[phase + 1]):
                    step = instructions[place]
                    target = tensors[step.target]
                    if step.code == DENSE:
                        _dense(step, tensors, memory, ends, row, rows)
                    elif step.code == SUM or step.code == MAX:
                        _collect(step, tensors, memory, ends, row, rows)
                    elif step.code == FILL:
                        _fill(target, memory[tensors[step.constants].start], memory, row, rows)
                    elif step.code == NORMALIZE:
                        _normalize(step, tensors, memory, row, rows)
                    elif step.code >= MULTIPLY:
                        _on_rows(step, tensors, memory, row, rows)
                    elif step.code == LOGITS:
                        for done in range(rows):
                            logits[np.uint64(first + done)] = memory[
                                np.uint64(_at(target, row, 0) + done * LANES)
                            ]
                    else:
                        features = nodes if step.code == NODES else edges
                        _scale(features, first, tensors[step.constants], target, memory, row, rows)


@compiled
def _at(tensor: np.record, first: int, place: int) -> int:
    """Return the address of a column, in the block that starts at the row `first`."""
    return tensor.start + place // LANES * tensor.plane + tensor.whole * first * LANES + place % LANES


@compiled
def _find_ends(
    edge_index: np.ndarray, first: int, rows: int, first_node: int, spare_node: int, ends: np.ndarray
) -> None:
    """The rows that only fill up a tile point behind the last node."""
    for end in range(2):
        for row in range(rows):
            ends[np.uint64(end * BLOCK + row)] = edge_index[end, np.uint64(first + row)] - first_node
        for row in range(rows, BLOCK):
            ends[end * BLOCK + row] = spare_node - first_node


@compiled
def _scale(
    features: np.ndarray,
    skipped: int,
    scaling: np.record,
    target: np.record,
    memory: np.ndarray,
    first: int,
    rows: int,
) -> None:
    for feature in range(target.width):
        centre = memory[_at(scaling, 0, feature)]
        factor = memory[_at(scaling, 0, feature) + LANES]
        at = _at(target, first, feature)
        for row in range(rows):
            memory[np.uint64(at + row * LANES)] = (
                features[np.uint64(skipped + row), feature] - centre
            ) * factor


@compiled
def _dense(
    step: np.record, tensors: np.ndarray, memory: np.ndarray, ends: np.ndarray, first: int, rows: int
) -> None:
    source = tensors[step.source]
    inputs = source.width
    plane = source.plane
    has_senders = step.senders != NONE
    has_receivers = step.receivers != NONE
    has_relu = step.relu
    start = _at(source, first, 0)
    for lane in range(0, tensors[step.target].width, LANES):
        target = _at(tensors[step.target], first, lane)
        base = _at(tensors[step.base], first, lane)
        senders = _at(tensors[step.senders], 0, lane)
        receivers = _at(tensors[step.receivers], 0, lane)
        weights = _at(tensors[step.constants], 0, lane)
        for row in range(0, rows, ROWS):
            total = load(memory, base + row * LANES)
            if has_senders:
                total = add(total, gather(memory, senders, ends, row))
            if has_receivers:
                total = add(total, gather(memory, receivers, ends, BLOCK + row))
            at = start + row * LANES
            for place in range(0, inputs, LANES):
                total = add_products(total, memory, at, weights + place * LANES, min(inputs - place, LANES))
                at += plane
            store(relu(total) if has_relu else total, memory, target + row * LANES)


@compiled
def _fill(target: np.record, value: float, memory: np.ndarray, first: int, rows: int) -> None:
    for lane in range(0, target.width, LANES):
        at = _at(target, first, lane)
        for place in range(rows * LANES):
            memory[np.uint64(at + place)] = value


@compiled
def _collect(
    step: np.record, tensors: np.ndarray, memory: np.ndarray, ends: np.ndarray, first: int, rows: int
) -> None:
    for lane in range(0, tensors[step.target].width, LANES):
        source = _at(tensors[step.source], first, lane)
        target = _at(tensors[step.target], 0, lane)
        for row in range(0, rows, ROWS):
            messages = load(memory, source + row * LANES)
            if step.code == SUM:
                scatter_add(messages, memory, target, ends, step.end * BLOCK + row)
            else:
                scatter_max(messages, memory, target, ends, step.end * BLOCK + row)


@compiled
def _on_rows(step: np.record, tensors: np.ndarray, memory: np.ndarray, first: int, rows: int) -> None:
    code = step.code
    for place in range(tensors[step.target].width):
        source = _at(tensors[step.source], first, place)
        base = _at(tensors[step.base], first, place if code == MULTIPLY else 0)
        target = _at(tensors[step.target], first, place)
        for row in range(0, rows * LANES, LANES):
            a = memory[source + row]
            b = memory[base + row]
            if code == MULTIPLY:
                memory[target + row] = a * b
            elif code == SIGMOID:
                memory[target + row] = 1 / (1 + math.exp(-a))
            elif code == TANH:
                memory[target + row] = math.tanh(a)
            else:
                memory[target + row] = 0 if b == 0 else a / b if code == DIVIDE else a


@compiled
def _normalize(step: np.record, tensors: np.ndarray, memory: np.ndarray, first: int, rows: int) -> None:
    source = tensors[step.source]
    for row in range(rows):
        total = squares = 0.0
        for place in range(source.width):
            value = np.float64(memory[_at(source, first, place) + row * LANES])
            total += value
            squares += value * value
        mean = total / source.width
        spread = math.sqrt(
            max(squares / source.width - mean * mean, 0) + memory[tensors[step.constants].start]
        )
        for place in range(source.width):
            centred = memory[_at(source, first, place) + row * LANES] - mean
            memory[_at(tensors[step.target], first, place) + row * LANES] = centred / spread
