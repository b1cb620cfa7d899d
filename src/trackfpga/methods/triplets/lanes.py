"""Eight int32 in a vector register, for numba, whose own vectorizer gains nothing on so few.

They take Python's operators, with one another or with an integer on the right.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core.cgutils import get_or_insert_function

intrinsic: Callable[..., Any] = extending.intrinsic
LANES = 8
_INT = ir.IntType(32)
_VECTOR = ir.VectorType(_INT, LANES)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


class Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@extending.register_model(Lanes)
class _LanesModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, _VECTOR)


def _vector(builder: ir.IRBuilder, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(_VECTOR(None), builder.trunc(value, _INT), _INT(0))
    return builder.shuffle_vector(first, first, _VECTOR(None))


def _lanewise(emit: Callable[..., Any]) -> Any:
    """Return the intrinsic of two operands whose code `emit` writes."""

    def generate(_: Any, builder: ir.IRBuilder, signature: Any, operands: Any) -> Any:
        return emit(builder, *(_vector(builder, own) for own in operands))

    def typed(_: Any, a: Any, b: Any) -> Any:
        return Lanes()(*(own if own == Lanes() else types.int64 for own in (a, b))), generate

    return intrinsic(typed)


def _define(symbol: Any, emit: Callable[..., Any]) -> None:
    operation = _lanewise(emit)
    extending.overload(symbol)(lambda a, b: (lambda a, b: operation(a, b)) if a == Lanes() else None)


_define(operator.add, ir.IRBuilder.add)
_define(operator.sub, ir.IRBuilder.sub)
_define(operator.mul, ir.IRBuilder.mul)
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.or_, ir.IRBuilder.or_)
_define(operator.xor, ir.IRBuilder.xor)
_define(operator.lshift, ir.IRBuilder.shl)
_define(operator.rshift, ir.IRBuilder.ashr)

minimum = _lanewise(lambda builder, a, b: builder.select(builder.icmp_signed("<", a, b), a, b))
maximum = _lanewise(lambda builder, a, b: builder.select(builder.icmp_signed(">", a, b), a, b))
quotient = _lanewise(
    lambda builder, a, b: builder.fptosi(
        builder.fdiv(builder.sitofp(a, _FLOATS), builder.sitofp(b, _FLOATS)), _VECTOR
    )
)
"""`a // b` for positive numbers below 2^23, which float32 divides closely enough."""


@intrinsic
def load(_: Any, array: Any, first: Any) -> Any:
    """Return `array[first : first + LANES]`, of a contiguous int32 array. No bound is checked."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.load(builder.bitcast(builder.gep(data, [arguments[1]]), _VECTOR.as_pointer()), align=4)

    return Lanes()(array, types.int64), generate


@intrinsic
def store(_: Any, lanes: Any, array: Any, first: Any) -> Any:
    """The reverse of `load`."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[1]).data
        place = builder.bitcast(builder.gep(data, [arguments[2]]), _VECTOR.as_pointer())
        builder.store(arguments[0], place, align=4)
        return context.get_dummy_value()

    return types.void(lanes, array, types.int64), generate


@intrinsic
def counting(_: Any) -> Any:
    """Return each lane's number."""
    return Lanes()(), lambda *_: _VECTOR(list(range(LANES)))


@intrinsic
def repeated(_: Any, lanes: Any, number: Any) -> Any:
    """Return one lane's value in all."""

    def generate(_: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        return _vector(builder, builder.extract_element(*arguments))

    return Lanes()(lanes, types.int64), generate


@intrinsic
def least(_: Any, lanes: Any) -> Any:
    def generate(_: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> Any:
        name = f"llvm.vector.reduce.smin.v{LANES}i32"
        return builder.call(
            get_or_insert_function(builder.module, ir.FunctionType(_INT, [_VECTOR]), name), arguments
        )

    return types.int32(lanes), generate
