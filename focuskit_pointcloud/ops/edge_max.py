"""The maximum over each point's edges, without the `(P, k, C)` edge tensor."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from focuskit.kernels import array, backend, kernel, over_rows, spread
from focuskit_pointcloud.ops.lanes import BLOCK, block_max
from focuskit_pointcloud.ops.packing import Packing


def edge_max(ends: Tensor, index: Tensor, packing: Packing) -> Tensor:
    """`max over j in index[i] of u[j] + v[i]`, `(P, C)`, where `ends` is `[u ; v]`, `(P, 2C)`."""
    if backend(ends) == "plain":
        u, v = ends.chunk(2, dim=1)
        return u.index_select(0, index.flatten()).unflatten(0, index.shape).max(dim=1).values + v
    return _EdgeMax.apply(
        ends.contiguous(), index.contiguous(), packing, torch.is_grad_enabled() and ends.requires_grad
    )


def activated_edge_max(ends: Tensor, index: Tensor, scale: Tensor, shift: Tensor, slope: float) -> Tensor:
    """`leaky_relu(scale * edge_max + shift, slope)` in one kernel. It is for the CPU, and has no gradient."""
    values = np.empty((len(ends), ends.shape[1] // 2), np.float32)
    arrays = map(array, (ends, index, scale, shift))
    over_rows(_max, len(ends), *arrays, np.float32(slope), values, grain=512)
    return torch.from_numpy(values)


class _EdgeMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, ends: Tensor, index: Tensor, packing: Packing, remember: bool) -> Tensor:
        ctx.backend, ctx.packing = backend(ends), packing
        if ctx.backend == "triton":
            from focuskit_pointcloud.ops import neighbours_triton

            out, ctx.winners = neighbours_triton.edge_max(ends, index, remember)
            return out
        shape = len(ends), ends.shape[1] // 2
        if not remember:
            return activated_edge_max(ends, index, ends.new_ones(shape[1]), ends.new_zeros(shape[1]), 1)
        values, ctx.winners = np.empty(shape, np.float32), np.empty(shape, np.int32)
        over_rows(_max_and_winner, len(ends), array(ends), array(index), values, ctx.winners, grain=512)
        return torch.from_numpy(values)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:  # type: ignore[override]
        if ctx.backend == "triton":
            from focuskit_pointcloud.ops import neighbours_triton

            return neighbours_triton.edge_max_backward(grad.contiguous(), ctx.winners), None, None, None
        incoming, bounds = array(grad), ctx.packing.bounds
        out = np.empty((len(grad), 2 * grad.shape[1]), np.float32)
        spread(lambda b: _scatter(bounds[b], bounds[b + 1], incoming, ctx.winners, out), range(len(bounds) - 1))
        return torch.from_numpy(out), None, None, None


@kernel
def _max(
    start: int, stop: int, ends: np.ndarray, index: np.ndarray,
    scale: np.ndarray, shift: np.ndarray, slope: float, out: np.ndarray,
) -> None:  # fmt: skip
    channels = out.shape[1]
    blocked = channels - channels % BLOCK
    for i in range(start, stop):
        for column in range(0, blocked, BLOCK):
            block_max(ends, index, i, column, out)
        for c in range(blocked, channels):
            out[i, c] = ends[index[i, 0], c]
            for slot in range(index.shape[1]):
                value = ends[index[i, slot], c]
                out[i, c] = value if value > out[i, c] else out[i, c]
        for c in range(channels):
            value = scale[c] * (out[i, c] + ends[i, np.uint64(channels + c)]) + shift[c]
            out[i, c] = value if value > 0 else slope * value


@kernel
def _max_and_winner(
    start: int, stop: int, ends: np.ndarray, index: np.ndarray, out: np.ndarray, winners: np.ndarray
) -> None:
    channels, last = out.shape[1], index.shape[1] - 1
    for i in range(start, stop):
        best, winner, own = out[i], winners[i], ends[i, channels:]
        first = ends[index[i, 0]]
        for c in range(channels):
            best[c], winner[c] = first[c], index[i, 0]
        for slot in range(1, last + 1, 2):
            j, m = index[i, slot], index[i, min(slot + 1, last)]
            p, q = ends[j], ends[m]
            for c in range(channels):
                value, row, held, holder = max(p[c], q[c]), m if q[c] > p[c] else j, best[c], winner[c]
                best[c], winner[c] = max(value, held), row if value > held else holder
        for c in range(channels):
            best[c] += own[c]


@kernel
def _scatter(start: int, stop: int, grad: np.ndarray, winners: np.ndarray, out: np.ndarray) -> None:
    channels = grad.shape[1]
    for i in range(start, stop):
        to_u, to_v, incoming = out[i], out[i, channels:], grad[i]
        for c in range(channels):
            to_u[c], to_v[c] = 0, incoming[c]
    for i in range(start, stop):
        for c in range(channels):
            out[np.uint32(winners[i, c]), c] += grad[i, c]
