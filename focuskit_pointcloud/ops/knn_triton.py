"""kNN on the GPU: each program holds whole rows of scores in registers."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from focuskit_pointcloud.ops.packing import Packing

MOST_POINTS = 8192
_TILE_SCORES = 2**28


@triton.jit
def _select(  # type: ignore[no-untyped-def]
    x, gram, offsets, index, width, K: tl.constexpr, COORDINATES: tl.constexpr, BLOCK: tl.constexpr
):
    local, cloud = tl.program_id(0), tl.program_id(1).to(tl.int64)
    start = tl.load(offsets + cloud)
    size = tl.load(offsets + cloud + 1) - start
    if local < size:
        columns = tl.arange(0, BLOCK)
        valid = columns < size
        if COORDINATES:
            distance = tl.zeros((BLOCK,), tl.float32)
            for axis in tl.static_range(3):
                step = tl.load(x + (start + columns) * 3 + axis, valid) - tl.load(x + (start + local) * 3 + axis)
                distance += step * step
        else:
            products = tl.load(gram + (cloud * width + local) * width + columns, valid)
            distance = tl.load(x + start + columns, valid) + tl.load(x + start + local) - 2 * products
        # Floats that are not negative order as their bits do, and integer minima are one instruction.
        far: tl.constexpr = 0x7FFFFFFF
        bits = tl.where(valid, tl.maximum(distance, 0.0).to(tl.int32, bitcast=True), far)
        for slot in range(K):
            nearest = tl.min(tl.where(bits == tl.min(bits, 0), columns, BLOCK), 0)
            tl.store(index + (start + local) * K + slot, start + tl.where(slot < size, nearest, local))
            bits = tl.where(columns == nearest, far, bits)


def knn(x: Tensor, packing: Packing, k: int) -> Tensor:
    """See `focuskit_pointcloud.ops.knn`."""
    index = torch.empty(len(x), k, dtype=torch.int32, device=x.device)
    width, clouds = int(packing.sizes.max()), len(packing.sizes)
    block = max(256, triton.next_power_of_2(width))
    coordinates = x.shape[1] == 3
    values = x if coordinates else x.square().sum(1)
    step = 2**15 if coordinates else max(1, min(2**15, _TILE_SCORES // width**2))
    for first in range(0, clouds, step):
        offsets, gram = packing.offsets[first : first + step + 1], x
        if not coordinates:
            padded = x[(offsets[:-1, None] + torch.arange(width, device=x.device)).clamp_(max=len(x) - 1)]
            gram = padded @ padded.mT
        _select[width, len(offsets) - 1](
            values, gram, offsets, index, width, k, coordinates, block, num_warps=max(1, block // 2048)
        )
    return index
