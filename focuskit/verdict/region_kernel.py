"""The squared distances behind `log_distance`, in one pass over the vectors on a CPU.

A block of vectors is turned so that each has a lane of its own, and stays in the nearest cache through every step.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from focuskit.kernels import aligned_zeros, kernel

LANES = 32
_AT_ONCE = 4  # rows of a product whose sums stay in registers
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def measure(start: int, stop: int, vectors: np.ndarray, region: tuple[np.ndarray, ...], out: np.ndarray) -> None:
    """Fill `out[:, start:stop]` with the two results of `region._distances`.

    `region` has the mean, unit, axes, weights and prototypes, and then the prototypes' squares.
    """
    _, _, axes, _, prototypes, _ = region
    work = (aligned_zeros(rows, LANES) for rows in (*axes.shape, len(prototypes), 4))
    _measure(start, stop, vectors, *region, *work, out)


@kernel
def _measure(
    start: int, stop: int, vectors: np.ndarray, mean: np.ndarray, unit: np.ndarray, axes: np.ndarray,
    weights: np.ndarray, prototypes: np.ndarray, squares: np.ndarray, standard: np.ndarray, along: np.ndarray,
    products: np.ndarray, sums: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    whole, on_axes, weighted, nearest = sums[0], sums[1], sums[2], sums[3]
    channels, rank = axes.shape
    for first in range(start, stop, LANES):
        count = min(LANES, stop - first)
        for i in range(count):
            for c in range(channels):
                standard[c, i] = vectors[first + i, c]
        for i in range(LANES):
            whole[i], on_axes[i], weighted[i], nearest[i] = 0, 0, 0, 3e38
        for c in range(channels):
            centre, scale = mean[c], unit[c]
            for i in range(count):
                value = (standard[c, i] - centre) * scale
                standard[c, i] = value
                whole[i] += value * value
        _multiply(axes.T, standard, along)
        for k in range(rank):
            weight = weights[k]
            for i in range(count):
                value = along[k, i]
                on_axes[i] += value * value
                along[k, i] = value * weight
                weighted[i] += (value * weight) * (value * weight)
        _multiply(prototypes, along, products)
        for k in range(len(squares)):
            square = squares[k]
            for i in range(count):
                value, held = square - np.float32(2) * products[k, i], nearest[i]
                nearest[i] = value if value < held else held
        for i in range(count):
            out[0, first + i], out[1, first + i] = weighted[i] + nearest[i], whole[i] - on_axes[i]


@intrinsic
def _multiply(_: Any, matrix: Any, block: Any, out: Any) -> Any:
    """`out[:] = matrix @ block`, for a contiguous `block` and `out` of `LANES` columns."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, right, target = (
            context.make_array(kind)(context, builder, arguments[at]) for at, kind in enumerate(signature.args)
        )
        height, depth = cgutils.unpack_tuple(builder, left.shape)
        number, last = height.type, builder.sub(height, height.type(1))

        def lanes(array: Any, row: Any) -> Any:
            return builder.bitcast(builder.gep(array.data, [builder.mul(row, number(LANES))]), _VECTOR.as_pointer())

        with cgutils.for_range_slice(builder, number(0), height, number(_AT_ONCE)) as (first, _):
            rows = [builder.add(first, number(at)) for at in range(_AT_ONCE)]
            rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
            sums = [cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in rows]
            with cgutils.for_range(builder, depth) as loop:
                values = builder.load(lanes(right, loop.index), align=4)
                for row, total in zip(rows, sums, strict=True):
                    factor = builder.load(cgutils.get_item_pointer(context, builder, matrix, left, [row, loop.index]))
                    one = builder.insert_element(_VECTOR(None), factor, ir.IntType(32)(0))
                    factors = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), LANES)(None))
                    term = builder.fmul(factors, values, flags=["contract"])
                    builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
            for row, total in zip(rows, sums, strict=True):
                builder.store(builder.load(total), lanes(target, row), align=4)

    return types.void(matrix, block, out), build
