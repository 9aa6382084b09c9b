"""The learned method for any cloud: is this point off the scanned surface?"""

from dataclasses import dataclass

import numpy as np

from focuskit_pointcloud.outliers import scorer
from focuskit_pointcloud.outliers.base import Method
from focuskit_pointcloud.outliers.descriptors import (
    GLANCE_LINKS,
    GLANCE_NEIGHBOURS,
    LINKS,
    NEIGHBOURS,
    describe,
    glance,
)
from focuskit_pointcloud.outliers.filters import Sor
from focuskit_pointcloud.outliers.neighbours import Neighbours

SCREENED_FROM = 2**17  # points
_SURE = 4.0  # a score of the screen that stands, with either sign
_SECOND_LOOKS = 0.005  # the least share of a cloud that the screen passes and the full network may check
_CROWDED = 0.04  # the share of a cloud beyond which the context of the doubtful points grows no further


@dataclass(frozen=True)
class Surface(Method):
    """The learned log-odds that a point lies off the scanned surface, less those of `confidence`.

    In a large cloud a much cheaper network scores every point first, and its score stands where it is sure.
    """

    keyword = "surface"
    confidence: float = 0.7

    def __post_init__(self) -> None:
        scorer.threshold(self.confidence)

    def score(self, cloud: Neighbours) -> np.ndarray:
        if len(cloud) <= NEIGHBOURS:  # too few to show a surface, so only gross outliers go
            return Sor(2, 3.0).checked_score(cloud)
        spacings, threshold = cloud.spacings(LINKS - 1), scorer.threshold(self.confidence)
        if len(cloud) < SCREENED_FROM:
            return _in_full(cloud, spacings, np.ones(len(cloud), bool)) - threshold
        scores = _screen(cloud, spacings) - threshold
        doubtful = _doubtful(scores)
        if doubtful.any():
            context = _with_context(cloud, doubtful)
            scores[doubtful] = _in_full(cloud, spacings, context)[doubtful[context]] - threshold
        return scores


def _screen(cloud: Neighbours, spacings: np.ndarray) -> np.ndarray:
    """The cheap network's log-odds for every point."""
    network = scorer.shipped("screen")

    def log_odds(rows: np.ndarray) -> np.ndarray:
        patch = cloud.patch(rows, GLANCE_NEIGHBOURS, GLANCE_LINKS, network.rounds)
        return network(glance(cloud.points, patch, spacings, len(cloud)), patch.links)[: len(rows)]

    return cloud.by_tile(log_odds)


def _doubtful(scores: np.ndarray) -> np.ndarray:
    """The mask of the points that the full network decides: the screen's unsure outliers, and its nearest misses.

    In foliage a tenth of all points are near misses, and hardly any is an outlier. So they are limited to as many as
    the screen has found outliers, or to `_SECOND_LOOKS`.
    """
    found = (scores > 0).mean()
    lowest = np.quantile(scores, max(1 - found - max(found, _SECOND_LOOKS), 0))
    return (scores >= max(lowest, -_SURE)) & (scores < _SURE)


def _with_context(cloud: Neighbours, chosen: np.ndarray) -> np.ndarray:
    """The mask of the chosen points and of those that their links reach in one step, or in two if they are few."""

    def linked(mask: np.ndarray) -> np.ndarray:
        reached = np.zeros_like(mask)
        reached[cloud.by_tile(lambda rows: cloud.query(rows, LINKS)[1], np.flatnonzero(mask))] = True
        return reached

    near = chosen | linked(chosen)
    return near if near.mean() > _CROWDED else near | linked(near)


def _in_full(cloud: Neighbours, spacings: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The full network's log-odds for the points of a mask, which hear only from each other."""
    network = scorer.shipped("surface")

    def log_odds(rows: np.ndarray) -> np.ndarray:
        patch = cloud.patch(rows, NEIGHBOURS, LINKS, network.rounds + 1, chosen)  # the features look one step too
        return network(describe(cloud.points, patch, spacings, len(cloud)), patch.links)[: len(rows)]

    return cloud.by_tile(log_odds, np.flatnonzero(chosen))
