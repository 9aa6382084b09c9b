"""Farthest-point sampling on the GPU: each program holds one cloud in registers."""

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def _sample(points, chosen, size, COUNT: tl.constexpr, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    cloud = tl.program_id(0).to(tl.int64)
    columns = tl.arange(0, BLOCK)
    valid = columns < size
    base = points + cloud * size * 3
    xs = tl.load(base + columns * 3, valid, other=0.0)
    ys = tl.load(base + columns * 3 + 1, valid, other=0.0)
    zs = tl.load(base + columns * 3 + 2, valid, other=0.0)
    gap = tl.where(valid, 3e38, -1.0)
    for step in range(COUNT):
        latest = tl.min(tl.where(gap == tl.max(gap, 0), columns, size - 1), 0)
        tl.store(chosen + cloud * COUNT + step, latest)
        dx = xs - tl.load(base + latest * 3)
        dy = ys - tl.load(base + latest * 3 + 1)
        dz = zs - tl.load(base + latest * 3 + 2)
        gap = tl.where(columns == latest, -1.0, tl.minimum(gap, dx * dx + dy * dy + dz * dz))


def farthest(points: Tensor, count: int) -> Tensor:
    """See `focuskit_pointcloud.defenses.sampling.farthest`."""
    chosen = torch.empty(len(points), count, dtype=torch.int32, device=points.device)
    _sample[(len(points),)](points, chosen, points.shape[1], count, max(128, triton.next_power_of_2(points.shape[1])))
    return chosen.long()
