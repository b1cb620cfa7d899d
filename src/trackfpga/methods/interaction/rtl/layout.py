"""Every width, depth and delay of a core, worked out once for the Verilog, the cost model and the README."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from trackfpga.core.graphs import Capacity
from trackfpga.hardware.rtl.blocks import SHALLOWEST_BLOCK_BITS, BlockFifo, Fifo, address_bits
from trackfpga.hardware.rtl.circuit import steps_per_cycle
from trackfpga.hardware.rtl.loadable import weight_format
from trackfpga.hardware.rtl.streams import Field, FieldMap, Stream, score_stream
from trackfpga.methods.interaction.program import ENDS, Column, End
from trackfpga.methods.interaction.rtl.blocks import BlockTable, RunningMax, RunningSum, Table
from trackfpga.methods.interaction.rtl.lanes import format_of, phase_lane
from trackfpga.methods.interaction.rtl.phases import FIRST_GATHER, Phase, Total, phases_of
from trackfpga.methods.interaction.rtl.words import BY_SENDER, SO_FAR
from trackfpga.nn.formats import Format

if TYPE_CHECKING:
    from trackfpga.methods.interaction.core import GraphCore as Core

EDGES_SO_FAR = "the number of edges whose {} is this node or an earlier one"
IN_SENDERS_ORDER = "in the k-th record: which edge, counted from 0, is the k-th if they are sorted by sender"
INDEX = "a node, counted from 0 within its graph"


def _words(rows: int, lanes: int) -> int:
    return max(1, -(-rows // lanes))


class Round(NamedTuple):
    """One round of message passing. Times are cycles from the start of a word to its result."""

    edges: Phase
    nodes: Phase
    totals: dict[End, list[Total]]
    """At each end that has any."""
    to_message: int
    to_total: dict[End, int]
    """For the senders, it counts from the start of a word of the second pass."""
    to_updated: int

    @property
    def resent(self) -> list[Column]:
        """The messages that are read again in the order of their senders."""
        return list(dict.fromkeys(total.message for total in self.totals.get("sender", ())))

    def to_totals(self, words: int) -> int:
        """From the start of a graph's last word of edges, until the nodes can start."""
        return max(own + (self.to_message + words) * (end == "sender") for end, own in self.to_total.items())


