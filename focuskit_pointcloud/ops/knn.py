"""The k nearest neighbours of every point within its cloud."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from focuskit.kernels import array, backend, kernel, over_rows, spread
from focuskit_pointcloud.ops.linear import linear
from focuskit_pointcloud.ops.packing import Packing

_LANES = 64
_TILE_SCORES = 2**21  # scores held at once, so that memory never grows as N x N
_TREE_POINTS = 6000  # from here on a KD-tree beats scoring all pairs of 3D points
_FAR = np.float32(-3e38)


@torch.no_grad()
def knn(x: Tensor, packing: Packing, k: int) -> Tensor:
    """Row numbers `(P, k)`, int32, of each row's nearest rows: nearest first, itself included.

    In a cloud of fewer than `k` points the spare slots name the row itself.
    """
    with torch.autocast(x.device.type, enabled=False):
        x = x.detach().to(torch.promote_types(x.dtype, torch.float32)).contiguous()
        match backend(x):
            case "numba":
                return _knn_coordinates(x, packing, k) if x.shape[1] == 3 else _knn_features(x, packing, k)
            case "triton":
                from focuskit_pointcloud.ops import knn_triton

                if packing.sizes.max() <= knn_triton.MOST_POINTS:
                    return knn_triton.knn(x, packing, k)
        return _knn_plain(x, packing, k)


def _knn_plain(x: Tensor, packing: Packing, k: int) -> Tensor:
    index = torch.arange(len(x), dtype=torch.int32, device=x.device)[:, None].repeat(1, k)
    for start, stop in pairwise(packing.bounds):
        size = int(stop - start)
        tiles = x[start:stop].split(max(1, 16 * _TILE_SCORES // size))
        nearest = [torch.cdist(tile, x[start:stop]).topk(min(k, size), largest=False).indices for tile in tiles]
        index[start:stop, : min(k, size)] = torch.cat(nearest) + start
    return index


def _knn_features(x: Tensor, packing: Packing, k: int) -> Tensor:
    """Ranks by `<xi, xj> - |xj|^2 / 2`, which falls as the distance grows: one matmul a tile."""
    index = np.empty((len(x), k), np.int32)
    for start, stop in pairwise(packing.bounds):
        cloud, spare = x[start:stop], (start - stop) % _LANES
        keys = functional.pad(cloud, (0, 0, 0, spare))
        bias = functional.pad(-0.5 * cloud.square().sum(1), (0, spare), value=float(_FAR))
        step = max(1, _TILE_SCORES // len(keys))
        for at in range(start, stop, step):
            scores = array(linear(x[at : min(at + step, stop)], keys, bias))
            over_rows(_select_rows, len(scores), scores, start, stop, at, index, grain=512)
    return torch.from_numpy(index)


def _knn_coordinates(x: Tensor, packing: Packing, k: int) -> Tensor:
    points, index = array(x), np.empty((len(x), k), np.int32)
    tasks = []
    for start, stop in pairwise(packing.bounds):
        if stop - start < max(_TREE_POINTS, k):
            tasks += [(at, min(at + 512, stop), start, stop) for at in range(start, stop, 512)]
            continue
        from scipy.spatial import KDTree

        _, nearest = KDTree(points[start:stop]).query(points[start:stop], k, workers=torch.get_num_threads())
        index[start:stop] = nearest.reshape(-1, k) + start
    spread(lambda task: _search_coordinates(*task, points, index), tasks)
    return torch.from_numpy(index)


@kernel
def _search_coordinates(first: int, last: int, start: int, stop: int, points: np.ndarray, index: np.ndarray) -> None:
    size = stop - start
    xs, ys, zs = points[start:stop, 0].copy(), points[start:stop, 1].copy(), points[start:stop, 2].copy()
    scores = np.full((16, size + -size % _LANES), _FAR)
    for at in range(first, last, 16):
        rows = min(16, last - at)
        for row in range(rows):
            x, y, z = points[at + row, 0], points[at + row, 1], points[at + row, 2]
            line = scores[row]
            for j in range(size):
                dx, dy, dz = xs[j] - x, ys[j] - y, zs[j] - z
                line[j] = -(dx * dx + dy * dy + dz * dz)
        _select_rows(0, rows, scores, start, stop, at, index)


@kernel
def _select_rows(first: int, last: int, scores: np.ndarray, start: int, stop: int, at: int, index: np.ndarray) -> None:
    """Write the columns of each row's k best scores to `index[at + row]`.

    The columns are dealt into lanes. The k-th best of the lanes' maxima is a bar that at least k
    scores reach and few more do, and only lanes that reach it need a second look. Ranks come
    from counting, which vectorises and has no branch to mispredict.
    """
    k = min(index.shape[1], stop - start)
    width = scores.shape[1]
    lanes = _LANES
    while lanes < 2 * k and width % (2 * lanes) == 0:
        lanes *= 2
    if lanes < k:
        lanes = width
    depth = width // lanes
    tops, reaching = np.empty(lanes, np.float32), np.empty(lanes + 1, np.uint32)
    values, columns = np.empty(width + 32, np.float32), np.empty(width + 1, np.int32)
    ranks, ranked = np.empty(width + 32, np.int32), np.empty(k + 1, np.int32)
    for row in range(first, last):
        line = scores[row]
        for lane in range(lanes):
            tops[lane] = line[lane]
            ranks[lane] = 0
        for level in range(1, depth):
            base = np.uint64(level * lanes)
            for lane in range(lanes):
                score = line[base + np.uint64(lane)]
                tops[lane] = score if score > tops[lane] else tops[lane]
        for other in range(0, lanes, 4):
            a, b, c, d = tops[other], tops[other + 1], tops[other + 2], tops[other + 3]
            for lane in range(lanes):
                top = tops[lane]
                ranks[lane] += np.int32(a > top) + np.int32(b > top) + np.int32(c > top) + np.int32(d > top)
        bar, reached = -_FAR, np.uint64(0)
        for lane in range(lanes):
            reaching[reached] = lane
            reached += np.uint64(ranks[lane] < k)
        for slot in range(reached):
            bar = min(bar, tops[reaching[slot]])
        found = np.uint64(0)
        for level in range(depth):
            base = np.uint64(level * lanes)
            for slot in range(reached):
                column = base + reaching[slot]
                score = line[column]
                values[found], columns[found] = score, column
                found += np.uint64(score >= bar)
        count = np.int64(found)
        padded = count + -count % 32
        for slot in range(padded):
            ranks[slot] = 0
        for other in range(count):
            value, place = values[other], np.int32(other)
            for slot in range(padded):
                ranks[slot] += np.int32((value > values[slot]) | ((value == values[slot]) & (place < np.int32(slot))))
        ranked[:] = at + row - start
        for slot in range(count):
            ranked[min(ranks[slot], k)] = columns[slot]
        out = index[at + row]
        for slot in range(len(out)):
            out[slot] = start + min(ranked[slot], stop - start - 1) if slot < k else at + row
