"""Sixteen floats as one value inside a kernel, for loops that the compiler does not vectorise by itself.

They are generic LLVM vectors, which compile to whatever width the processor has. `+`, `-`, `*` and `/` work between
two of them. Arrays are contiguous, positions count through the flattened array, and nothing checks the bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

LANES = 16


class Lanes(types.Type):
    """The type of `LANES` floats of one precision."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES))


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(first, context.get_value_type(Lanes(kind.dtype)).as_pointer())


def _repeat(builder: Any, value: Any) -> Any:
    one = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), LANES)(None))


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """`array.flat[start : start + LANES]`."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=4)

    return Lanes(array.dtype)(array, types.intp), build


@intrinsic
def store(_: Any, array: Any, start: Any, values: Any) -> Any:
    """`array.flat[start : start + LANES] = values`."""

    def build(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=4)

    return types.void(array, types.intp, Lanes(array.dtype)), build


@intrinsic
def repeated(_: Any, value: Any) -> Any:
    """One float in every lane."""
    return Lanes(value)(value), lambda _context, builder, _signature, arguments: _repeat(builder, arguments[0])


@intrinsic
def any_below(_: Any, left: Any, right: Any) -> Any:
    """`(left < right).any()`."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        word = builder.bitcast(builder.fcmp_ordered("<", *arguments), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", word, word.type(0))

    return types.boolean(left, left), build


@intrinsic
def with_low_bits(_: Any, values: Any, mask: Any, bits: Any) -> Any:
    """Lanes of float64 in which the bits of `mask` are replaced by `bits`."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        words = builder.bitcast(arguments[0], ir.VectorType(ir.IntType(64), LANES))
        words = builder.and_(words, _repeat(builder, builder.not_(arguments[1])))
        return builder.bitcast(builder.or_(words, _repeat(builder, arguments[2])), arguments[0].type)

    return values(values, types.int64, types.int64), build


def _lane_by_lane(emit: Callable[..., Any]) -> Any:
    @intrinsic
    def step(_: Any, left: Any, right: Any) -> Any:
        return left(left, left), lambda _context, builder, _signature, arguments: emit(builder, *arguments)

    return step


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    step = _lane_by_lane(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))

    @overload(symbol)
    def between_lanes(left, right):  # type: ignore[no-untyped-def]
        if isinstance(left, Lanes) and left == right:
            return lambda left, right: step(left, right)


lesser = _lane_by_lane(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
greater = _lane_by_lane(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
