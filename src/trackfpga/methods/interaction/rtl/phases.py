"""A program in phases, each of which is one pass over a graph's nodes or over its edges.

The first two encode the nodes and the edges. Then edges and nodes take turns: a phase of the edges gathers
from the phase of the nodes before it, and sends messages to the one after it. The last gives the logits.
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from trackfpga.methods.interaction.program import (
    AGGREGATIONS,
    INPUTS,
    Column,
    End,
    Operation,
    Program,
    Rows,
    columns_of,
)

NODE_ENCODER, EDGE_ENCODER, FIRST_GATHER = range(3)
ONE = Column("", 0)
"""The constant 1. Its sum counts a node's edges, and it stands in where a word would have no bits."""


class Total(NamedTuple):
    """The exact sum, or the maximum, of one column over each node's edges."""

    is_max: bool
    end: End
    message: Column


class Phase(NamedTuple):
    name: str
    rows: Rows
    operations: tuple[Operation, ...]
    reads: tuple[Column | Total, ...]
    """What its lane takes."""
    gives: tuple[Column, ...]
    """What its lane gives."""
    totals: tuple[Total, ...]
    """What a phase of the edges collects for the next."""
    gathers: tuple[Column, ...]
    """The nodes' columns that it looks up."""
    keeps: tuple[Column, ...]
    """The columns of its own rows that later phases read."""
    bypass: tuple[Column, ...]
    """Of a phase of the edges: the nodes' columns that wait for later phases."""


def totals_of(own: Operation) -> tuple[list[Total], Total | None]:
    """Return what an aggregation needs: a total for each column, and perhaps the number of edges."""
    totals = [Total(own.kind == "max", own.end, column) for column in columns_of(own.operands[0])]
    return totals, None if own.kind == "sum" else Total(False, own.end, ONE)


def _reads(own: Operation) -> list[Column | Total]:
    if own.kind not in AGGREGATIONS:
        return [column for operand in own.operands for column in columns_of(operand)]
    totals, count = totals_of(own)
    return [*totals, *filter(None, [count])]


def _places(program: Program) -> dict[str, int]:
    """Return the first phase in which each tensor can be made."""
    places: dict[str, int] = dict(zip(INPUTS, (NODE_ENCODER, EDGE_ENCODER), strict=True))
    for own in program.operations:
        place = max(
            max(places[part.tensor] + 1, FIRST_GATHER) if part.end else places[part.tensor]
            for operand in own.operands
            for part in operand
        )
        if own.kind in AGGREGATIONS or own.name == program.logit:
            place = max(place, FIRST_GATHER) + (own.kind in AGGREGATIONS)
        places[own.name] = place
    return places


def _stored(columns: Iterable[Column]) -> tuple[Column, ...]:
    return tuple(sorted({column._replace(end=None) for column in columns} - {ONE}))


@lru_cache(maxsize=16)
def phases_of(program: Program) -> list[Phase]:
    places = _places(program)
    count = places[program.logit] + 1
    operations = [[own for own in program.operations if places[own.name] == place] for place in range(count)]
    wanted = [list(dict.fromkeys(key for one in own for key in _reads(one))) for own in operations]
    totals = [[key for key in own if isinstance(key, Total)] for own in [*wanted[1:], []]]
    outputs = [[total.message for total in own] for own in totals[:-1]] + [[Column(program.logit, 0)]]
    used = [
        [key for key in own if isinstance(key, Column)] + more
        for own, more in zip(wanted, outputs, strict=True)
    ]

    def living(rows: str, made_by: int, read_after: int) -> tuple[Column, ...]:
        later = _stored(column for own in used[read_after + 1 :] for column in own)
        return tuple(
            own for own in later if program.rows(own.tensor) == rows and places[own.tensor] <= made_by
        )

    phases = []
    for place in range(count):
        rows = INPUTS[place if place < FIRST_GATHER else (place + 1) % 2]
        made = {own.name for own in operations[place]}
        keeps = living(rows, place, place)
        phases.append(
            Phase(
                name=_name(place, count),
                rows=rows,
                operations=tuple(operations[place]),
                reads=tuple(key for key in wanted[place] if isinstance(key, Total) or key.tensor not in made),
                gives=_stored(column for column in (*keeps, *outputs[place]) if column.tensor in made),
                totals=tuple(totals[place]),
                gathers=_stored(column for column in used[place] if column.end) or (ONE,),
                keeps=keeps or (ONE,),
                bypass=living("nodes", place, place) or (ONE,),
            )
        )
    return phases


def _name(place: int, count: int) -> str:
    if place < FIRST_GATHER:
        return ("node_encoder", "edge_encoder")[place]
    number = place // 2
    return (
        "output" if place == count - 1 else f"{'node' if place % 2 else 'edge'}{number if number > 1 else ''}"
    )
