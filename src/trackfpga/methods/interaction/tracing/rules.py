"""What each of torch's operators means for a recording. Layers and functions all come down to these."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from trackfpga.methods.interaction.program import ENDS, Column, End, Kind
from trackfpga.methods.interaction.tracing.recording import ROWS, Recording, Uneven, Unsupported

MOVES = {
    *("cat", "stack", "clone", "copy", "flip", "roll", "repeat", "constant_pad_nd", "_unsafe_view"),
    *("index", "index_select", "gather", "embedding", "index_copy", "index_fill", "fill", "zero", "where"),
    *("masked_fill", "nan_to_num", "squeeze", "unsqueeze", "t", "transpose", "isinf", "isneginf", "isnan"),
    *("zeros_like", "ones_like", "full_like", "new_zeros", "new_ones", "new_full", "unsafe_split"),
}
"""Besides the views, these compute nothing from a feature, so torch can run them on tags."""
KINDS: dict[str, Kind] = {"sum": "sum", "add": "sum", "mean": "mean", "amax": "max", "amin": "max"}
BELOW_ALL = -1e8
"""A maximum may start from this or less, in place of -inf."""


def _numbers(values: Any) -> np.ndarray:
    return torch.as_tensor(values).detach().double().numpy()


def _constant(recording: Recording, values: Any) -> np.ndarray:
    if recording.is_tagged(values):
        raise Unsupported("has weights that depend on the features")
    return _numbers(values)


def _row_axis(values: Tensor) -> int:
    for axis, size in enumerate(values.shape):
        if size == ROWS["nodes"] or size % ROWS["edges"] == 0:
            return axis
    return 0


def by_rows(rule: Callable[..., Tensor], *matrices: Tensor) -> Tensor:
    """Run a rule on matrices, which may hold the nodes or the edges several times over.

    The copies follow each other if edges were doubled, and alternate if an axis of heads was flattened.
    """
    rows = len(matrices[0])
    count = next((own for own in (ROWS["edges"], ROWS["nodes"]) if rows % own == 0), rows)
    copies = rows // count
    try:
        return torch.cat(list(map(rule, *(own.split(count) for own in matrices))))
    except Unsupported:
        if copies == 1:
            raise
    results = [rule(*(own[copy::copies] for own in matrices)) for copy in range(copies)]
    return torch.stack(results, 1).flatten(0, 1)


def elementwise(rule: Callable[..., Tensor], *operands: Any) -> Tensor:
    tensors = torch.atleast_1d(torch.broadcast_tensors(*map(torch.as_tensor, operands)))
    axis = _row_axis(tensors[0])
    moved = [own.movedim(axis, 0) for own in tensors]
    result = by_rows(rule, *(own.reshape(len(own), -1) for own in moved))
    return result.reshape(moved[0].shape).movedim(0, axis).contiguous()


def _same_for_all_rows(recording: Recording, values: Tensor) -> np.ndarray | None:
    return None if recording.is_tagged(values) or (values != values[0]).any() else _numbers(values[0])


def add(recording: Recording, a: Any, b: Any, *, alpha: float = 1) -> Tensor:
    def rule(a: Tensor, b: Tensor) -> Tensor:
        if (offset := _same_for_all_rows(recording, b)) is not None:
            return recording.scaled(a, 1, alpha * offset) if offset.any() else a
        if (offset := _same_for_all_rows(recording, a)) is not None:
            return recording.scaled(b, alpha, offset) if offset.any() or alpha != 1 else b
        b = b if abs(alpha) == 1 else recording.scaled(b, abs(alpha))
        return recording.operate("add" if alpha > 0 else "subtract", a, b)

    return elementwise(rule, a, b)


def multiply(recording: Recording, a: Any, b: Any) -> Tensor:
    def rule(a: Tensor, b: Tensor) -> Tensor:
        if recording.is_tagged(b) and not recording.is_tagged(a):
            a, b = b, a
        if (factor := _same_for_all_rows(recording, b)) is not None:
            return recording.scaled(a, factor) if (factor != 1).any() else a
        mean = _as_mean(recording, a, b)
        return recording.operate("multiply", a, b) if mean is None else mean

    return elementwise(rule, a, b)


def _as_mean(recording: Recording, sums: Tensor, factors: Tensor) -> Tensor | None:
    """A mean is usually written as a sum over the number of edges."""
    entries = recording.entries(sums)
    draft = recording.drafts.get(getattr(entries[0], "tensor", ""))
    if not draft or draft.kind != "sum" or len(sums) != ROWS["nodes"] or recording.is_tagged(factors):
        return None
    columns = [
        own for own in entries if isinstance(own, Column) and recording.drafts.get(own.tensor) is draft
    ]
    degrees = recording.degrees[draft.end]
    if len(columns) < len(entries) or not np.allclose(
        _numbers(factors)[degrees > 0].T, 1 / degrees[degrees > 0], 1e-4
    ):
        return None
    messages = [draft.operands[0][column.place] for column in columns]
    mean = recording.add("mean", "nodes", [messages], end=draft.end)
    return mean.where(factors.isfinite(), torch.nan)


def divide(recording: Recording, a: Any, b: Any, *, rounding_mode: str | None = None) -> Tensor:
    if rounding_mode or recording.is_tagged(b):
        raise Unsupported("rounds, or divides by a feature")
    try:
        return multiply(recording, a, 1 / torch.as_tensor(b).double())
    except Uneven:
        raise Unsupported("divides by a number for each row, but is no mean at one end") from None


def relu(recording: Recording, values: Tensor) -> Tensor:
    values = values.masked_fill(values <= BELOW_ALL, 0)
    return elementwise(lambda own: recording.scaled(own, 1, relu=True), values)


def leaky_relu(recording: Recording, values: Tensor, slope: float = 0.01) -> Tensor:
    """It is x + (1 - slope) relu(-x)."""
    below = elementwise(lambda own: recording.scaled(own, -abs(1 - slope), relu=True), values)
    return add(recording, values, below, alpha=1 if slope < 1 else -1)


def curve(kind: Kind, recording: Recording, values: Tensor) -> Tensor:
    return elementwise(partial(recording.operate, kind), values)


def clamp(recording: Recording, values: Tensor, low: Any = None, high: Any = None) -> Tensor:
    if high is not None or isinstance(low, Tensor) or low != 0:
        raise Unsupported
    return relu(recording, values)


def power(recording: Recording, values: Tensor, exponent: Any) -> Tensor:
    if isinstance(exponent, Tensor) or exponent != 2:
        raise Unsupported
    return multiply(recording, values, values)


def linear(
    recording: Recording, bias: Any, a: Tensor, b: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    if not recording.is_tagged(a):
        return linear(
            recording, torch.atleast_2d(torch.as_tensor(bias)).T, b.T, a.T, beta=beta, alpha=alpha
        ).T
    weights = alpha * _constant(recording, b).T
    products = by_rows(lambda own: recording.dense(own, weights, 0), a)
    return add(recording, products, bias, alpha=beta)


def batched_product(recording: Recording, a: Tensor, b: Tensor) -> Tensor:
    return over_features(False, recording, multiply(recording, a[..., None], b[:, None]), [2])


def over_features(
    mean: bool, recording: Recording, values: Tensor, dims: Any = None, keepdim: bool = False, **_: Any
) -> Tensor:
    axis = _row_axis(values)
    dims = [dim % values.ndim for dim in dims or range(values.ndim)]
    if axis in dims:
        raise Unsupported("runs over all nodes or all edges")
    shape = values.movedim(axis, 0).shape
    units = torch.eye(shape[1:].numel()).reshape(-1, *shape[1:]).movedim(0, axis)
    weights = (units.mean if mean else units.sum)(dims, keepdim=True).movedim(axis, 0)
    rows = values.movedim(axis, 0).reshape(shape[0], -1)
    result = by_rows(lambda own: recording.dense(own, _numbers(weights).reshape(len(weights), -1).T, 0), rows)
    result = result.reshape(-1, *weights.shape[1:]).movedim(0, axis)
    return result if keepdim else result.squeeze(dims)


def _affine(recording: Recording, values: Tensor, weight: Any, bias: Any) -> Tensor:
    values = values if weight is None else multiply(recording, values, weight)
    return values if bias is None else add(recording, values, bias)


def layer_norm(recording: Recording, values: Tensor, shape: Any, weight: Any, bias: Any, eps: float) -> Any:
    if _row_axis(values) >= values.ndim - len(shape):
        raise Unsupported("runs over other numbers than the features of one node or edge")
    rows = values.reshape(-1, np.prod(shape))
    normalized = by_rows(partial(recording.operate, "normalize", epsilon=eps), rows).reshape(values.shape)
    return _affine(recording, normalized, weight, bias), torch.empty(0), torch.empty(0)


def batch_norm(
    recording: Recording,
    values: Tensor,
    weight: Any,
    bias: Any,
    mean: Any,
    var: Any,
    training: bool,
    *rest: float,
) -> Any:
    if training or values.ndim != 2:
        raise Unsupported("uses the statistics of each batch, and not stored ones")
    centred = add(recording, values, mean, alpha=-1)
    normalized = multiply(recording, centred, (var.double() + rest[-1]) ** -0.5)
    return _affine(recording, normalized, weight, bias), torch.empty(0), torch.empty(0)


def scatter(
    recording: Recording,
    base: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str | None = None,
    *,
    include_self: bool = True,
) -> Tensor:
    """`index` has the shape of `source`, or one number for each of its rows."""
    if reduce not in KINDS or (reduce == "mean" and include_self):
        raise Unsupported(f"with reduce={reduce!r} and include_self={include_self} is no sum, mean or max")
    moved = base.movedim(dim, 0)
    result = moved.reshape(len(moved), -1)
    messages = source.movedim(dim, 0).reshape(source.shape[dim], -1)
    index = index if index.ndim == 1 else index.movedim(dim, 0)
    width = messages.shape[1]
    if result.shape != (ROWS["nodes"], width) or (index.ndim > 1 and index[0].numel() != width):
        raise Unsupported("does not collect whole rows at the nodes")
    copies = zip(
        index.reshape(len(index), -1).split(ROWS["edges"]), messages.split(ROWS["edges"]), strict=True
    )
    if len(messages) > ROWS["edges"] and (KINDS[reduce] != "sum" or not include_self):
        raise Unsupported("takes more rows than there are edges")
    for ends, own in copies:
        result = _aggregate(recording, result, _end_of(recording, ends), own, reduce, include_self)
    return result.reshape(moved.shape).movedim(0, dim).contiguous()


def _end_of(recording: Recording, index: Tensor) -> End:
    for end, own in zip(ENDS, recording.edge_index, strict=True):
        if len(index) == len(own) and (own == index.numpy().T).all():
            return end
    raise Unsupported("collects by an index that is neither row of edge_index")


def _aggregate(
    recording: Recording, base: Tensor, end: End, messages: Tensor, reduce: str, include_self: bool
) -> Tensor:
    if reduce == "amin":
        negated = multiply(recording, base, -1) if recording.is_tagged(base) else -base
        highest = _aggregate(recording, negated, end, multiply(recording, messages, -1), "amax", include_self)
        return multiply(recording, highest, -1)
    result = recording.operate(KINDS[reduce], messages, end=end)
    if include_self and KINDS[reduce] == "sum":
        return add(recording, result, base) if base.any() else result
    if include_self and not (base <= BELOW_ALL).all():
        if base.any():
            raise Unsupported("starts a maximum from other values than 0 or -inf")
        return relu(recording, result)
    return result.where(torch.from_numpy(recording.degrees[end] > 0)[:, None], base)


def index_add(
    recording: Recording, base: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1
) -> Tensor:
    return scatter(
        recording, base, dim, index, source if alpha == 1 else multiply(recording, source, alpha), "sum"
    )


def index_put(
    recording: Recording, base: Tensor, indices: Any, values: Tensor, accumulate: bool = False
) -> Tensor:
    if not accumulate:
        return torch.ops.aten.index_put(base, indices, values)
    if len(indices) != 1 or indices[0].ndim != 1:
        raise Unsupported("does not collect whole rows at the nodes")
    return scatter(recording, base, 0, indices[0], values.expand(len(indices[0]), *base.shape[1:]), "sum")


def convert(_: Recording, values: Tensor, *, dtype: torch.dtype | None = None, **__: Any) -> Tensor:
    if dtype not in (None, torch.float32, torch.float64):
        raise Unsupported(f"turns features into {dtype}")
    return values.to(dtype or values.dtype, copy=True)


def compare(name: str, _: Recording, values: Tensor, other: Any) -> Tensor:
    """No feature is that far out, so this finds only the nodes that a maximum left at its start."""
    if isinstance(other, Tensor) or BELOW_ALL < other < np.inf:
        raise Unsupported
    return getattr(torch, name)(values, other)


def read_out(*_: Any) -> Any:
    raise Unsupported("reads a feature into Python, so that what runs may depend on the data")


RULES: dict[str, Callable[..., Any]] = {
    "add": add,
    "sub": lambda recording, a, b, alpha=1: add(recording, a, b, alpha=-alpha),
    "rsub": lambda recording, a, b, alpha=1: add(recording, b, a, alpha=-alpha),
    "neg": lambda recording, values: multiply(recording, values, -1),
    "mul": multiply,
    "div": divide,
    "pow": power,
    "relu": relu,
    "clamp": clamp,
    "clamp_min": clamp,
    "leaky_relu": leaky_relu,
    "sigmoid": partial(curve, "sigmoid"),
    "tanh": partial(curve, "tanh"),
    "silu": lambda recording, values: multiply(recording, values, curve("sigmoid", recording, values)),
    "addmm": linear,
    "mm": lambda recording, a, b: linear(recording, 0, a, b),
    "mv": lambda recording, a, b: linear(recording, 0, a, b[:, None])[:, 0],
    "bmm": batched_product,
    "sum": partial(over_features, False),
    "mean": partial(over_features, True),
    "native_layer_norm": layer_norm,
    "native_batch_norm": batch_norm,
    "scatter": scatter,
    "scatter_add": partial(scatter, reduce="sum"),
    "scatter_reduce": scatter,
    "index_reduce": scatter,
    "index_add": index_add,
    "index_put": index_put,
    "_to_copy": convert,
    **{name: partial(compare, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")},
    "_local_scalar_dense": read_out,
}
"""By the operator's name, without the underscore of one that works in place."""
