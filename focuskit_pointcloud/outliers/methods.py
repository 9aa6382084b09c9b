"""Outlier methods. Each scores every one of `(N, 3)` points, and a score above zero is an outlier."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike

from focuskit.data.batch import pad
from focuskit.modality import Model
from focuskit.support.errors import FocuskitError
from focuskit.support.progress import track
from focuskit_pointcloud.io import convention
from focuskit_pointcloud.outliers import scorer
from focuskit_pointcloud.outliers.descriptors import LINKS, NEIGHBOURS, describe
from focuskit_pointcloud.outliers.neighbours import TILE, Neighbours

_MOST_NEIGHBOURS = 256


class Method(ABC):
    """Points at the same coordinates count as one and share a score."""

    def __call__(self, points: ArrayLike, tile: int = TILE) -> np.ndarray:
        """Scores `(N,)`. The number of points in a tile changes the memory used, not the result."""
        points = np.asarray(points)
        if points.ndim != 2 or points.shape[1] != 3 or not len(points):
            raise FocuskitError(f"expected points of shape (N, 3), got {points.shape}")
        if not np.isfinite(points).all():
            raise FocuskitError("the points hold NaN or infinite coordinates")
        cloud = Neighbours(points, tile)
        return (self.score(cloud) if len(cloud) > 1 else np.array([-1.0]))[cloud.inverse]

    @abstractmethod
    def score(self, cloud: Neighbours) -> np.ndarray:
        """A score for each of the cloud's distinct points."""


@dataclass(frozen=True)
class Surface(Method):
    """The learned log-odds that a point lies off the scanned surface, less those of `confidence`."""

    confidence: float = 0.7

    def __post_init__(self) -> None:
        if not 0 < self.confidence < 1:
            raise FocuskitError(f"the confidence must lie between 0 and 1, got {self.confidence}")

    @torch.no_grad()
    def score(self, cloud: Neighbours) -> np.ndarray:
        if len(cloud) <= NEIGHBOURS:  # too few to show a surface, so only gross outliers go
            return Sor(2, 3.0).score(cloud)
        spacings = cloud.spacings(LINKS - 1)

        def log_odds(rows: np.ndarray) -> np.ndarray:
            patch = cloud.patch(rows, NEIGHBOURS, LINKS, scorer.HOPS)
            features = torch.from_numpy(describe(cloud.points, patch, spacings, len(cloud)))
            return scorer.shipped()(features, torch.from_numpy(patch.links))[: len(rows)].numpy()

        return _per_tile(cloud, log_odds) - np.log(self.confidence / (1 - self.confidence))


@dataclass(frozen=True)
class Sor(Method):
    """Statistical outlier removal: `d - mean(d) - sigmas * std(d)`, with `d` the mean distance to k neighbours."""

    k: int = 8
    sigmas: float = 2.0

    def __post_init__(self) -> None:
        _check_neighbours(self.k)

    def score(self, cloud: Neighbours) -> np.ndarray:
        means = _per_tile(cloud, lambda rows: cloud.query(rows, self.k + 1)[0][:, 1:].mean(axis=1))
        return means - means.mean() * (1 + 1e-9) - self.sigmas * means.std(ddof=1)


@dataclass(frozen=True)
class Radius(Method):
    """Fewer than k neighbours within the radius, by default 2.5 times the median distance to the k-th."""

    k: int = 4
    radius: float | None = None

    def __post_init__(self) -> None:
        _check_neighbours(self.k)
        if self.radius is not None and self.radius <= 0:
            raise FocuskitError(f"the radius must be above 0, got {self.radius}")

    def score(self, cloud: Neighbours) -> np.ndarray:
        reach = _per_tile(cloud, lambda rows: cloud.query(rows, self.k + 1)[0][:, -1])
        return reach - (self.radius or 2.5 * np.median(reach))


@dataclass(frozen=True)
class FeatureSum(Method):
    """The paper's rule: a point's sum of |features| in a classifier, over the mean of that sum, less 1.

    A cloud larger than the model's input is dealt at random into clouds of about that size.
    """

    model: Model
    up: str = "y"
    seed: int = 0

    def score(self, cloud: Neighbours) -> np.ndarray:
        if self.model.modality.name != "pointcloud":
            raise FocuskitError(f"{self.model.name} is a model for {self.model.modality.name}, not for point clouds")
        expected = convention.DEFAULTS | self.model.card.convention
        refocuser, scores = self.model.refocuser("feature-sum", "none"), np.empty(len(cloud))
        order = np.random.default_rng(self.seed).permutation(len(cloud))
        hands = np.array_split(order, max(1, len(cloud) // expected["points"]))
        for at in track(range(0, len(hands), 16), "scoring"):
            upright = (convention.turn_up(cloud.points[rows], self.up, expected["up"]) for rows in hands[at : at + 16])
            sums = refocuser(*pad([torch.from_numpy(convention.normalise(part)[0]) for part in upright])).influence
            for rows, values in zip(hands[at : at + 16], sums.cpu().numpy(), strict=True):
                scores[rows] = values[: len(rows)] / max(values[: len(rows)].mean(), 1e-30) - 1
        return scores


def _per_tile(cloud: Neighbours, measure: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    values, tiles = np.empty(len(cloud)), cloud.tiles()
    for rows in track(tiles, "scoring") if len(tiles) > 1 else tiles:
        values[rows] = measure(rows)
    return values


def _check_neighbours(k: int) -> None:
    if not isinstance(k, int) or not 1 <= k <= _MOST_NEIGHBOURS:
        raise FocuskitError(f"the number of neighbours must be a whole number from 1 to {_MOST_NEIGHBOURS}, got {k}")
