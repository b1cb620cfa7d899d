"""A tile of 8 rows of 16 floats that lives in vector registers, for numba.

numba's own vectorizer gains little on rows this short. An address is a place in one flat array.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import models, register_model

intrinsic: Callable[..., Any] = extending.intrinsic
ROWS = 8
LANES = 16
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_TILE = ir.ArrayType(_VECTOR, ROWS)


class Tile(types.Type):
    def __init__(self) -> None:
        super().__init__("Tile")


@register_model(Tile)
class _TileModel(models.PrimitiveModel):
    def __init__(self, manager: Any, tile: Tile) -> None:
        super().__init__(manager, tile, _TILE)


class _Row:
    """Emits the code for one row of a tile."""

    def __init__(self, builder: ir.IRBuilder, number: int) -> None:
        self.builder = builder
        self.number = ir.IntType(64)(number)

    def pointer(self, memory: Any, at: Any, index: Any = None, first: Any = None, kind: Any = _VECTOR) -> Any:
        builder = self.builder
        row = (
            self.number
            if index is None
            else builder.load(builder.gep(builder.gep(index, [first]), [self.number]))
        )
        place = builder.gep(builder.gep(memory, [at]), [builder.mul(row, row.type(LANES))])
        return builder.bitcast(place, kind.as_pointer())

    def load(self, *address: Any) -> Any:
        return self.builder.load(self.pointer(*address), align=4)

    def store(self, vector: Any, *address: Any) -> None:
        self.builder.store(vector, self.pointer(*address), align=4)

    def repeat(self, value: Any) -> Any:
        first = self.builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

    def maximum(self, a: Any, b: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered("<", a, b), b, a)


def _by_rows(result: Any, given: tuple[Any, ...], emit: Callable[..., Any]) -> tuple[Any, Callable]:
    """Return an intrinsic's signature and code. `emit` gets a tile as one row, and an array as a pointer."""
    kinds = [types.int64 if isinstance(kind, types.Integer) else kind for kind in given]

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        def argument(kind: Any, value: Any, row: int) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value).data
            return builder.extract_value(value, row) if isinstance(kind, Tile) else value

        tile = _TILE(None)
        for row in range(ROWS):
            own = [argument(kind, value, row) for kind, value in zip(kinds, arguments, strict=True)]
            if (vector := emit(_Row(builder, row), *own)) is not None:
                tile = builder.insert_value(tile, vector, row)
        return tile if isinstance(result, Tile) else context.get_dummy_value()

    return result(*kinds), generate


@intrinsic
def load(_: Any, memory: Any, at: Any) -> Any:
    """Row r starts at `at + r * LANES`."""
    return _by_rows(Tile(), (memory, at), _Row.load)


@intrinsic
def gather(_: Any, memory: Any, at: Any, index: Any, first: Any) -> Any:
    """Row r starts at `at + index[first + r] * LANES`."""
    return _by_rows(Tile(), (memory, at, index, first), _Row.load)


@intrinsic
def store(_: Any, tile: Any, memory: Any, at: Any) -> Any:
    return _by_rows(types.void, (tile, memory, at), _Row.store)


@intrinsic
def scatter_add(_: Any, tile: Any, memory: Any, at: Any, index: Any, first: Any) -> Any:
    def emit(row: _Row, vector: Any, *address: Any) -> None:
        row.store(row.builder.fadd(row.load(*address), vector), *address)

    return _by_rows(types.void, (tile, memory, at, index, first), emit)


@intrinsic
def scatter_max(_: Any, tile: Any, memory: Any, at: Any, index: Any, first: Any) -> Any:
    def emit(row: _Row, vector: Any, *address: Any) -> None:
        row.store(row.maximum(vector, row.load(*address)), *address)

    return _by_rows(types.void, (tile, memory, at, index, first), emit)


@intrinsic
def add(_: Any, a: Any, b: Any) -> Any:
    return _by_rows(Tile(), (a, b), lambda row, *vectors: row.builder.fadd(*vectors))


@intrinsic
def relu(_: Any, tile: Any) -> Any:
    return _by_rows(Tile(), (tile,), lambda row, vector: row.maximum(vector, _VECTOR(None)))


@intrinsic
def add_products(_: Any, tile: Any, memory: Any, inputs: Any, weights: Any, count: Any) -> Any:
    """Add the product of `count` columns at `inputs`, from 1 to LANES, and as many rows at `weights`.

    It is unrolled, as the processor would spend as long on a loop's addresses as on the products.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        total, array, inputs, weights, count = arguments
        data = context.make_array(memory)(context, builder, array).data
        fused = get_or_insert_function(
            builder.module, ir.FunctionType(_VECTOR, [_VECTOR] * 3), f"llvm.fmuladd.v{LANES}f32"
        )
        done = builder.append_basic_block()
        with builder.goto_block(done):
            result = builder.phi(_TILE)
        for place in range(LANES):
            factors = _Row(builder, place).load(data, weights)
            for number in range(ROWS):
                row = _Row(builder, number)
                value = builder.load(
                    row.pointer(builder.gep(data, [count.type(place)]), inputs, kind=ir.FloatType())
                )
                vector = builder.call(
                    fused, [row.repeat(value), factors, builder.extract_value(total, number)]
                )
                total = builder.insert_value(total, vector, number)
            result.add_incoming(total, builder.block)
            further = builder.append_basic_block()
            builder.cbranch(builder.icmp_signed(">", count, count.type(place + 1)), further, done)
            builder.position_at_end(further)
        builder.unreachable()
        builder.position_at_end(done)
        return result

    return Tile()(tile, memory, types.int64, types.int64, types.int64), generate
