"""A second layer on every edge and the maximum over edges, a cache-sized tile at a time."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from focuskit.kernels import array, backend, kernel, over_rows
from focuskit_pointcloud.ops.linear import linear

_CPU_POINTS = 256
_GPU_POINTS = 2**15


def edge_mlp_max(ends: Tensor, index: Tensor, weight: Tensor) -> Tensor:
    """`max over j in index[i] of weight @ relu(u[j] + v[i])`, `(P, D)`, where `ends` is `[u ; v]`."""
    if backend(ends) == "numba":
        return _EdgeMlpMax.apply(ends, index, weight)
    u, v = (half.contiguous() for half in ends.chunk(2, dim=1))
    tiles = zip(index.split(_GPU_POINTS), v.split(_GPU_POINTS), strict=True)
    return torch.cat([(u[near].add_(own[:, None]).relu_() @ weight.T).max(dim=1).values for near, own in tiles])


class _EdgeMlpMax(torch.autograd.Function):
    """Each output channel has one winning edge, so the backward pass is k times cheaper than a matmul."""

    @staticmethod
    def forward(ctx: Any, ends: Tensor, index: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(ends, index, weight)
        values, near, k = array(ends), array(index), index.shape[1]
        out = np.empty((len(ends), len(weight)), np.float32)
        ctx.slots = np.empty(out.shape, np.int32)
        hidden = np.empty((_CPU_POINTS * k, weight.shape[1]), np.float32)
        for at in range(0, len(ends), _CPU_POINTS):
            points = min(_CPU_POINTS, len(ends) - at)
            over_rows(_first_layer, points, at, values, near, hidden, grain=128)
            edges = array(linear(torch.from_numpy(hidden[: points * k]), weight))
            over_rows(_best, points, k, edges, out[at:], ctx.slots[at:], grain=128)
        return torch.from_numpy(out)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, Tensor]:  # type: ignore[override]
        ends, index, weight = map(array, ctx.saved_tensors)
        to_ends, to_weight = np.zeros_like(ends), np.zeros_like(weight)
        _backward(array(grad), ctx.slots, ends, index, weight, to_ends, to_weight)
        return torch.from_numpy(to_ends), None, torch.from_numpy(to_weight)


@kernel
def _first_layer(start: int, stop: int, at: int, ends: np.ndarray, index: np.ndarray, hidden: np.ndarray) -> None:
    k, channels = index.shape[1], hidden.shape[1]
    for i in range(start, stop):
        own = ends[at + i, channels:]
        for slot in range(k):
            other, edge = ends[index[at + i, slot]], hidden[i * k + slot]
            for c in range(channels):
                edge[c] = max(other[c] + own[c], np.float32(0))


@kernel
def _best(start: int, stop: int, k: int, edges: np.ndarray, out: np.ndarray, slots: np.ndarray) -> None:
    for i in range(start, stop):
        best, winner = out[i], slots[i]
        best[:], winner[:] = -3e38, 0
        for slot in range(0, k, 2):
            one, two = np.int32(slot), np.int32(min(slot + 1, k - 1))
            p, q = edges[i * k + one], edges[i * k + two]
            for c in range(len(best)):
                value, place, held, holder = max(p[c], q[c]), two if q[c] > p[c] else one, best[c], winner[c]
                best[c], winner[c] = max(value, held), place if value > held else holder


@kernel
def _backward(
    grad: np.ndarray, slots: np.ndarray, ends: np.ndarray, index: np.ndarray, weight: np.ndarray,
    to_ends: np.ndarray, to_weight: np.ndarray,
) -> None:  # fmt: skip
    channels = weight.shape[1]
    for i in range(len(grad)):
        own, to_own = ends[i, channels:], to_ends[i, channels:]
        for d in range(len(weight)):
            incoming, j = grad[i, d], index[i, slots[i, d]]
            if incoming == 0:
                continue
            other, to_other, row, to_row = ends[j], to_ends[j], weight[d], to_weight[d]
            for c in range(channels):
                to_row[c] += incoming * max(other[c] + own[c], np.float32(0))
            for c in range(channels):
                share = incoming * row[c]
                share = share if other[c] + own[c] > 0 else np.float32(0)
                to_other[c] += share
                to_own[c] += share
