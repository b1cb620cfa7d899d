"""Every width, depth and delay of a core, worked out once for the Verilog, the cost model and the README."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from trackfpga.core.graphs import Capacity
from trackfpga.hardware.rtl.blocks import address_bits
from trackfpga.hardware.rtl.streams import Field, FieldMap, Stream, score_stream
from trackfpga.methods.interaction.rtl.lanes import block_lane
from trackfpga.methods.interaction.wiring import OUTPUT
from trackfpga.nn.formats import Format

if TYPE_CHECKING:
    from trackfpga.methods.interaction.core import GraphCore as Core

EDGES_SO_FAR = "the number of edges whose receiver is this node or an earlier one"
INDEX = "a node, counted from 0 within its graph"


def _words(rows: int, lanes: int) -> int:
    return max(1, -(-rows // lanes))


class Round(NamedTuple):
    """One round of message passing. Times are cycles from the start of a word to its result."""

    edge_block: str
    node_block: str
    message: Format
    features: int
    sum_bits: int
    to_message: int
    to_sum: int
    to_updated: int

    @property
    def signed_bits(self) -> int:
        return self.message.bits + (not self.message.signed)


class Layout:
    """Round k, counted from 0, reads `node_tensors[k]` and `edge_tensors[k]`. The scores read the last."""

    def __init__(self, core: Core) -> None:
        fixed, hardware = core.fixed, core.hardware
        self.name, self.fixed, self.capacity, self.features = core.name, fixed, core.capacity, core.features
        self.logit_cut = fixed.logit_cut(core.threshold)
        self.timed_graph = core.timed_graph
        self.lanes = hardware.lanes
        self.node_lanes = hardware.node_lanes or _words(
            self.timed_graph.nodes, _words(self.timed_graph.edges, self.lanes)
        )
        self.capacity_words = self.words(core.capacity)
        self.node_index = (core.capacity.nodes - 1).bit_length()
        self.edge_count = core.capacity.edges.bit_length()
        self.prefix_levels = (self.lanes - 1).bit_length()

        # Enough for every edge to end at one node.
        growth = max((core.capacity.edges - 1).bit_length(), self.prefix_levels + 1)
        self.lane_modules = {
            name: block_lane(fixed, name, self.lane_name(name), growth, hardware.dsp)
            for name in fixed.wiring.steps
        }
        cycles = {name: module.cycles for name, module in self.lane_modules.items()}
        gathers = [step for step in fixed.wiring.steps.values() if step.reads[0][1] == "receiver"]
        self.node_tensors, self.edge_tensors = (
            [step.reads[place][0] for step in gathers] for place in (0, -1)
        )
        # A register follows each lane, and a table takes a cycle before it.
        self.to_encoded = Capacity(*(cycles.get(f"{kind}_encoder", -1) + 1 for kind in ("node", "edge")))
        self.to_logit = cycles[OUTPUT] + 2
        self.rounds = []
        for edges, nodes in zip(self.edge_tensors[1:], self.node_tensors[1:], strict=True):
            message = fixed.format_of(edges)
            sums = fixed.wiring.width(edges), message.bits + (not message.signed) + growth
            to_message = cycles[edges] + 2
            to_sum = to_message + self.prefix_levels // 2 + 1
            self.rounds.append(Round(edges, nodes, message, *sums, to_message, to_sum, cycles[nodes] + 3))

    def bits(self, tensor: str) -> int:
        """Return the width of a row, all features together."""
        return self.fixed.format_of(tensor).bits * self.fixed.wiring.width(tensor)

    def lane_name(self, block: str) -> str:
        return f"{self.name}_{block.replace('_block', '')}_lane"

    def words(self, graph: Capacity) -> Capacity:
        """Return the node words and edge words of a graph of that size."""
        return Capacity(_words(graph.nodes, self.node_lanes), _words(graph.edges, self.lanes))

    @property
    def to_first_round(self) -> int:
        """Cycles until the timed graph's nodes are all there, and its first edges too."""
        queued = self.to_encoded.edges and self.to_encoded.edges + 2
        return max(self.words(self.timed_graph).nodes + self.to_encoded.nodes, queued)

    @cached_property
    def depth_bits(self) -> dict[str, int]:
        """Each memory holds the largest graph, and all that is in flight while timed graphs stream."""
        (nodes, edges), largest = self.words(self.timed_graph), self.capacity_words
        to_nodes, depths = self.to_first_round - nodes, {"score_fifo": self.to_logit + 2}
        if self.to_encoded.edges:
            depths["edge_fifo0"] = max(largest.edges, edges + self.to_first_round + 1)
        for k, own in enumerate(self.rounds):
            depths[f"node_table{k}"] = max(largest.nodes, 2 * nodes + to_nodes + 1)
            depths[f"node_fifo{k}"] = max(largest.nodes, 3 * nodes + to_nodes + own.to_sum)
            depths[f"sum_table{k}"] = max(largest.edges, 2 * edges + own.to_sum + 1)
            depths[f"edge_fifo{k + 1}"] = max(largest.edges, 3 * edges + own.to_sum + own.to_updated)
            to_nodes = own.to_updated
        depths[f"node_table{len(self.rounds)}"] = max(largest.nodes, 2 * nodes + to_nodes + 1)
        return {name: address_bits(depth) for name, depth in depths.items()}

    @cached_property
    def field_map(self) -> FieldMap:
        fixed = self.fixed
        scaling = fixed.scaling
        node_names, edge_names = self.features

        def feature(name: str, value: str, number: Format) -> Field:
            return Field(name, number.bits, f"{value} * 2^{number.fraction}", number.signed)

        node = [
            feature(name, f"({name} - {centre!r}) / {unit!r}", fixed.nodes)
            for name, centre, unit in zip(node_names, scaling.node_centre, scaling.node_unit, strict=True)
        ]
        node.append(Field("edges_so_far", self.edge_count, EDGES_SO_FAR))
        edge = [
            feature(name, f"{name} / {unit!r}", fixed.edges)
            for name, unit in zip(edge_names, scaling.edge_unit, strict=True)
        ]
        edge += [Field(end, self.node_index, INDEX) for end in ("receiver", "sender")]
        streams = (
            Stream(name="s_nodes", lanes=self.node_lanes, fields=tuple(node)),
            Stream(name="s_edges", lanes=self.lanes, fields=tuple(edge), keep=True),
            score_stream(self.lanes, fixed.logit),
        )
        constants = {
            "logit_cut": self.logit_cut,
            "max_nodes": self.capacity.nodes,
            "max_edges": self.capacity.edges,
        }
        return FieldMap(core=self.name, streams=streams, constants=constants)

    @staticmethod
    def describe_rule(number: Format) -> str:
        rounding = "rounded to the nearest, halves upward," if number.rounds else "rounded down"
        return f"{rounding} and {'clipped' if number.saturates else 'wrapped'}"
