"""The k nearest neighbours of every point within its cloud."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from focuskit.kernels import array, backend, kernel, over_rows, spread
from focuskit_pointcloud.ops.lanes import LANES, at_least, bit_count, lane_maxima, lowest_bit
from focuskit_pointcloud.ops.linear import linear
from focuskit_pointcloud.ops.packing import Packing

_TILE_SCORES = 2**21  # scores held at once, so that memory never grows as N x N
_TREE_POINTS = 6000  # from here on a KD-tree beats scoring all pairs of 3D points
_TILE_ROWS = 64  # of scores between coordinates, which then stay in the cache
_FAR = np.float32(-3e38)


@torch.no_grad()
def knn(x: Tensor, packing: Packing, k: int) -> Tensor:
    """Row numbers `(P, k)`, int32, of each row's nearest rows: nearest first, itself included.

    In a cloud of fewer than `k` points the spare slots name the row itself. A traced packing gives int64.
    """
    with torch.autocast(x.device.type, enabled=False):
        x = x.detach().to(torch.promote_types(x.dtype, torch.float32)).contiguous()
        if packing.traced:
            return _knn_traced(x, packing, k)
        match backend(x):
            case "numba" if k <= LANES:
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


def _knn_traced(x: Tensor, packing: Packing, k: int) -> Tensor:
    """All pairs of all clouds at once, ranked as in `_knn_features`. It needs a width of at least `k`."""
    clouds, own = x.unflatten(0, (-1, packing.width)), packing.source.unflatten(0, (-1, packing.width))
    bias = -0.5 * clouds.square().sum(dim=2)
    if packing.valid is not None:
        bias = bias.where(packing.valid, -torch.inf)
    scores, places = (clouds @ clouds.mT + bias[:, None]).topk(k)
    index = places + own[:, :1, None]
    if packing.valid is not None:
        index = index.where(scores > -torch.inf, own[..., None])
    return index.flatten(0, 1)


def _knn_features(x: Tensor, packing: Packing, k: int) -> Tensor:
    """Ranks by `<xi, xj> - |xj|^2 / 2`, which falls as the distance grows: one matmul a tile."""
    index = np.empty((len(x), k), np.int32)
    for start, stop in pairwise(packing.bounds):
        cloud, spare = x[start:stop], (start - stop) % LANES
        keys = functional.pad(cloud, (0, 0, 0, spare))
        bias = functional.pad(-0.5 * cloud.square().sum(1), (0, spare), value=float(_FAR))
        step = max(1, _TILE_SCORES // len(keys))
        for at in range(start, stop, step):
            scores = array(linear(x[at : min(at + step, stop)], keys, bias))
            over_rows(_select, len(scores), scores, start, stop, at, index, grain=512)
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


def _search_coordinates(first: int, last: int, start: int, stop: int, points: np.ndarray, index: np.ndarray) -> None:
    size = stop - start
    axes, scores = points[start:stop].T.copy(), np.empty((_TILE_ROWS, size + -size % LANES), np.float32)
    scores[:, size:] = _FAR
    scratch = _scratch(scores.shape[1])
    for at in range(first, last, _TILE_ROWS):
        rows = min(_TILE_ROWS, last - at)
        _score_coordinates(at - start, rows, axes, scores)
        _select_rows(0, rows, scores, start, stop, at, index, *scratch)


def _select(first: int, last: int, scores: np.ndarray, start: int, stop: int, at: int, index: np.ndarray) -> None:
    _select_rows(first, last, scores, start, stop, at, index, *_scratch(scores.shape[1]))


def _scratch(width: int) -> tuple[np.ndarray, ...]:
    """The working arrays of `_select_rows`. Made inside a kernel, they would double the time to compile it."""
    return np.empty(LANES, np.float32), np.full(width, _FAR), *np.zeros((3, width + LANES + 1), np.int32)


@kernel
def _score_coordinates(first: int, rows: int, axes: np.ndarray, scores: np.ndarray) -> None:
    for row in range(rows):
        x, y, z = axes[0, first + row], axes[1, first + row], axes[2, first + row]
        for j in range(axes.shape[1]):
            dx, dy, dz = axes[0, j] - x, axes[1, j] - y, axes[2, j] - z
            scores[row, j] = -(dx * dx + dy * dy + dz * dz)


@kernel
def _select_rows(
    first: int, last: int, scores: np.ndarray, start: int, stop: int, at: int, index: np.ndarray,
    tops: np.ndarray, values: np.ndarray, columns: np.ndarray, tied: np.ndarray, ranked: np.ndarray,
) -> None:  # fmt: skip
    """Write the columns of each row's k best scores to `index[at + row]`.

    The columns are dealt into lanes. The k-th best of the lanes' maxima is a bar that at least k
    scores reach and few more do. Those few are ranked by counting, with ties in column order.
    """
    size, width = stop - start, scores.shape[1]
    k = index.shape[1] if index.shape[1] < size else size
    for row in range(first, last):
        line = scores[row]
        lane_maxima(line, tops)
        bar, undecided = _FAR, -1
        while undecided:  # quickselect, with the lanes that may still be the k-th as bits
            pivot = tops[lowest_bit(undecided)]
            above = at_least(tops, 0, pivot)
            enough = bit_count(above) >= k
            bar = pivot if enough else bar
            undecided &= (undecided - 1) & (above if enough else ~above)
        found = np.uint64(0)
        for base in range(0, width, LANES):
            reached = at_least(line, base, bar)
            while reached:
                column = np.uint64(base) + lowest_bit(reached)
                values[found], columns[found] = line[column], column
                found, reached = found + np.uint64(1), reached & (reached - 1)
        count = np.int64(found)
        for slot in range(k):
            ranked[slot] = at + row - start
        for slot in range(count - 1, -1, -1):
            level = 0
            for base in range(0, count, LANES):
                level += bit_count(at_least(values, base, values[np.uint64(slot)]))
            tied[np.uint64(level)] += 1
            rank = np.uint64(level - tied[np.uint64(level)])
            ranked[rank if rank < np.uint64(k) else np.uint64(k)] = columns[np.uint64(slot)]
        for slot in range(count):
            values[slot] = _FAR
        for slot in range(count + LANES):
            tied[slot] = 0
        for slot in range(index.shape[1]):
            place = ranked[slot] if ranked[slot] < size else size - 1
            index[at + row, slot] = start + place if slot < k else at + row
