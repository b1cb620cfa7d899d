"""From a recording to a program: linear operations fold into layers, and what nothing reads goes."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from trackfpga.methods.interaction.program import Column, Operation, Program, operand_of
from trackfpga.methods.interaction.tracing.recording import Draft

Drafts = dict[str, Draft]


def simplified(drafts: Drafts, sizes: tuple[int, int]) -> tuple[Program, dict[str, np.ndarray]]:
    """The last draft gives the logit. Return the program, and the matrix of each `dense`."""
    count = 0
    while count != len(drafts):
        count = len(drafts)
        drafts = _needed(drafts)  # a fold drops what has only weights of 0
        for name in list(drafts):
            _fold(drafts, name)
    names = _names(drafts)
    operations = tuple(
        Operation(
            name=names[name],
            operands=tuple(
                operand_of(
                    column._replace(tensor=names.get(column.tensor, column.tensor)) for column in operand
                )
                for operand in draft.operands
            ),
            **{key: getattr(draft, key) for key in ("kind", "rows", "width", "relu", "end", "epsilon")},
        )
        for name, draft in drafts.items()
    )
    matrices = {names[name]: draft.matrix for name, draft in drafts.items() if draft.kind == "dense"}
    return Program(node_features=sizes[0], edge_features=sizes[1], operations=operations), matrices


def _read_by(draft: Draft) -> set[str]:
    return {column.tensor for operand in draft.operands for column in operand}


def _needed(drafts: Drafts) -> Drafts:
    needed = {next(reversed(drafts))}
    for name in reversed(drafts):
        needed |= _read_by(drafts[name]) if name in needed else set()
    return {name: draft for name, draft in drafts.items() if name in needed}


def _as_layer(draft: Draft) -> Draft | None:
    """Return a linear operation as a `dense`."""
    if draft.kind not in ("add", "subtract"):
        return draft if draft.kind == "dense" and not draft.relu else None
    unit = np.eye(draft.width)
    matrix = np.column_stack([unit, unit if draft.kind == "add" else -unit, np.zeros(draft.width)])
    return replace(draft, kind="dense", operands=[draft.operands[0] + draft.operands[1]], matrix=matrix)


def _weights(draft: Draft) -> int:
    return int(np.count_nonzero(draft.matrix[:, :-1]))


def _fold(drafts: Drafts, name: str) -> None:
    """Merge a linear operation into the layers that read it, if that takes no more weights.

    So a BatchNorm or a ReLU joins the layer before it, and a scale or a difference the layer after it.
    """
    source = _as_layer(drafts[name])
    readers = {key: draft for key, draft in drafts.items() if name in _read_by(draft)}
    if not source or not readers or any(draft.kind != "dense" for draft in readers.values()):
        return
    merged = {key: _substituted(draft, name, source) for key, draft in readers.items()}
    if sum(map(_weights, merged.values())) <= sum(map(_weights, (source, *readers.values()))):
        drafts.update(merged)
        del drafts[name]


def _substituted(reader: Draft, name: str, source: Draft) -> Draft:
    weights: dict[Column, np.ndarray] = defaultdict(lambda: np.zeros(reader.width))
    bias = reader.matrix[:, -1].copy()
    for column, own in zip(reader.operands[0], reader.matrix.T, strict=False):
        if column.tensor != name:
            weights[column] += own
            continue
        *factors, offset = source.matrix[column.place]
        bias += own * offset
        for inner, factor in zip(source.operands[0], factors, strict=True):
            weights[inner._replace(end=inner.end or column.end)] += own * factor
    kept = sorted((column for column in weights if weights[column].any()), key=_order) or list(weights)[:1]
    matrix = np.column_stack([*(weights[column] for column in kept), bias])
    label = source.label if _weights(source) > _weights(reader) else reader.label
    return replace(reader, label=label, operands=[kept], matrix=matrix)


def _order(column: Column) -> tuple[str, str, int]:
    return column.tensor, column.end or "", column.place


def _names(drafts: Drafts) -> dict[str, str]:
    """Name each after its kind and its submodule, in letters that C++ and Verilog take."""
    seen: Counter[str] = Counter()
    names = {}
    for key, draft in drafts.items():
        name = "_".join([draft.kind, *re.findall(r"[A-Za-z0-9]+", draft.label)])[:60].rstrip("_")
        seen[name] += 1
        names[key] = f"{name}_n{seen[name]}"
    return names
