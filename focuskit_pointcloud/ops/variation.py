"""How far each point's features are from a weighted mean of similar points' (GDANet's high-pass filter)."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from focuskit.kernels import array, backend, kernel, over_rows
from focuskit_pointcloud.ops.linear import linear
from focuskit_pointcloud.ops.packing import Packing
from focuskit_pointcloud.ops.padding import block_rows, from_blocks, to_blocks

RADIUS = 0.2
NEIGHBOURS = 63
_CPU_PAIRS = 2**20
_GPU_PAIRS = 2**27


@torch.no_grad()
def variation(x: Tensor, packing: Packing) -> Tensor:
    """`|xi - sum over j of Aij xj|^2`, `(P,)`, over the 63 nearest other rows of the cloud.

    `Aij = wij / sum over all l of wil`, and `wij = exp(-dij^2 / 4)` if `dij < 0.2`, else 0.
    Few pairs are that close, so the kernel scans for them and ranks nothing unless there are too many.
    """
    with torch.autocast(x.device.type, enabled=False):
        x = x.detach().to(torch.promote_types(x.dtype, torch.float32))
        return _sparse(x, packing) if backend(x) == "numba" else _dense(x, packing)


def _dense(x: Tensor, packing: Packing) -> Tensor:
    clouds, valid = to_blocks(x, packing), block_rows(packing)[1]
    squares = clouds.square().sum(dim=2)
    keys = squares.masked_fill(~valid, torch.inf)[:, None]
    step, tiles = max(1, _GPU_PAIRS // valid.numel()), []
    for at in range(0, valid.shape[1], step):
        own = clouds[:, at : at + step]
        distance = torch.baddbmm(keys, own, clouds.mT, alpha=-2).add_(squares[:, at : at + step, None])
        distance.diagonal(at, 1, 2).fill_(torch.inf)
        weight = distance.masked_fill_(distance >= RADIUS**2, torch.inf).mul_(-0.25).exp_()
        total = 1 + weight.sum(dim=2, keepdim=True)
        nearest = weight.topk(min(NEIGHBOURS, valid.shape[1]), sorted=False)
        weight.zero_().scatter_(2, nearest.indices, nearest.values)
        tiles.append((own - weight @ clouds / total).square().sum(dim=2))
    return from_blocks(torch.cat(tiles, dim=1), packing)


def _sparse(x: Tensor, packing: Packing) -> Tensor:
    out = np.empty(len(x), np.float32)
    for start, stop in pairwise(packing.bounds):
        cloud, spare = x[start:stop], (start - stop) % 64
        squares = cloud.square().sum(dim=1)
        keys, bias = functional.pad(-2 * cloud, (0, 0, 0, spare)), functional.pad(squares, (0, spare))
        step = max(1, _CPU_PAIRS // len(keys))
        for at in range(0, len(cloud), step):
            scores = array(linear(cloud[at : at + step], keys, bias))
            over_rows(_filter, len(scores), at, scores, array(squares), array(cloud), out[start:stop], grain=512)
    return torch.from_numpy(out)


@kernel
def _filter(
    start: int, stop: int, at: int, scores: np.ndarray, squares: np.ndarray, x: np.ndarray, out: np.ndarray
) -> None:
    close, mean = np.empty(len(x) + 1, np.int32), np.empty(x.shape[1], np.float32)
    for row in range(start, stop):
        i, line, found = at + row, scores[row], np.uint64(0)
        bar = np.float32(RADIUS**2) - squares[i]
        line[i] = 3e38
        for j in range(len(x)):
            close[found] = j
            found += np.uint64(line[j] < bar)
        near = close[:found]
        weights = np.exp(np.float32(-0.25) * (line[near] + squares[i]))
        total = 1 + weights.sum()
        if len(near) > NEIGHBOURS:
            nearest = np.argpartition(-weights, NEIGHBOURS)[:NEIGHBOURS]
            near, weights = near[nearest], weights[nearest]
        mean[:] = 0
        for slot in range(len(near)):
            other, share = x[near[slot]], np.float32(weights[slot] / total)
            for c in range(len(mean)):
                mean[c] += share * other[c]
        out[i] = 0
        for c in range(len(mean)):
            out[i] += (x[i, c] - mean[c]) ** 2
