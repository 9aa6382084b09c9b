"""Global pooling of packed rows, with the activation before it fused in."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from focuskit.kernels import array, backend, kernel, over_rows
from focuskit_pointcloud.ops.packing import Packing
from focuskit_pointcloud.ops.padding import block_rows, to_blocks


def pool(x: Tensor, packing: Packing, slope: float = 1.0) -> tuple[Tensor, Tensor]:
    """Each cloud's maximum and mean of `leaky_relu(x, slope)`, both `(B, C)`."""
    if backend(x) == "numba":
        return _Pool.apply(x, packing, slope) if x.requires_grad else _pooled(x, packing, slope)[:2]
    x = x if slope == 1 else functional.leaky_relu(x, slope)
    clouds = x.unflatten(0, (-1, packing.width)) if packing.traced else to_blocks(x, packing)
    if packing.even:
        return clouds.max(dim=1).values, clouds.mean(dim=1)
    valid = (block_rows(packing)[1] if packing.valid is None else packing.valid)[..., None]
    return clouds.where(valid, -torch.inf).max(dim=1).values, clouds.where(valid, 0).sum(dim=1) / valid.sum(dim=1)


def _pooled(x: Tensor, packing: Packing, slope: float) -> tuple[Tensor, Tensor, np.ndarray]:
    """The maxima, the means, and the row that holds each maximum."""
    shape = len(packing.sizes), x.shape[1]
    top, mean, winners = np.full(shape, -3e38, np.float32), np.zeros(shape, np.float32), np.zeros(shape, np.int32)
    over_rows(_reduce, len(top), array(x), packing.bounds, np.float32(slope), top, mean, winners, grain=1)
    mean /= packing.sizes[:, None]
    return torch.from_numpy(top), torch.from_numpy(mean), winners


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, packing: Packing, slope: float) -> tuple[Tensor, Tensor]:
        top, mean, ctx.winners = _pooled(x, packing, slope)
        ctx.bounds, ctx.slope = packing.bounds, np.float32(slope)
        ctx.save_for_backward(x)
        return top, mean

    @staticmethod
    def backward(ctx: Any, to_top: Tensor, to_mean: Tensor) -> tuple[Tensor, None, None]:  # type: ignore[override]
        x = array(ctx.saved_tensors[0])
        out = np.empty_like(x)
        over_rows(
            _share, len(to_top), x, ctx.bounds, ctx.slope, array(to_top), array(to_mean), ctx.winners, out, grain=1
        )
        return torch.from_numpy(out), None, None


@kernel
def _reduce(
    first: int, last: int, x: np.ndarray, bounds: np.ndarray, slope: float,
    tops: np.ndarray, means: np.ndarray, winners: np.ndarray,
) -> None:  # fmt: skip
    for b in range(first, last):
        top, mean, winner = tops[b], means[b], winners[b]
        for i in range(bounds[b], bounds[b + 1]):
            row, place = x[i], np.int32(i)
            for c in range(len(row)):
                value, held, holder = row[c] if row[c] > 0 else slope * row[c], top[c], winner[c]
                mean[c] += value
                top[c], winner[c] = value if value > held else held, place if value > held else holder


@kernel
def _share(
    first: int, last: int, x: np.ndarray, bounds: np.ndarray, slope: float,
    to_tops: np.ndarray, to_means: np.ndarray, winners: np.ndarray, out: np.ndarray,
) -> None:  # fmt: skip
    for b in range(first, last):
        each, to_top, winner = to_means[b] / np.float32(bounds[b + 1] - bounds[b]), to_tops[b], winners[b]
        for i in range(bounds[b], bounds[b + 1]):
            row, grad, place = x[i], out[i], np.int32(i)
            for c in range(len(row)):
                won = to_top[c]
                total = each[c] + (won if winner[c] == place else np.float32(0))
                grad[c] = total if row[c] > 0 else slope * total
