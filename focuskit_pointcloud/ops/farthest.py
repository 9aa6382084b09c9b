"""Farthest-point sampling."""

import numpy as np
import torch
from torch import Tensor

from focuskit.kernels import array, backend, kernel, over_rows
from focuskit_pointcloud.ops.packing import Packing
from focuskit_pointcloud.ops.padding import block_rows


@torch.no_grad()
def farthest_points(points: Tensor, packing: Packing, count: int, first: Tensor | None = None) -> Tensor:
    """Row numbers `(B, count)`: each is the point of its cloud farthest from those before it.

    Sampling starts at the rows `first`, `(B,)`, or else at each cloud's first row. No row is
    chosen twice until its cloud is used up; from then on the cloud's first row repeats.
    """
    first = packing.offsets[:-1] if first is None else first
    match backend(points, proven=False):
        case "numba":
            chosen = np.empty((len(first), count), np.int64)
            over_rows(_sample, len(first), array(points.T), packing.bounds, array(first), chosen, grain=1)
            return torch.from_numpy(chosen)
        case "triton":
            from focuskit_pointcloud.ops import farthest_triton

            if packing.sizes.max() <= farthest_triton.MOST_POINTS:
                return farthest_triton.farthest_points(points, packing, count, first)
    rows, valid = block_rows(packing)
    clouds = points[rows]
    gap = torch.where(valid, torch.inf, -1.0).to(points.dtype)
    places = [(first - packing.offsets[:-1])[:, None]]
    for _ in range(count - 1):
        latest = clouds.take_along_dim(places[-1][..., None], dim=1)
        gap = gap.minimum((clouds - latest).square().sum(dim=2)).scatter_(1, places[-1], -1)
        places.append(gap.argmax(dim=1, keepdim=True))
    return rows.gather(1, torch.cat(places, dim=1))


@kernel
def _sample(begin: int, end: int, axes: np.ndarray, bounds: np.ndarray, first: np.ndarray, chosen: np.ndarray) -> None:
    for b in range(begin, end):
        start, stop = bounds[b], bounds[b + 1]
        xs, ys, zs = axes[0, start:stop], axes[1, start:stop], axes[2, start:stop]
        gap = np.full(stop - start, np.float32(3e38))
        latest = first[b] - start
        for step in range(chosen.shape[1]):
            chosen[b, step] = start + latest
            x, y, z = xs[latest], ys[latest], zs[latest]
            gap[latest] = -1
            for j in range(len(gap)):
                dx, dy, dz = xs[j] - x, ys[j] - y, zs[j] - z
                gap[j] = min(gap[j], dx * dx + dy * dy + dz * dz)
            latest = gap.argmax()
