"""Steps on many floats at once, for kernels whose loops the compiler does not vectorise by itself.

They are generic LLVM vectors, which compile to whatever width the processor has. Arrays are
contiguous float32 of a length that is a multiple of `LANES`; nothing checks the bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 64
BLOCK = 16  # channels whose running maximum stays in registers
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_WORD = ir.IntType(LANES)


def _vector_at(builder: Any, array: Any, start: Any) -> Any:
    return builder.bitcast(builder.gep(array.data, [start]), _VECTOR.as_pointer())


@intrinsic
def at_least(_: Any, values: Any, start: Any, bar: Any) -> Any:
    """A word whose bit `i` says whether `values[start + i] >= bar`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(values)(context, builder, arguments[0])
        one = builder.insert_element(_VECTOR(None), arguments[2], ir.IntType(32)(0))
        bars = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), LANES)(None))
        loaded = builder.load(_vector_at(builder, array, arguments[1]), align=4)
        return builder.bitcast(builder.fcmp_ordered(">=", loaded, bars), _WORD)

    return types.int64(values, types.intp, types.float32), build


@intrinsic
def lane_maxima(_: Any, values: Any, out: Any) -> Any:
    """`out[:] = values.reshape(-1, LANES).max(axis=0)`."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, target = (
            context.make_array(kind)(context, builder, arguments[at]) for at, kind in enumerate(signature.args)
        )
        zero, step = source.nitems.type(0), source.nitems.type(LANES)
        best = cgutils.alloca_once_value(builder, builder.load(_vector_at(builder, source, zero), align=4))
        with cgutils.for_range_slice(builder, step, source.nitems, step) as (start, _):
            new, held = builder.load(_vector_at(builder, source, start), align=4), builder.load(best)
            builder.store(builder.select(builder.fcmp_ordered(">", new, held), new, held), best)
        builder.store(builder.load(best), _vector_at(builder, target, zero), align=4)

    return types.void(values, out), build


@intrinsic
def block_max(_: Any, rows: Any, index: Any, row: Any, column: Any, out: Any) -> Any:
    """`out[row, block] = rows[index[row], block].max(axis=0)`, for the `BLOCK` columns from `column` on."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, numbers, target = (
            context.make_array(signature.args[at])(context, builder, arguments[at]) for at in (0, 1, 4)
        )
        own, start, count = arguments[2], arguments[3], builder.extract_value(numbers.shape, 1)

        def block(array: Any, line: Any) -> Any:
            place = builder.add(builder.mul(line, builder.extract_value(array.shape, 1)), start)
            return builder.bitcast(builder.gep(array.data, [place]), ir.VectorType(ir.FloatType(), BLOCK).as_pointer())

        def neighbour(slot: Any) -> Any:
            line = builder.load(builder.gep(numbers.data, [builder.add(builder.mul(own, count), slot)]))
            return builder.load(block(source, builder.sext(line, count.type)), align=4)

        best = cgutils.alloca_once_value(builder, neighbour(count.type(0)))
        with cgutils.for_range_slice(builder, count.type(1), count, count.type(1)) as (slot, _):
            new, held = neighbour(slot), builder.load(best)
            builder.store(builder.select(builder.fcmp_ordered(">", held, new), held, new), best)
        builder.store(builder.load(best), block(target, own), align=4)

    return types.void(rows, index, types.intp, types.intp, out), build


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The place of the lowest bit that is set."""

    def build(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.uint64(types.int64), build


@intrinsic
def bit_count(_: Any, word: Any) -> Any:
    """How many bits are set."""
    return types.int64(types.int64), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])
