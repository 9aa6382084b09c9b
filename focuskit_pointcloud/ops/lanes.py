"""Steps on 64 floats at once, for kernels whose loops the compiler does not vectorise by itself.

They are generic LLVM vectors, which compile to whatever width the processor has. Arrays are
contiguous float32 of a length that is a multiple of `LANES`; nothing checks the bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 64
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
def bit_count(_: Any, word: Any) -> Any:
    """How many bits are set."""
    return types.int64(types.int64), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])
