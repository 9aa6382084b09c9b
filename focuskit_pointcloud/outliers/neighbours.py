"""Exact nearest neighbours in clouds of any size, a tile at a time."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree

TILE = 2**16
_MIX = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Patch:
    """A tile's points followed by its halo.

    Attributes:
        rows: their rows in `Neighbours.points`, `(M,)`.
        nearest: the rows there of each one's nearest points, itself first, `(M, k)`.
        links: the first columns of `nearest` as positions in `rows`; a link that leaves the patch
            names the point itself.
    """

    rows: np.ndarray
    nearest: np.ndarray
    links: np.ndarray


class Neighbours:
    """A search tree over the distinct points of a cloud, in an order that ignores the cloud's own.

    Attributes:
        points: the distinct points, `(M, 3)` float64.
        inverse: for each point of the cloud, its row in `points`.
    """

    def __init__(self, points: np.ndarray, tile: int = TILE) -> None:
        self.points, self.inverse = _distinct(points)
        self.tree = KDTree(self.points, balanced_tree=False)
        self.tile = tile

    def __len__(self) -> int:
        return len(self.points)

    def tiles(self) -> list[np.ndarray]:
        """The rows of each tile. The tree keeps near points together, so a run of its order is compact."""
        return [self.tree.indices[at : at + self.tile] for at in range(0, len(self), self.tile)]

    def query(self, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Distances and rows `(len(rows), k)`, the point itself first. A small cloud repeats its farthest."""
        ranks = np.arange(1, k + 1).clip(max=len(self))
        return self.tree.query(self.points[rows], ranks, workers=torch.get_num_threads() if len(rows) > 4096 else 1)

    def spacings(self, k: int) -> np.ndarray:
        """The distance to the k-th nearest other point, for a sample of the points."""
        return self.query(np.arange(0, len(self), 1 + len(self) // 16384), k + 1)[0][:, -1]

    def patch(self, tile: np.ndarray, k: int, links: int, hops: int) -> Patch:
        """The tile and all points within `hops` steps along each point's first `links` neighbours.

        What looks no more than `hops` steps away is thus the same on the tile as on the whole cloud.
        """
        position = np.zeros(len(self), np.int32)  # counted from 1, so that untouched pages cost nothing
        rings, nearest, size = [tile], [], 0
        for hop in range(hops + 1):
            position[rings[-1]] = np.arange(size + 1, size + 1 + len(rings[-1]))
            size += len(rings[-1])
            nearest.append(self.query(rings[-1], k)[1].astype(np.int32))
            reached = nearest[-1][:, :links]
            ring = np.unique(reached[position[reached] == 0])
            if hop == hops or not len(ring):
                break
            rings.append(ring)
        found = np.concatenate(nearest)
        local = position[found[:, :links]] - 1
        return Patch(np.concatenate(rings), found, np.where(local < 0, np.arange(size, dtype=np.int32)[:, None], local))


def _distinct(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` over rows with its inverse, ordered by a hash, which sorts many times faster."""
    key = np.zeros(len(points), np.uint64)
    for column in points.T:
        key = (key ^ (column.astype(np.float64) + 0.0).view(np.uint64)) * _MIX
        key ^= key >> np.uint64(32)
    order = key.argsort()
    ordered = points[order].astype(np.float64, copy=False)
    first = np.concatenate([[True], (ordered[1:] != ordered[:-1]).any(axis=1)])
    inverse = np.empty(len(points), np.int32)
    inverse[order] = first.cumsum() - 1
    return ordered if first.all() else ordered[first], inverse
