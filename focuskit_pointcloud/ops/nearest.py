"""The nearest point of another cloud."""

import numpy as np
import torch
from torch import Tensor

from focuskit.data.batch import cache_sized
from focuskit.kernels import array, backend, kernel, over_rows


@torch.no_grad()
def nearest(points: Tensor, others: Tensor) -> Tensor:
    """For each of `points` `(B, N, 3)`, the index of the nearest of `others` `(B, M, 3)`, `(B, N)`."""
    if backend(points) == "numba":
        index = np.zeros(points.shape[:2], np.int32)
        over_rows(_search, len(points), array(points.mT), array(others), index, grain=1)
        return torch.from_numpy(index).long()
    bias = others.square().sum(dim=2)[:, None]
    parts = [slice(None)] if torch.compiler.is_compiling() else cache_sized(others)
    return torch.cat([torch.baddbmm(bias[at], points[at], others[at].mT, alpha=-2).min(dim=2).indices for at in parts])


@kernel
def _search(first: int, last: int, points: np.ndarray, others: np.ndarray, index: np.ndarray) -> None:
    for b in range(first, last):
        xs, ys, zs, found = points[b, 0], points[b, 1], points[b, 2], index[b]
        best = np.full(len(xs), np.float32(3e38))
        for j in range(others.shape[1]):
            x, y, z, place = others[b, j, 0], others[b, j, 1], others[b, j, 2], np.int32(j)
            for i in range(len(xs)):
                dx, dy, dz, held, holder = xs[i] - x, ys[i] - y, zs[i] - z, best[i], found[i]
                square = dx * dx + dy * dy + dz * dz
                best[i], found[i] = min(square, held), place if square < held else holder
