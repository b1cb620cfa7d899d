"""Every width, depth and delay of a core, worked out once for the Verilog, the bench and the README."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from trackfpga.core.graphs import Capacity
from trackfpga.hardware.rtl.lane import lane_module
from trackfpga.methods.interaction.wiring import OUTPUT
from trackfpga.nn.formats import Format

if TYPE_CHECKING:
    from trackfpga.methods.interaction.core import GraphCore as Core

SHALLOWEST_MEMORY_BITS = 5  # a LUT holds 32 words whether or not they are used


class Port(NamedTuple):
    name: str
    direction: str
    bits: int | None = None
    """None for a single wire."""


def _words(rows: int, lanes: int) -> int:
    return max(1, -(-rows // lanes))


def _whole_bytes(bits: int) -> int:
    return -(-bits // 8) * 8


def stream_ports(streams: Mapping[str, Mapping[str, int]]) -> list[Port]:
    """Return AXI4-Stream ports with the given payloads. A name that starts with `s_` is an input."""
    ports = []
    for stream, payload in streams.items():
        forward, backward = ("input", "output") if stream.startswith("s_") else ("output", "input")
        ports += [Port(f"{stream}_{name}", forward, bits) for name, bits in payload.items()]
        ports += [Port(f"{stream}_tlast", forward), Port(f"{stream}_tvalid", forward)]
        ports.append(Port(f"{stream}_tready", backward))
    return ports


def address_bits(depth: int) -> int:
    return max((depth - 1).bit_length(), SHALLOWEST_MEMORY_BITS)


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
        self.node_record = _whole_bytes(self.bits("nodes") + self.edge_count)
        self.edge_record = _whole_bytes(self.bits("edges") + 2 * self.node_index)
        self.score_record = _whole_bytes(fixed.logit.bits)

        # Enough for every edge to end at one node.
        growth = max((core.capacity.edges - 1).bit_length(), self.prefix_levels + 1)
        self.lane_modules = {
            name: lane_module(fixed, name, self.lane_name(name), growth) for name in fixed.wiring.steps
        }
        cycles = {name: module.cycles for name, module in self.lane_modules.items()}
        gathers = [step for step in fixed.wiring.steps.values() if step.reads[0][1] == "receiver"]
        self.node_tensors, self.edge_tensors = (
            [step.reads[place][0] for step in gathers] for place in (0, -1)
        )
        # A register follows each lane, and a table takes a cycle before it.
        self.to_encoded = Capacity(*(cycles.get(f"{kind}_encoder", -1) + 1 for kind in ("node", "edge")))
        self.to_logit, self.rounds = cycles[OUTPUT] + 2, []
        for edges, nodes in zip(self.edge_tensors[1:], self.node_tensors[1:], strict=True):
            message, to_message = fixed.format_of(edges), cycles[edges] + 2
            sum_bits, to_sum = (
                message.bits + (not message.signed) + growth,
                to_message + self.prefix_levels // 2 + 1,
            )
            self.rounds.append(
                Round(
                    edges,
                    nodes,
                    message,
                    fixed.wiring.width(edges),
                    sum_bits,
                    to_message,
                    to_sum,
                    cycles[nodes] + 3,
                )
            )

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
        to_nodes, depths = self.to_first_round - nodes, {"score_queue": self.to_logit + 2}
        if self.to_encoded.edges:
            depths["edge_queue0"] = max(largest.edges, edges + self.to_first_round + 1)
        for k, own in enumerate(self.rounds):
            depths[f"node_table{k}"] = max(largest.nodes, 2 * nodes + to_nodes + 1)
            depths[f"node_queue{k}"] = max(largest.nodes, 3 * nodes + to_nodes + own.to_sum)
            depths[f"sum_table{k}"] = max(largest.edges, 2 * edges + own.to_sum + 1)
            depths[f"edge_queue{k + 1}"] = max(largest.edges, 3 * edges + own.to_sum + own.to_updated)
            to_nodes = own.to_updated
        depths[f"node_table{len(self.rounds)}"] = max(largest.nodes, 2 * nodes + to_nodes + 1)
        return {name: address_bits(depth) for name, depth in depths.items()}

    @property
    def ports(self) -> list[Port]:
        edges, scores = self.lanes * self.edge_record, self.lanes * self.score_record
        return stream_ports(
            {
                "s_nodes": {"tdata": self.node_lanes * self.node_record},
                "s_edges": {"tdata": edges, "tkeep": edges // 8},
                "m_scores": {"tdata": scores, "tkeep": scores // 8, "tuser": self.lanes},
            }
        )

    @property
    def fields(self) -> Iterator[tuple[str, str, str, str]]:
        """The record, bit range, name and value of each field of the stream words."""
        fixed, scaling = self.fixed, self.fixed.scaling
        records = {
            f"node, {self.node_record} bits": [
                *(
                    (name, fixed.nodes.bits, f"({name} - {centre!r}) / {unit!r} * 2^{fixed.nodes.fraction}")
                    for name, centre, unit in zip(
                        self.features[0], scaling.node_centre, scaling.node_unit, strict=True
                    )
                ),
                ("edges_so_far", self.edge_count, ""),
            ],
            f"edge, {self.edge_record} bits": [
                *(
                    (name, fixed.edges.bits, f"{name} / {unit!r} * 2^{fixed.edges.fraction}")
                    for name, unit in zip(self.features[1], scaling.edge_unit, strict=True)
                ),
                ("receiver", self.node_index, ""),
                ("sender", self.node_index, ""),
            ],
            f"score, {self.score_record} bits": [("logit", self.score_record, "")],
        }
        for record, fields in records.items():
            first = 0
            for name, bits, value in fields:
                yield record, f"{first + bits - 1}:{first}", name, value
                first += bits

    @staticmethod
    def describe_rule(number: Format) -> str:
        rounding = "rounded to the nearest, halves upward," if number.rounds else "rounded down"
        return f"{rounding} and {'clipped' if number.saturates else 'wrapped'}"
