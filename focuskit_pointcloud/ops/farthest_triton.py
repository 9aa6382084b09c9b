"""Farthest-point sampling on the GPU: each program holds one cloud in registers."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from focuskit_pointcloud.ops.packing import Packing

MOST_POINTS = 8192


@triton.jit
def _sample(points, bounds, first, chosen, COUNT: tl.constexpr, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    cloud = tl.program_id(0).to(tl.int64)
    start, stop, latest = tl.load(bounds + cloud), tl.load(bounds + cloud + 1), tl.load(first + cloud)
    rows = start + tl.arange(0, BLOCK)
    valid = rows < stop
    xs = tl.load(points + rows * 3, valid, other=0.0)
    ys = tl.load(points + rows * 3 + 1, valid, other=0.0)
    zs = tl.load(points + rows * 3 + 2, valid, other=0.0)
    gap = tl.where(valid, 3e38, -1.0)
    for step in range(COUNT):
        tl.store(chosen + cloud * COUNT + step, latest)
        dx = xs - tl.load(points + latest * 3)
        dy = ys - tl.load(points + latest * 3 + 1)
        dz = zs - tl.load(points + latest * 3 + 2)
        gap = tl.where(rows == latest, -1.0, tl.minimum(gap, dx * dx + dy * dy + dz * dz))
        latest = tl.min(tl.where(gap == tl.max(gap, 0), rows, stop - 1), 0)


def farthest_points(points: Tensor, packing: Packing, count: int, first: Tensor) -> Tensor:
    """See `focuskit_pointcloud.ops.farthest.farthest_points`."""
    chosen = torch.empty(len(first), count, dtype=torch.int64, device=points.device)
    block = max(128, triton.next_power_of_2(int(packing.sizes.max())))
    _sample[(len(first),)](
        points.float().contiguous(), packing.offsets, first.long().contiguous(), chosen, count, block
    )
    return chosen
