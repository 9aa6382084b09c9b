"""The sum over each point's neighbours, without the `(P, k, C)` edge tensor."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from focuskit.kernels import array, backend, kernel, spread
from focuskit_pointcloud.ops.packing import Packing


def neighbour_sum(x: Tensor, index: Tensor, packing: Packing) -> Tensor:
    """`sum over j in index[i] of x[j]`, `(P, C)`."""
    if backend(x) == "plain":
        return x.index_select(0, index.flatten()).unflatten(0, index.shape).sum(dim=1)
    return _NeighbourSum.apply(x, index.contiguous(), packing)


class _NeighbourSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, index: Tensor, packing: Packing) -> Tensor:
        ctx.backend, ctx.index, ctx.packing = backend(x), index, packing
        return _NeighbourSum.along_edges(ctx, x, reverse=False)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:  # type: ignore[override]
        return _NeighbourSum.along_edges(ctx, grad, reverse=True), None, None

    @staticmethod
    def along_edges(ctx: Any, x: Tensor, reverse: bool) -> Tensor:
        if ctx.backend == "triton":
            from focuskit_pointcloud.ops import neighbours_triton

            return neighbours_triton.neighbour_sum(x.contiguous(), ctx.index, reverse)
        values, index, bounds = array(x), array(ctx.index), ctx.packing.bounds
        out = np.zeros_like(values)
        spread(lambda b: _sum(bounds[b], bounds[b + 1], values, index, reverse, out), range(len(bounds) - 1))
        return torch.from_numpy(out)


@kernel
def _sum(start: int, stop: int, x: np.ndarray, index: np.ndarray, reverse: bool, out: np.ndarray) -> None:
    for i in range(start, stop):
        for slot in range(index.shape[1]):
            own, other = np.uint64(i), np.uint64(index[i, slot])
            source, target = own if reverse else other, other if reverse else own
            for c in range(x.shape[1]):
                out[target, c] += x[source, c]
