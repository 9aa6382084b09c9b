"""Max pooling over each of a cloud's eight parts."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from focuskit.kernels import aligned_zeros, array, backend, kernel, spread
from focuskit_pointcloud.ops.linear import linear
from focuskit_pointcloud.ops.packing import Packing

_TILE_ROWS = 2048
_GROUP = 64  # cells whose gradient for the weights one thread adds up


def octant_max(x: Tensor, octants: Tensor, packing: Packing) -> Tensor:
    """`(B, 8, C)`: the maximum of `relu(x)` over each cloud's rows with `octants` 0 to 7; 0 if none."""
    shape = packing.sizes.shape[0], 8, x.shape[1]
    match backend(x):
        case "plain":
            x = x if packing.valid is None else x.where(packing.valid.flatten()[:, None], 0)
            places = (8 * packing.owner + octants)[:, None].expand_as(x)
            return x.new_zeros(8 * shape[0], shape[2]).scatter_reduce(0, places, x, "amax").view(shape)
        case "numba":
            rows, cells, bounds = array(x), array(8 * packing.owner + octants), packing.bounds
            tops = aligned_zeros(8 * shape[0], shape[2])
            if not x.requires_grad:
                spread(lambda b: _tops(bounds[b], bounds[b + 1], rows, cells, tops), range(shape[0]))
                return torch.from_numpy(tops).view(shape)
            found = np.full(tops.shape, -1, np.int32)
            spread(lambda b: _winners(bounds[b], rows[bounds[b] : bounds[b + 1]], cells, tops, found), range(shape[0]))
            winners = torch.from_numpy(found).view(shape)
        case "triton":
            from focuskit_pointcloud.ops import octant_triton

            winners = octant_triton.winners(x.detach().contiguous(), octants.contiguous(), packing)
    return x.gather(0, winners.flatten(0, 1).clamp(min=0).long()).view(shape) * (winners >= 0)


def linear_octant_max(x: Tensor, weight: Tensor, bias: Tensor, octants: Tensor, packing: Packing) -> Tensor:
    """`octant_max` of `linear(x, weight, bias)`.

    On the CPU that product is never held whole, and the gradient visits only the rows that won.
    """
    if backend(x) != "numba":
        return octant_max(linear(x, weight, bias), octants, packing)
    cells = array(8 * packing.owner + octants)
    return _LinearMax.apply(x, weight, bias, cells, 8 * len(packing.sizes)).unflatten(0, (-1, 8))


class _LinearMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, cells: np.ndarray, count: int) -> Tensor:
        tops, ctx.winners = np.zeros((count, len(weight)), np.float32), np.full((count, len(weight)), -1, np.int32)
        for at in range(0, len(x), _TILE_ROWS):
            _winners(at, array(linear(x[at : at + _TILE_ROWS], weight, bias)), cells, tops, ctx.winners)
        ctx.save_for_backward(x, weight)
        return torch.from_numpy(tops)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:  # type: ignore[override]
        x, weight = map(array, ctx.saved_tensors)
        incoming, groups = array(grad), -(-len(grad) // _GROUP)
        to_x, to_weight = np.zeros(x.shape, np.float32), np.zeros((groups, *weight.shape), np.float32)

        def pull(group: int) -> None:
            cells = slice(group * _GROUP, (group + 1) * _GROUP)
            _pull(incoming[cells], ctx.winners[cells], x, weight, to_x, to_weight[group])

        spread(pull, range(groups))
        to_bias = (grad * torch.from_numpy(ctx.winners >= 0)).sum(dim=0)
        return torch.from_numpy(to_x), torch.from_numpy(to_weight).sum(dim=0), to_bias, None, None


@kernel
def _tops(start: int, stop: int, x: np.ndarray, cells: np.ndarray, tops: np.ndarray) -> None:
    for i in range(start, stop):
        cell = cells[i]
        for c in range(x.shape[1]):
            value, held = x[i, c], tops[cell, c]
            tops[cell, c] = value if value > held else held


@kernel
def _winners(first: int, x: np.ndarray, cells: np.ndarray, tops: np.ndarray, winners: np.ndarray) -> None:
    """Raise the maxima of the cells by the rows `x`, of which the first has the number `first`."""
    for i in range(x.shape[0]):
        cell, place = cells[first + i], np.int32(first + i)
        for c in range(x.shape[1]):
            value, held, holder = x[i, c], tops[cell, c], winners[cell, c]
            tops[cell, c] = value if value > held else held
            winners[cell, c] = place if value > held else holder


@kernel
def _pull(
    grad: np.ndarray, winners: np.ndarray, x: np.ndarray, weight: np.ndarray, to_x: np.ndarray, to_weight: np.ndarray
) -> None:
    for cloud in range(0, grad.shape[0], 8):
        for c in range(grad.shape[1]):
            for cell in range(cloud, cloud + 8):
                row, share = winners[cell, c], grad[cell, c]
                if row >= 0 and share != 0:
                    for d in range(x.shape[1]):
                        to_x[row, d] += share * weight[c, d]
                    for d in range(x.shape[1]):
                        to_weight[c, d] += share * x[row, d]
