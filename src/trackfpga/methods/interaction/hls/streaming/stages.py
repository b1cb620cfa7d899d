"""A program as a chain of dataflow processes, and the FIFOs between them.

The chain is laid out from its end, so that each FIFO carries only what a later process reads.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from trackfpga.hardware.bundle.packer import BY_SENDER, SO_FAR
from trackfpga.hardware.hls.types import exact_format
from trackfpga.methods.interaction.program import AGGREGATIONS, Column, End, Operation, Rows, columns_of
from trackfpga.methods.interaction.rtl.layout import Layout
from trackfpga.methods.interaction.rtl.phases import FIRST_GATHER, ONE, Phase, Total, totals_of
from trackfpga.nn.formats import Format

LOOPS: dict[str, tuple[Rows, ...]] = {
    "gather": ("nodes", "edges"),
    "collect": ("edges", "nodes"),
    "sort_by_sender": ("edges", "edges"),
}
"""The processes that fill a table in one loop and read it in the next. Any other has one loop."""
SHALLOW = ("add", "subtract", "multiply", "sum", "max")
"""These share the process of the operation that follows them."""
PIPELINE_ALLOWANCE = 32
"""Words that a FIFO holds for the time that the other rows spend in their pipelines."""


class Member(NamedTuple):
    """One number of a node or an edge."""

    name: str
    type: str
    bits: int

    @classmethod
    def of(cls, name: str, number: Format) -> "Member":
        return cls(name, number.ap_type, number.bits)


KEEP, OVERFLOW = Member("keep", "bool", 1), Member("overflow", "bool", 1)


class Channel(NamedTuple):
    """A FIFO for each lane."""

    name: str
    rows: Rows
    members: tuple[Member, ...]
    depth: int = 2

    def before(
        self, stage: str, makes: Iterable[Member] = (), reads: Iterable[Member] = (), depth: int = 2
    ) -> "Channel":
        """Return the input of a stage whose output this is."""
        members = {*self.members} - {*makes} | {*reads}
        return Channel(f"{stage}_{self.rows}", self.rows, tuple(sorted(members)), depth)


UNREAD = Channel("unread", "nodes", ())
"""The nodes after the last gather."""


@dataclass(frozen=True)
class Stage:
    process: str
    """A function of `nnet_graph_stream.h`."""
    name: str
    inputs: tuple[Channel, ...]
    outputs: tuple[Channel, ...]
    operations: Sequence[Operation] = ()
    end: End = "receiver"
    sources: dict[Member, str] = field(default_factory=dict)
    """The C++ expression for each member that a process with a table makes."""
    maxima: Sequence[Member] = ()
    """Those of them that `collect` does not sum."""

    @property
    def loops(self) -> tuple[Rows, ...]:
        return LOOPS.get(self.process, (self.inputs[0].rows,))


class Chain:
    """The `stages` between the ports. `nodes` and `edges` go into them, and `scores` comes out."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.fixed = layout.fixed
        self.stages: list[Stage] = []
        self._gathered: dict[Member, Column] = {}
        logit = self.member(Column(self.fixed.program.logit, 0))
        self.scores = Channel("scores", "edges", (logit, KEEP, OVERFLOW))
        self.nodes = UNREAD
        self.edges = self.scores
        for place, phase in reversed(list(enumerate(layout.phases))):
            self._prepend(phase, gathers=place >= FIRST_GATHER and phase.rows == "edges", round_=place // 2)

    @property
    def channels(self) -> list[Channel]:
        return [*(channel for stage in self.stages for channel in stage.inputs), self.scores]

    def interval_cycles(self, reuse_factor: int) -> int:
        """Return the cycles that the busiest process spends in its loops, for a timed graph."""
        words = self.layout.words(self.layout.timed_graph)
        return max(
            sum(getattr(words, rows) for rows in stage.loops) * (reuse_factor if stage.operations else 1)
            for stage in self.stages
        )

    def latency_cycles(self, reuse_factor: int) -> int:
        """Return the cycles from a timed graph's first word in to its last word out, if a trip takes one."""
        words = self.layout.words(self.layout.timed_graph)
        # When each word of each channel can be read. The processes at the input ports take a cycle.
        times = {own.name: [*range(1, getattr(words, own.rows) + 1)] for own in (self.nodes, self.edges)}
        for stage in self.stages:
            given = {own.rows: times[own.name] for own in stage.inputs}
            free = 0
            for rows in stage.loops:
                done = []
                for arrival in given[rows]:
                    done.append(max(free, arrival) + 1)
                    free = done[-1] - 1 + (reuse_factor if stage.operations else 1)
                times |= {own.name: done for own in stage.outputs if own.rows == rows}
        return times[self.scores.name][-1] + 1

    def member(self, key: Column | Total) -> Member:
        if isinstance(key, Total):
            count_bits = self.layout.edge_count
            if key.message == ONE:
                return Member.of(f"degree_as_{key.end}", exact_format(count_bits + 1, 0))
            message = self.fixed.format_of(key.message.tensor)
            bits = message.bits + (not message.signed) + count_bits * (not key.is_max)
            name = f"{self.member(key.message).name}_{'max' if key.is_max else 'sum'}_as_{key.end}"
            return Member.of(name, exact_format(bits, message.fraction))
        name = f"{key.tensor.replace('.', '_')}_{key.place}"
        member = Member.of(f"{name}_of_{key.end}" if key.end else name, self.fixed.format_of(key.tensor))
        if key.end:
            self._gathered[member] = key
        return member

    def index(self, name: str) -> Member:
        """Return a field of the ports that is no feature."""
        bits = {own.name: own.bits for stream in self.layout.field_map.streams for own in stream.fields}[name]
        return Member(name, f"ap_uint<{bits}>", bits)

    def operands(self, own: Operation) -> list[list[Column | Total]]:
        """Those of an aggregation are its totals, and then for a mean the number of edges."""
        if own.kind not in AGGREGATIONS:
            return [[*columns_of(operand)] for operand in own.operands]
        totals, count = totals_of(own)
        return [[*totals], [count]] if count and own.kind == "mean" else [[*totals]]

    def _prepend(self, phase: Phase, *, gathers: bool, round_: int) -> None:
        for end in ("sender", "receiver"):
            totals = [
                own for own in phase.totals if own.end == end and self.member(own) in self.nodes.members
            ]
            if totals:
                self._collect(f"collect{round_}_at_{end}s", end, totals)
        for operations in reversed(self._groups(phase)):
            self._compute(phase.rows, operations)
        if gathers:
            self._gather(round_)

    def _groups(self, phase: Phase) -> list[list[Operation]]:
        """A process ends after each MLP or division, since its pipeline must drain between two graphs."""
        chain_ends = {chain[-1].name for chain in self.fixed.program.chains}
        groups: list[list[Operation]] = [[]]
        for own in phase.operations:
            groups[-1].append(own)
            if own.name in chain_ends and own.kind not in SHALLOW:
                groups.append([])
        return list(filter(None, groups))

    def _compute(self, rows: Rows, operations: list[Operation]) -> None:
        name = operations[-1].identifier
        makes = {self.member(Column(own.name, place)) for own in operations for place in range(own.width)}
        reads = {self.member(key) for own in operations for operand in self.operands(own) for key in operand}
        output = getattr(self, rows)
        given = output.before(f"to_{name}", makes, reads - makes)
        self.stages.insert(0, Stage("compute", f"{name}_lanes", (given,), (output,), operations))
        setattr(self, rows, given)

    def _gather(self, round_: int) -> None:
        name = f"gather{round_}"
        columns = {own: self._gathered[own] for own in self.edges.members if own in self._gathered}
        stored = {own: self.member(column._replace(end=None)) for own, column in columns.items()}
        sources = {own: f"{column.end}.{stored[own].name}" for own, column in columns.items()}
        ends = [self.index("sender"), self.index("receiver")]
        table = Channel(
            f"{name}_nodes", "nodes", tuple(sorted({*stored.values()})), self._pass_depth("nodes")
        )
        edges = self.edges.before(name, columns, ends, self._waiting_depth("edges"))
        self.stages.insert(0, Stage("gather", name, (table, edges), (self.edges,), sources=sources))
        self.edges = edges
        if self.nodes is UNREAD:
            self.nodes = table
            return
        nodes = self.nodes.before(f"split{round_}", reads=table.members)
        self.stages.insert(0, Stage("split", f"split{round_}", (nodes,), (table, self.nodes)))
        self.nodes = nodes

    def _collect(self, name: str, end: End, totals: list[Total]) -> None:
        messages = {own: self.member(own.message) for own in totals if own.message != ONE}
        key = self.index(end)
        unsorted = {key, *messages.values()} if end == "sender" else set()
        read = {own: _sorted(own) if own in unsorted else own for own in (key, *messages.values())}
        sources = {
            self.member(own): f"edge.{read[messages[own]].name}" if own in messages else "1" for own in totals
        }
        maxima = [self.member(own) for own in totals if own.is_max]
        nodes = self.nodes.before(name, sources, [self.index(SO_FAR[end])], self._waiting_depth("nodes"))
        edges = self.edges.before(name, reads=read.values(), depth=self._pass_depth("edges"))
        outputs = (self.nodes, self.edges)
        self.stages.insert(0, Stage("collect", name, (nodes, edges), outputs, (), end, sources, maxima))
        self.nodes = nodes
        self.edges = edges
        if unsorted:
            self._sort_by_sender(f"sort_for_{name}", sorted(unsorted))

    def _sort_by_sender(self, name: str, members: list[Member]) -> None:
        sources = {_sorted(own): f"edge.{own.name}" for own in members}
        edges = self.edges.before(name, sources, [*members, self.index(BY_SENDER)], self._pass_depth("edges"))
        self.stages.insert(0, Stage("sort_by_sender", name, (edges,), (self.edges,), sources=sources))
        self.edges = edges

    def _pass_depth(self, rows: Rows) -> int:
        """A timed graph arrives while the process is still in its other loop."""
        return getattr(self.layout.words(self.layout.timed_graph), rows) + 2

    def _waiting_depth(self, rows: Rows) -> int:
        """These rows wait for all the others of their graph, so less than the capacity would deadlock."""
        in_flight = 3 * self._pass_depth(rows) + PIPELINE_ALLOWANCE
        return max(getattr(self.layout.capacity_words, rows), in_flight)


def _sorted(member: Member) -> Member:
    return member._replace(name=f"{member.name}_sorted")