class Layout:
    def __init__(self, core: Core) -> None:
        fixed, hardware = core.fixed, core.hardware
        self.name, self.fixed, self.capacity, self.features = core.name, fixed, core.capacity, core.features
        self.logit_cut = fixed.logit_cut(core.threshold)
        self.timed_graph = core.timed_graph
        self.deep = hardware.is_deep
        self.steps = steps_per_cycle(self.deep)
        self.fifo, self.table = (BlockFifo, BlockTable) if self.deep else (Fifo, Table)
        self.to_rows = self.table.TO_ROWS
        # What a table takes to be complete, beyond the cycle of its last word.
        self.settling = self.table.TO_COMPLETE - 1
        self.lanes = hardware.lanes
        self.node_lanes = hardware.node_lanes or _words(
            self.timed_graph.nodes, _words(self.timed_graph.edges, self.lanes)
        )
        self.capacity_words = self.words(core.capacity)
        self.node_index = (core.capacity.nodes - 1).bit_length()
        self.edge_count = core.capacity.edges.bit_length()
        self.prefix_levels = (self.lanes - 1).bit_length()

        # Enough for every edge to end at one node.
        self.growth = max((core.capacity.edges - 1).bit_length(), self.prefix_levels + 1)
        self.phases = phases = phases_of(fixed.program)
        weights = weight_format(hardware.interface)
        self.lane_modules = {
            own.name: phase_lane(
                fixed, own, f"{self.name}_{own.name}_lane", self.growth, hardware.dsp, self.deep, weights
            )
            for own in phases
            if own.operations
        }
        # A register follows each lane, and a table takes its cycles before it.
        self.to_encoded = Capacity(*map(self.cycles, phases[:FIRST_GATHER]))
        self.to_logit = self.cycles(phases[-1]) + self.to_rows
        self.rounds = list(map(self._round, phases[FIRST_GATHER::2], phases[FIRST_GATHER + 1 :: 2]))
        self.sorts_by_sender = any("sender" in own.totals for own in self.rounds)

    def cycles(self, phase: Phase) -> int:
        """Those of its lane, with the register after it."""
        return self.lane_modules[phase.name].cycles + 1 if phase.operations else 0

    def _round(self, edges: Phase, nodes: Phase) -> Round:
        totals = {end: own for end in ENDS if (own := [total for total in edges.totals if total.end == end])}
        to_message = max(self.cycles(edges), 1) + self.to_rows
        to_total = {
            end: (to_message if end == "receiver" else self.settling + self.to_rows + 1)
            + max(map(self.running_cycles, own))
            + self.settling
            for end, own in totals.items()
        }
        to_updated = self.to_rows + 1 + self.cycles(nodes) + self.settling
        return Round(edges, nodes, totals, to_message, to_total, to_updated)

    def running_cycles(self, total: Total) -> int:
        return RunningMax.cycles(self.lanes) if total.is_max else RunningSum.cycles(self.lanes, self.steps)

    def bits(self, fields: Iterable[Column | Total]) -> int:
        return sum(format_of(self.fixed, field, self.growth).bits for field in fields)

    def lanes_of(self, phase: Phase) -> int:
        return self.lanes if phase.rows == "edges" else self.node_lanes

    def words(self, graph: Capacity) -> Capacity:
        """Return the node words and edge words of a graph of that size."""
        return Capacity(_words(graph.nodes, self.node_lanes), _words(graph.edges, self.lanes))

    @property
    def to_first_round(self) -> int:
        """Cycles until the timed graph's nodes are all there, and its first edges too."""
        queued = self.to_encoded.edges and self.to_encoded.edges + self.fifo.CYCLES
        return max(self.words(self.timed_graph).nodes + self.to_encoded.nodes + self.settling, queued)

    @cached_property
    def depth_bits(self) -> dict[str, int]:
        """Each memory holds the largest graph, and all that is in flight while timed graphs stream."""
        (nodes, edges), largest = self.words(self.timed_graph), self.capacity_words
        to_nodes, depths = self.to_first_round - nodes, {}
        if self.to_encoded.edges:
            depths["edge_fifo0"] = max(largest.edges, edges + self.to_first_round + 1)
        for k, own in enumerate(self.rounds):
            depths[f"node_table{k}"] = max(largest.nodes, 2 * nodes + to_nodes + 1)
            to_totals = own.to_totals(edges)
            depths[f"node_fifo{k}"] = max(largest.nodes, 3 * nodes + to_nodes + to_totals)
            depths[f"edge_fifo{k + 1}"] = max(largest.edges, 3 * edges + to_totals + own.to_updated)
            waits = {"sum_table": to_totals} if "receiver" in own.totals else {}
            if "sender" in own.totals:
                waits |= {"message_table": own.to_message, "order_fifo": own.to_message}
                waits["sent_sum_table"] = to_totals - own.to_message - edges
            depths |= {f"{name}{k}": max(largest.edges, 2 * edges + wait + 1) for name, wait in waits.items()}
            to_nodes = own.to_updated
        depths[f"node_table{len(self.rounds)}"] = max(largest.nodes, 2 * nodes + to_nodes + 1)
        least = SHALLOWEST_BLOCK_BITS * self.deep
        bits = {name: max(address_bits(depth), least) for name, depth in depths.items()}
        return bits | {"score_fifo": address_bits(self.to_logit + Fifo.CYCLES + self.deep)}

    @property
    def interval(self) -> int:
        """Cycles between timed graphs."""
        return max(self.words(self.timed_graph))

    @property
    def latency(self) -> int:
        """Of a timed graph. Each phase waits for the last result of the one before."""
        nodes, edges = self.words(self.timed_graph)
        rounds = sum(edges + own.to_totals(edges) + nodes + own.to_updated for own in self.rounds)
        return self.to_first_round + rounds + edges + self.to_logit + 1

    @property
    def graphs_in_flight(self) -> int:
        """Twice what timed graphs need, which leaves room for smaller ones."""
        return 2 * (self.latency // self.interval + 2)

    @cached_property
    def field_map(self) -> FieldMap:
        fixed = self.fixed
        scaling = fixed.scaling
        node_names, edge_names = self.features

        node = [
            Field.scaled(name, fixed.nodes, centre, unit)
            for name, centre, unit in zip(node_names, scaling.node_centre, scaling.node_unit, strict=True)
        ]
        node.append(Field(SO_FAR["receiver"], self.edge_count, EDGES_SO_FAR.format("receiver")))
        edge = [
            Field.scaled(name, fixed.edges, 0, unit)
            for name, unit in zip(edge_names, scaling.edge_unit, strict=True)
        ]
        edge += [Field(end, self.node_index, INDEX) for end in ("receiver", "sender")]
        if self.sorts_by_sender:
            node.append(Field(SO_FAR["sender"], self.edge_count, EDGES_SO_FAR.format("sender")))
            edge.append(Field(BY_SENDER, max((self.capacity.edges - 1).bit_length(), 1), IN_SENDERS_ORDER))
        streams = (
            Stream(name="s_nodes", lanes=self.node_lanes, fields=tuple(node), capacity=self.capacity.nodes),
            Stream(
                name="s_edges", lanes=self.lanes, fields=tuple(edge), keep=True, capacity=self.capacity.edges
            ),
            score_stream(self.lanes, fixed.logit),
        )
        constants = {
            "logit_cut": self.logit_cut,
            "model_id": fixed.checksum,
            "max_nodes": self.capacity.nodes,
            "max_edges": self.capacity.edges,
        }
        return FieldMap(core=self.name, streams=streams, constants=constants)

    @staticmethod
    def describe_rule(number: Format) -> str:
        rounding = "rounded to the nearest, halves upward," if number.rounds else "rounded down"
        return f"{rounding} and {'clipped' if number.saturates else 'wrapped'}"
