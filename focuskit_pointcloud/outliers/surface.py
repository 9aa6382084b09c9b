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
_DOUBT = (-4.0, 4.0)  # the screen's scores between which the full network decides
_CONTEXT = 2  # steps around the doubtful points that the full network sees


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
        doubtful = (scores > _DOUBT[0]) & (scores < _DOUBT[1])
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


def _with_context(cloud: Neighbours, chosen: np.ndarray) -> np.ndarray:
    """The mask of the chosen points and of those that their links reach."""
    reached, asked = chosen.copy(), np.zeros_like(chosen)
    for _ in range(_CONTEXT):
        rim = np.flatnonzero(reached & ~asked)
        asked[rim] = True
        reached[cloud.by_tile(lambda rows: cloud.query(rows, LINKS)[1], rim)] = True
    return reached


def _in_full(cloud: Neighbours, spacings: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The full network's log-odds for the points of a mask, which hear only from each other."""
    network = scorer.shipped("surface")

    def log_odds(rows: np.ndarray) -> np.ndarray:
        patch = cloud.patch(rows, NEIGHBOURS, LINKS, network.rounds + 1, chosen)  # the features look one step too
        return network(describe(cloud.points, patch, spacings, len(cloud)), patch.links)[: len(rows)]

    return cloud.by_tile(log_odds, np.flatnonzero(chosen))
