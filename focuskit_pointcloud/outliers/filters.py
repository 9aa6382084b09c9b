"""The classical filters, which compare each point's distance to its neighbours with a threshold."""

from dataclasses import dataclass

import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.outliers.base import Method
from focuskit_pointcloud.outliers.neighbours import Neighbours

_MOST_NEIGHBOURS = 256


@dataclass(frozen=True)
class Sor(Method):
    """Statistical outlier removal: `d - mean(d) - sigmas * std(d)`, with `d` the mean distance to k neighbours."""

    keyword = "sor"
    k: int = 8
    sigmas: float = 2.0

    def __post_init__(self) -> None:
        _check_neighbours(self.k)

    def score(self, cloud: Neighbours) -> np.ndarray:
        means = _mean_distances(cloud, self.k)
        return means - means.mean() * (1 + 1e-9) - self.sigmas * means.std(ddof=1)


@dataclass(frozen=True)
class Radius(Method):
    """Fewer than k neighbours within the radius, by default 2.5 times the median distance to the k-th."""

    keyword = "radius"
    k: int = 4
    radius: float | None = None

    def __post_init__(self) -> None:
        _check_neighbours(self.k)
        if self.radius is not None:
            _check_positive("radius", self.radius)

    def score(self, cloud: Neighbours) -> np.ndarray:
        reach = _reach(cloud, self.k)
        return reach - (self.radius or 2.5 * np.median(reach))


@dataclass(frozen=True)
class Dror(Method):
    """Dynamic radius outlier removal: fewer than k neighbours within a radius that grows with the range.

    The radius is the arc of `degrees` at the point's range, and at least `least`, in the cloud's unit.
    """

    keyword = "dror"
    uses_viewpoint = True
    k: int = 2
    degrees: float = 0.6
    least: float = 0.04

    def __post_init__(self) -> None:
        _check_neighbours(self.k)
        _check_positive("angle", self.degrees)

    def score(self, cloud: Neighbours) -> np.ndarray:
        return _reach(cloud, self.k) - np.maximum(np.radians(self.degrees) * _ranges(cloud), self.least)


@dataclass(frozen=True)
class Dsor(Method):
    """Dynamic statistical outlier removal: SOR with its threshold multiplied by `growth` times the range.

    `growth` is per unit of length, and its default is for metres.
    """

    keyword = "dsor"
    uses_viewpoint = True
    k: int = 4
    sigmas: float = 0.01
    growth: float = 0.05

    def __post_init__(self) -> None:
        _check_neighbours(self.k)
        _check_positive("growth", self.growth)

    def score(self, cloud: Neighbours) -> np.ndarray:
        means = _mean_distances(cloud, self.k)
        return means - (means.mean() + self.sigmas * means.std(ddof=1)) * self.growth * _ranges(cloud)


def _ranges(cloud: Neighbours) -> np.ndarray:
    return np.linalg.norm(cloud.points - cloud.viewpoint, axis=1)


def _mean_distances(cloud: Neighbours, k: int) -> np.ndarray:
    return cloud.by_tile(lambda rows: np.einsum("pk->p", cloud.query(rows, k + 1)[0]) / k)


def _reach(cloud: Neighbours, k: int) -> np.ndarray:
    return cloud.by_tile(lambda rows: cloud.query(rows, k + 1)[0][:, -1].copy())


def _check_neighbours(k: int) -> None:
    if not isinstance(k, int) or not 1 <= k <= _MOST_NEIGHBOURS:
        raise FocuskitError(f"the number of neighbours must be a whole number from 1 to {_MOST_NEIGHBOURS}, got {k}")


def _check_positive(name: str, value: float) -> None:
    if not value > 0:
        raise FocuskitError(f"the {name} must be above 0, got {value}")
