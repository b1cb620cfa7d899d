"""The trigger's network: message passing in which every layer of the detector has its own small blocks.

A hit's state is its isochrone and what it has learned so far. With the row [offset, angle, own state, other
hit's state] for an edge, each round computes

    message = message_block(row)
    learned = node_block([angle, state, sum of the messages from each side that the round aggregates])

and then the logit of an edge to the layer upstream is `output_block(row)`.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor, nn

from trackfpga.config import Frames, Layered
from trackfpga.core.graphs import Graphs, Scaling
from trackfpga.core.graphs.columns import offsets_of, ranges
from trackfpga.methods.trigger.graphs import DOWNSTREAM, UPSTREAM, Sides, is_near, sides
from trackfpga.nn.learner import EdgeClassifier

OFFSET_FRACTION, ISO_FRACTION, ANGLE_FRACTION = 4, 4, 3
COARSE_ANGLE_SHIFT = 7
ACTIVATION_LIMIT, LOGIT_LIMIT = 4, 8
ROWS_A_TILE = 64


class Tiles(NamedTuple):
    """Rows in tiles of one detector layer each, so that one batched product applies every layer's weights."""

    rows: Tensor
    """Shape (tiles, ROWS_A_TILE): the row in each place. Padding repeats row 0."""
    layer: Tensor
    """Of each tile, counted from the first."""
    places: Tensor
    """Where each row lies in the flattened tiles."""


def block_sizes(shape: Layered) -> dict[str, tuple[int, ...]]:
    """Return the inputs and the units of each block, by its name."""
    sizes: dict[str, tuple[int, ...]] = {}
    state = 1
    for number, aggregated in enumerate(shape.rounds):
        sizes |= {f"{side}{number}": (2 + 2 * state, *shape.message) for side in aggregated}
        sizes[f"node{number}"] = (1 + state + len(aggregated) * shape.message[-1], *shape.node)
        state = 1 + shape.node[-1]
    return sizes | {"output": (2 + 2 * state, *shape.output, 1)}


def kind_of(block: str) -> str:
    """Return a block's name without the number of its round."""
    return block.rstrip("0123456789")


def edges_by_side(graphs: Graphs, frames: Frames) -> dict[str, Sides]:
    """Return the `near` and `far` edges of all hits, and under `output` those to the layer upstream."""
    both = {
        heading: sides(graphs.nodes, graphs.node_offsets, frames, heading)
        for heading in (UPSTREAM, DOWNSTREAM)
    }
    joined = np.concatenate(list(both.values()), axis=1)
    near = np.concatenate([is_near(graphs.nodes[own, 0], heading) for heading, (own, *_) in both.items()])
    return {"near": Sides(*joined[:, near]), "far": Sides(*joined[:, ~near]), "output": both[UPSTREAM]}


class Blocks(nn.Module):
    """One MLP for each detector layer. Its activations are bounded, as the chip's will be."""

    def __init__(self, copies: int, sizes: tuple[int, ...], last_range: tuple[float, float]) -> None:
        super().__init__()
        self.ranges = [(0.0, float(ACTIVATION_LIMIT))] * (len(sizes) - 2) + [last_range]
        self.weights = nn.ParameterList(
            torch.randn(copies, ins, outs) / ins**0.5 for ins, outs in pairwise(sizes)
        )
        self.biases = nn.ParameterList(torch.full((copies, 1, outs), 0.3) for outs in sizes[1:])

    def forward(self, tiles: Tensor, layer: Tensor) -> Tensor:
        for weights, biases, bounds in zip(self.weights, self.biases, self.ranges, strict=True):
            tiles = nn.functional.hardtanh(torch.baddbmm(biases[layer], tiles, weights[layer]), *bounds)
        return tiles


class TriggerShape(BaseModel, frozen=True):
    frames: Frames
    network: Layered


class TriggerNetwork(EdgeClassifier):
    kind = "layered"
    edges_at_once = 32768

    def __init__(self, shape: TriggerShape) -> None:
        super().__init__()
        self.shape = shape
        self.frames = shape.frames
        ranges = {
            "node": (-ACTIVATION_LIMIT / 2, ACTIVATION_LIMIT / 2),
            "output": (-LOGIT_LIMIT, LOGIT_LIMIT),
        }
        self.blocks: Any = nn.ModuleDict(
            {
                name: Blocks(len(self.frames.layers), sizes, ranges.get(kind_of(name), (0, ACTIVATION_LIMIT)))
                for name, sizes in block_sizes(shape.network).items()
            }
        )

    def forward(self, angle: Tensor, iso: Tensor, tiles: dict[str, Tiles], edges: dict[str, Any]) -> Tensor:
        def apply(block: str, kind: str, *columns: Tensor) -> Tensor:
            rows, layer, places = tiles[kind]
            tiled = torch.cat(columns, 1).index_select(0, rows.ravel()).unflatten(0, rows.shape)
            return self.blocks[block](tiled, layer).flatten(0, 1).index_select(0, places)

        def on_edges(block: str, side: str) -> Tensor:
            own, other, offset = edges[side]
            return apply(
                block, side, offset, angle[own], state.index_select(0, own), state.index_select(0, other)
            )

        state = iso
        for number, aggregated in enumerate(self.shape.network.rounds):
            empty = iso.new_zeros(len(iso), self.shape.network.message[-1])
            sums = [
                empty.index_add(0, edges[side][0], on_edges(f"{side}{number}", side)) for side in aggregated
            ]
            state = torch.cat([iso, apply(f"node{number}", "node", angle, state, *sums)], 1)
        return on_edges("output", "output")[:, 0]

    def batches(self, graphs: Graphs, scaling: Scaling, firsts: np.ndarray) -> Iterator[tuple[Any, ...]]:
        """The chip's integers need no `scaling`."""
        for first, end in pairwise([*firsts, len(graphs)]):
            some = graphs.take(np.arange(first, end))
            layer, _, _, angle, iso = some.nodes.T
            layer = layer - self.frames.layers[0]
            by_side = edges_by_side(some, self.frames)
            tiles = {side: self._tiles(layer[own.own]) for side, own in by_side.items()} | {
                "node": self._tiles(layer)
            }
            edges = {
                side: (self.tensor(own), self.tensor(other), self._column(offset, OFFSET_FRACTION))
                for side, (own, other, offset) in by_side.items()
            }
            features = (
                self._column(angle >> COARSE_ANGLE_SHIFT, ANGLE_FRACTION),
                self._column(iso, ISO_FRACTION),
            )
            yield *features, tiles, edges, self.tensor(some.labels.astype(float))

    def _column(self, integers: np.ndarray, fraction: int) -> Tensor:
        return self.tensor(integers[:, None] / 2**fraction)

    def _tiles(self, layer: np.ndarray) -> Tiles:
        counts = np.bincount(layer, minlength=len(self.frames.layers))
        tiles = -(-counts // ROWS_A_TILE)
        order = np.argsort(layer, kind="stable")
        rows = np.zeros(tiles.sum() * ROWS_A_TILE, np.int64)
        places = np.empty(len(layer), np.int64)
        places[order] = ranges(offsets_of(tiles)[:-1] * ROWS_A_TILE, counts)
        rows[places] = np.arange(len(layer))
        arrays = rows.reshape(-1, ROWS_A_TILE), np.repeat(np.arange(len(tiles)), tiles), places
        return Tiles(*map(self.tensor, arrays))
