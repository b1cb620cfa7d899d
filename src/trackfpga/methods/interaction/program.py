"""What a network computes, as a short list of operations on nodes and edges. Every back end follows it.

To concatenate, slice and gather is no operation: an operand is a list of the parts that lie side by side.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

Rows = Literal["nodes", "edges"]
End = Literal["sender", "receiver"]
Kind = Literal["dense", "add", "subtract", "multiply", "sigmoid", "tanh", "normalize", "sum", "mean", "max"]
INPUTS: tuple[Rows, ...] = ("nodes", "edges")
ENDS: tuple[End, ...] = ("sender", "receiver")
"""In the order of the rows of `edge_index`."""
BINARY = ("add", "subtract", "multiply")
CURVES = ("sigmoid", "tanh")
AGGREGATIONS = ("sum", "mean", "max")


class Column(NamedTuple):
    tensor: str
    place: int
    end: End | None = None
    """The end of each edge at which a tensor of the nodes is read."""


class Part(NamedTuple):
    """Neighbouring columns."""

    tensor: str
    first: int
    stop: int
    end: End | None = None


Operand = tuple[Part, ...]


def columns_of(operand: Operand) -> list[Column]:
    return [
        Column(tensor, place, end) for tensor, first, stop, end in operand for place in range(first, stop)
    ]


def operand_of(columns: Iterable[Column]) -> Operand:
    parts: list[Part] = []
    for tensor, place, end in columns:
        if parts and (parts[-1].tensor, parts[-1].stop, parts[-1].end) == (tensor, place, end):
            parts[-1] = parts[-1]._replace(stop=place + 1)
        else:
            parts.append(Part(tensor, place, place + 1, end))
    return tuple(parts)


class Operation(BaseModel, frozen=True):
    """Its result is a tensor of its name, with `width` numbers for each of its `rows`."""

    name: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9_.]*$")
    kind: Kind
    """`normalize` is LayerNorm without its weights. An aggregation gives 0 to a node with no edge."""
    rows: Rows
    width: int = Field(ge=1)
    operands: tuple[Operand, ...]
    relu: bool = False
    """Whether one follows a `dense`."""
    end: End = "receiver"
    """At which an aggregation collects its edges."""
    epsilon: float = Field(0.0, ge=0)
    """What `normalize` adds to the variance."""

    @property
    def identifier(self) -> str:
        return self.name.replace(".", "_")

    @property
    def inputs(self) -> int:
        return len(columns_of(self.operands[0]))

    @property
    def is_unsigned(self) -> bool:
        return self.relu or self.kind == "sigmoid"


class Program(BaseModel, frozen=True):
    """It starts from the tensors `nodes` and `edges`. The last operation, a `dense`, gives the logit."""

    node_features: int = Field(ge=1)
    edge_features: int = Field(ge=0)
    operations: tuple[Operation, ...] = Field(min_length=1)

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @model_validator(mode="after")
    def _operands_exist(self) -> Self:
        known: set[str] = set(INPUTS)
        for own in self.operations:
            read_on = "edges" if own.kind in AGGREGATIONS else own.rows
            fits = all(
                part.tensor in known
                and 0 <= part.first < part.stop <= self.width(part.tensor)
                and (self.rows(part.tensor), read_on) == (INPUTS if part.end else (read_on, read_on))
                for operand in own.operands
                for part in operand
            )
            widths = [len(columns_of(operand)) for operand in own.operands]
            wanted = [max([1, *widths])] if own.kind == "dense" else [own.width] * (1 + (own.kind in BINARY))
            misplaced = own.kind in AGGREGATIONS and own.rows == "edges"
            if not fits or widths != wanted or misplaced or own.name in known:
                raise ValueError(f"the operands of {own.name} do not fit")
            known.add(own.name)
        if (own.kind, own.rows, own.width, own.relu) != ("dense", "edges", 1, False):
            raise ValueError(f"{own.name} gives no logit")
        return self

    @property
    def program(self) -> Self:
        return self

    def matrices(self, weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Return the matrix of each `dense` in the state dict of a `ProgramNetwork`. The bias comes last."""
        return {
            own.name: np.column_stack(
                [weights[f"layers.{own.identifier}.{key}"] for key in ("weight", "bias")]
            )
            for own in self.of_kind("dense")
        }

    @cached_property
    def named(self) -> dict[str, Operation]:
        return {own.name: own for own in self.operations}

    @property
    def logit(self) -> str:
        return self.operations[-1].name

    def of_kind(self, *kinds: str) -> list[Operation]:
        return [own for own in self.operations if own.kind in kinds]

    def width(self, tensor: str) -> int:
        inputs = {"nodes": self.node_features, "edges": self.edge_features}
        return inputs[tensor] if tensor in inputs else self.named[tensor].width

    def rows(self, tensor: str) -> str:
        return tensor if tensor in INPUTS else self.named[tensor].rows

    def whole(self, operand: Operand) -> str | None:
        """Return the tensor that an operand is, if it is just one as it stands."""
        tensor = operand[0].tensor
        return tensor if operand == (Part(tensor, 0, self.width(tensor)),) else None

    def readers(self, tensor: str) -> list[Operation]:
        return [own for own in self.operations if any(p.tensor == tensor for o in own.operands for p in o)]

    @cached_property
    def chains(self) -> list[list[Operation]]:
        """The operations in order. The layers of an MLP are together, and any other is alone."""
        chains: list[list[Operation]] = []
        for before, own in zip((None, *self.operations), self.operations, strict=False):
            continues = (
                before is not None
                and before.kind == own.kind == "dense"
                and self.whole(own.operands[0]) == before.name
                and self.readers(before.name) == [own]
            )
            chains += [] if continues else [[]]
            chains[-1].append(own)
        return chains
