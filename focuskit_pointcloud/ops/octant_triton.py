"""The rows that win each octant's max pooling, on the GPU."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from focuskit_pointcloud.ops.packing import Packing

_ROWS, _CHANNELS = 16, 128


@triton.jit
def _winners(x, octants, offsets, out, channels, ROWS: tl.constexpr, CHANNELS: tl.constexpr):  # type: ignore[no-untyped-def]
    cell = tl.program_id(0).to(tl.int64)
    c = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)
    at, stop = tl.load(offsets + cell // 8), tl.load(offsets + cell // 8 + 1)
    top, winner = tl.zeros((ROWS, CHANNELS), tl.float32), tl.full((ROWS, CHANNELS), -1, tl.int32)
    while at < stop:
        i = (at + tl.arange(0, ROWS))[:, None]
        inside = tl.load(octants + i, i < stop, other=8) == cell % 8
        value = tl.load(x + i * channels + c[None, :], inside & (c < channels)[None, :], other=0.0).to(tl.float32)
        winner = tl.where(value > top, i.to(tl.int32), winner)
        top = tl.maximum(top, value)
        at += ROWS
    tl.store(out + cell * channels + c, tl.max(tl.where(top == tl.max(top, 0)[None, :], winner, -1), 0), c < channels)


def winners(x: Tensor, octants: Tensor, packing: Packing) -> Tensor:
    """`(B, 8, C)` row numbers, -1 where no row is positive."""
    clouds, channels = len(packing.sizes), x.shape[1]
    out = torch.empty(clouds, 8, channels, dtype=torch.int32, device=x.device)
    _winners[8 * clouds, triton.cdiv(channels, _CHANNELS)](x, octants, packing.offsets, out, channels, _ROWS, _CHANNELS)
    return out
