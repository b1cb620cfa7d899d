"""Every width, depth and delay of a core, worked out once for the Verilog, the bench and the README."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from trackfpga.convert.core import Core
from trackfpga.convert.rtl.circuit import Module
from trackfpga.convert.rtl.lane import lane_module
from trackfpga.graphs import Capacity
from trackfpga.quantize import Format
from trackfpga.quantize.model import BLOCKS, Block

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


class Layout:
    """Attributes named after a tensor or a record are its width in bits, all features together."""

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
        self.message_features = len(fixed.edge_block[-1].biases)
        self.node = fixed.nodes.bits * len(fixed.scaling.node_unit)
        self.edge = fixed.edges.bits * len(fixed.scaling.edge_unit)
        self.message = fixed.messages.bits * self.message_features
        self.updated = fixed.updated_nodes.bits * len(fixed.node_block[-1].biases)
        self.prefix_levels = (self.lanes - 1).bit_length()
        # Wide enough for every edge to end at one node.
        self.sum_bits = fixed.messages.bits + max(
            (core.capacity.edges - 1).bit_length(), self.prefix_levels + 1
        )
        self.node_record = _whole_bytes(self.node + self.edge_count)
        self.edge_record = _whole_bytes(self.edge + 2 * self.node_index)
        self.score_record = _whole_bytes(fixed.logit.bits)

        self.lane_modules: dict[Block, Module] = {
            block: lane_module(fixed, block, f"{self.name}_{block.replace('block', 'lane')}", self.sum_bits)
            for block in BLOCKS
        }
        # A table takes a cycle before each lane, and a register follows it.
        self.to_message = self.lane_modules["edge_block"].cycles + 2
        self.to_sum = self.to_message + self.prefix_levels // 2 + 1
        self.to_updated = self.lane_modules["node_block"].cycles + 3
        self.to_logit = self.lane_modules["output_block"].cycles + 2

    def words(self, graph: Capacity) -> Capacity:
        """Return the node words and edge words of a graph of that size."""
        return Capacity(_words(graph.nodes, self.node_lanes), _words(graph.edges, self.lanes))

    @cached_property
    def depth_bits(self) -> dict[str, int]:
        """Each memory holds the largest graph, and all that is in flight while timed graphs stream."""
        (nodes, edges), largest = self.words(self.timed_graph), self.capacity_words
        depths = {
            "node_table": max(largest.nodes, 2 * nodes + 1),
            "node_queue": max(largest.nodes, 3 * nodes + self.to_sum),
            "sum_table": max(largest.edges, 2 * edges + self.to_sum + 1),
            "edge_queue": max(largest.edges, 3 * edges + self.to_sum + self.to_updated),
            "updated_table": max(largest.nodes, 2 * nodes + self.to_updated + 1),
            "score_queue": self.to_logit + 2,
        }
        return {name: max((depth - 1).bit_length(), SHALLOWEST_MEMORY_BITS) for name, depth in depths.items()}

    @property
    def ports(self) -> list[Port]:
        edges, scores = self.lanes * self.edge_record, self.lanes * self.score_record
        streams = {
            "s_nodes": {"tdata": self.node_lanes * self.node_record},
            "s_edges": {"tdata": edges, "tkeep": edges // 8},
            "m_scores": {"tdata": scores, "tkeep": scores // 8, "tuser": self.lanes},
        }
        ports = []
        for stream, payload in streams.items():
            forward, backward = ("input", "output") if stream.startswith("s_") else ("output", "input")
            ports += [Port(f"{stream}_{name}", forward, bits) for name, bits in payload.items()]
            ports += [Port(f"{stream}_tlast", forward), Port(f"{stream}_tvalid", forward)]
            ports.append(Port(f"{stream}_tready", backward))
        return ports

    @property
    def fields(self) -> Iterator[tuple[str, str, str, str]]:
        """The record, bit range, name and value of each field of the stream words."""
        fixed, scaling = self.fixed, self.fixed.scaling
        records = {
            f"node, {self.node_record} bits": [
                *(
                    (name, fixed.nodes.bits, f"({name} - {centre!r}) / {unit!r} * 2^{fixed.nodes.fraction}")
                    for name, centre, unit in zip(
                        self.features, scaling.node_centre, scaling.node_unit, strict=True
                    )
                ),
                ("edges_so_far", self.edge_count, ""),
            ],
            f"edge, {self.edge_record} bits": [
                *(
                    (
                        f"d{name}",
                        fixed.edges.bits,
                        f"(receiver's {name} - sender's) / {unit!r} * 2^{fixed.edges.fraction}",
                    )
                    for name, unit in zip(self.features, scaling.edge_unit, strict=True)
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
