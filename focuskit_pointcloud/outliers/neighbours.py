"""Exact nearest neighbours in clouds of any size, a tile at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.outliers import tree
from focuskit_pointcloud.outliers.sensor import Sensor, find_sensor
from focuskit_pointcloud.outliers.threads import in_threads

TILE = 2**16


@dataclass(frozen=True)
class Patch:
    """A tile's points followed by its halo.

    Attributes:
        rows: their rows in `Neighbours.points`, `(M,)`.
        nearest: the rows there of each one's nearest points, itself first, `(M, k)`.
        distances: how far those are, `(M, k)`.
        links: the first columns of `nearest` as positions in `rows`; a link that leaves the patch
            names the point itself.
    """

    rows: np.ndarray
    nearest: np.ndarray
    distances: np.ndarray
    links: np.ndarray


class Neighbours:
    """A search tree over the distinct points of a cloud, in an order that ignores the cloud's own.

    Attributes:
        points: the distinct points, `(M, 3)` float64. Near points are mostly in near rows.
        inverse: for each point of the cloud, its row in `points`.
        origin: where the sensor is said to be, `(3,)`. It is zero if nothing is said.
    """

    def __init__(self, points: ArrayLike, origin: ArrayLike | None = None, tile: int = TILE) -> None:
        """From finite points `(N, 3)`. The number of points in a tile changes the memory used, not the result."""
        points = np.asarray(points)
        if points.ndim != 2 or points.shape[1] != 3 or not len(points):
            raise FocuskitError(f"expected points of shape (N, 3), got {points.shape}")
        if not np.isfinite(points).all():
            raise FocuskitError("the points hold NaN or infinite coordinates")
        self.origin = np.zeros(3) if origin is None else np.asarray(origin, float)
        if self.origin.shape != (3,) or not np.isfinite(self.origin).all():
            raise FocuskitError(f"the sensor's origin must be three finite numbers, got {self.origin.tolist()}")
        self.tree, self.inverse = tree.grow(points)
        self.points = self.tree.points
        self.tile = tile

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def sensor(self) -> Sensor | None:
        """The spinning lidar of which the cloud is one sweep, if it is one."""
        return find_sensor(self.tree, self.origin)

    @property
    def viewpoint(self) -> np.ndarray:
        """Where the sensor of a sweep was found, and for any other cloud `origin`, `(3,)`."""
        return self.origin if self.sensor is None else self.sensor.origin

    def query(self, rows: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Distances and rows `(len(rows), k)`, the point itself first. A small cloud repeats its farthest."""
        return tree.search(self.tree, rows, k)

    def spacings(self, k: int) -> np.ndarray:
        """The distance to the k-th nearest other point, for a sample of the points. It is never zero."""
        return self.query(tree.sample(self.tree, 16384), k + 1)[0][:, -1].clip(min=1e-150)

    def by_tile(self, measure: Callable[[np.ndarray], np.ndarray], rows: np.ndarray | None = None) -> np.ndarray:
        """What `measure` gives for these ascending rows, or for all. It sees a tile of rows at a time, in threads."""
        rows = np.arange(len(self)) if rows is None else rows
        tiles = np.array_split(rows, max(1, -(-len(rows) // self.tile)))
        return np.concatenate(in_threads(measure, tiles))

    def patch(self, tile: np.ndarray, k: int, links: int, hops: int, within: np.ndarray | None = None) -> Patch:
        """The tile and all points within `hops` steps along each point's first `links` neighbours.

        What looks no more than `hops` steps away is thus the same on the tile as on the whole cloud. The steps
        stay on the points of the mask `within`, if there is one.
        """
        position = np.zeros(len(self), np.int32)  # counted from 1, so that untouched pages cost nothing
        rings, found, size = [tile], [], 0
        for hop in range(hops + 1):
            position[rings[-1]] = np.arange(size + 1, size + 1 + len(rings[-1]))
            size += len(rings[-1])
            found.append(self.query(rings[-1], k))
            reached = found[-1][1][:, :links]
            ring = np.unique(reached[position[reached] == 0])
            if within is not None:
                ring = ring[within[ring]]
            if hop == hops or not len(ring):
                break
            rings.append(ring)
        distances, nearest = map(np.concatenate, zip(*found, strict=True))
        local = position[nearest[:, :links]] - 1
        local = np.where(local < 0, np.arange(size, dtype=np.int32)[:, None], local)
        return Patch(np.concatenate(rings), nearest, distances, local)
