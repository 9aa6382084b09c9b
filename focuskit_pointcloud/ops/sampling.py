"""Random and farthest-point choices of points."""

import torch
from torch import Tensor

from focuskit_pointcloud.ops.dense import as_packed, take
from focuskit_pointcloud.ops.farthest import farthest_points


def resample(points: Tensor, count: int, mask: Tensor | None = None) -> Tensor:
    """`count` valid points of each cloud in random order. None repeats until all have been used."""
    noise = torch.rand(points.shape[:2], device=points.device)
    order = (noise if mask is None else noise + 2 * ~mask).argsort(dim=1)
    sizes = points.shape[1] if mask is None else mask.sum(dim=1, keepdim=True)
    return take(points, order.gather(1, torch.arange(count, device=points.device).expand(len(points), -1) % sizes))


def farthest(points: Tensor, count: int) -> Tensor:
    """Indices `(B, count)` by farthest-point sampling from each cloud's first point."""
    return farthest_points(*as_packed(points.detach()), count) % points.shape[1]
