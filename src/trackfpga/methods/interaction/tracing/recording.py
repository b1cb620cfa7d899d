"""The operations of a module, noted as it runs on a small graph whose features are tags.

A tag is a float far beyond any real value, which names one column and one row of a tensor. torch itself moves
the tags through every view, slice, concatenation, gather and assignment, however it is written. Where they
arrive at arithmetic they say what its operands are, and its result is a tensor of new tags.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trackfpga.methods.interaction.program import AGGREGATIONS, ENDS, Column, End, Kind, Rows

ROWS: dict[Rows, int] = {"nodes": 19, "edges": 31}
TAGS_A_COLUMN = 32
FIRST_TAG = 0x7E000000
"""As the bits of a float32."""

Entry = Column | float
"""A column of a tensor, or one number for all rows."""


class Unsupported(Exception):
    """Completes the sentence "<the operation> ...", or is empty if the operation has no rule at all."""


class Uneven(Unsupported):
    """An operand differs from row to row, and is no feature."""


@dataclass
class Draft:
    """An operation that may still be merged with others."""

    label: str
    """The submodule in which it ran."""
    kind: Kind
    rows: Rows
    width: int
    operands: list[list[Column]]
    matrix: Any = None
    relu: bool = False
    end: End = "receiver"
    epsilon: float = 0.0


def probe_edges() -> np.ndarray:
    """Unsorted edges, with a loop and a double edge. Some nodes have none at one end, but not the last."""
    last = ROWS["nodes"] - 1
    edge_index = np.random.default_rng(0).integers(1, last, (2, ROWS["edges"]))
    edge_index[:, 5:10] = [[last, 3, 3, 4, 2], [2, 7, 7, 4, last]]
    return edge_index


class Recording:
    def __init__(self, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self.edge_index = probe_edges()
        self.degrees = {
            end: np.bincount(own, minlength=ROWS["nodes"])
            for end, own in zip(ENDS, self.edge_index, strict=True)
        }
        self.drafts: dict[str, Draft] = {}
        self.label = ""
        self._columns: list[tuple[Column, Rows]] = []

    def tags(self, tensor: str, rows: Rows, width: int) -> Tensor:
        numbers = len(self._columns) + np.arange(width)
        self._columns += [(Column(tensor, place), rows) for place in range(width)]
        bits = FIRST_TAG + numbers * TAGS_A_COLUMN + np.arange(ROWS[rows])[:, None]
        return torch.from_numpy(bits.astype(np.int32).view(np.float32)).to(self.dtype)

    def is_tagged(self, value: Any) -> bool:
        if isinstance(value, list | tuple):
            return any(map(self.is_tagged, value))
        return (
            isinstance(value, Tensor)
            and value.is_floating_point()
            and bool((self._numbers(value) >= 0).any())
        )

    def _numbers(self, values: Tensor) -> np.ndarray:
        """Return each tag's number, and -1 for a real value."""
        numbers = values.detach().to_dense().float().numpy().view(np.int32).astype(np.int64) - FIRST_TAG
        return np.where((numbers >= 0) & (numbers < len(self._columns) * TAGS_A_COLUMN), numbers, -1)

    def rows_of(self, values: Tensor) -> Rows:
        for rows, count in ROWS.items():
            if len(values) == count:
                return rows
        raise Unsupported("works on rows that are neither the nodes nor the edges")

    def entries(self, values: Tensor) -> list[Entry]:
        """Say what each column of a matrix is."""
        rows = self.rows_of(values)
        pairs = zip(values.detach().double().numpy().T, self._numbers(values).T, strict=True)
        return [
            self._column(own, tags, rows) if (tags >= 0).any() else self._untagged(own, rows)
            for own, tags in pairs
        ]

    def _ways(self, rows: Rows) -> dict[End | None, np.ndarray]:
        """Return the nodes that the rows may stand for."""
        return (
            {None: np.arange(ROWS[rows])}
            if rows == "nodes"
            else dict(zip(ENDS, self.edge_index, strict=True))
        )

    def _column(self, values: np.ndarray, numbers: np.ndarray, rows: Rows) -> Column:
        number = numbers.max() // TAGS_A_COLUMN
        column, own_rows = self._columns[number]
        draft = self.drafts.get(column.tensor)
        ways = self._ways(rows) if own_rows == "nodes" else {None: np.arange(ROWS["edges"])}
        for end, index in ways.items() if own_rows in (rows, "nodes") else ():
            right = numbers == number * TAGS_A_COLUMN + index
            if draft and draft.kind in AGGREGATIONS:
                empty = self.degrees[draft.end][index] == 0
                if (right | empty).all() and values[~right].any():
                    raise Unsupported("takes an aggregate that is not 0 for a node with no edge")
                right |= empty
            if right.all():
                return column._replace(end=end)
        raise Unsupported("takes rows that are picked other than by the two rows of edge_index")

    def _untagged(self, values: np.ndarray, rows: Rows) -> Entry:
        """It may be a constant, a node's number of edges, or whether it has any."""
        if not np.isfinite(values).all():
            raise Unsupported("takes a number that is not finite")
        if (values == values[0]).all():
            return float(values[0])
        for at, index in self._ways(rows).items():
            for end, degrees in self.degrees.items():
                counts: dict[Kind, np.ndarray] = {"sum": degrees, "max": degrees > 0}
                for kind, own in counts.items():
                    if np.array_equal(values, own[index]):
                        ones = self.columns(torch.ones(ROWS["edges"], 1))
                        return self.columns(self.add(kind, "nodes", [ones], end=end))[0]._replace(end=at)
        raise Uneven("takes numbers that differ from row to row and are no features, such as random ones")

    def columns(self, values: Tensor) -> list[Column]:
        """Like `entries`, but a constant becomes the result of a layer."""
        entries = self.entries(values)
        if not all(isinstance(entry, Column) for entry in entries):
            entries = self.entries(self.dense(values, np.eye(len(entries)), 0))
        return [entry for entry in entries if isinstance(entry, Column)]

    def dense(self, values: Tensor, weights: np.ndarray, bias: Any, *, relu: bool = False) -> Tensor:
        """`weights` has the shape (outputs, inputs)."""
        rows = self.rows_of(values)
        entries = self.entries(values)
        columns = [entry for entry in entries if isinstance(entry, Column)]
        bias = bias + weights @ [0 if isinstance(entry, Column) else entry for entry in entries]
        weights = weights[:, [isinstance(entry, Column) for entry in entries]]
        if not columns:  # it still needs rows to run on
            columns = [Column("nodes", 0, "sender" if rows == "edges" else None)]
            weights = np.zeros((len(bias), 1))
        return self.add(
            "dense", rows, [columns], len(bias), matrix=np.column_stack([weights, bias]), relu=relu
        )

    def scaled(self, values: Tensor, factor: Any, offset: Any = 0, *, relu: bool = False) -> Tensor:
        return self.dense(values, np.eye(values.shape[1]) * factor, offset, relu=relu)

    def operate(self, kind: Kind, *operands: Tensor, **more: Any) -> Tensor:
        rows = "nodes" if kind in AGGREGATIONS else self.rows_of(operands[0])
        return self.add(kind, rows, list(map(self.columns, operands)), **more)

    def add(
        self, kind: Kind, rows: Rows, operands: list[list[Column]], width: int = 0, **more: Any
    ) -> Tensor:
        draft = Draft(self.label, kind, rows, width or len(operands[0]), operands, **more)
        self.drafts[name := str(len(self.drafts))] = draft
        return self.tags(name, rows, draft.width)
