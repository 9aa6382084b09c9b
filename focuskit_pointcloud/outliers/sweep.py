"""The learned method for one sweep of a lidar, and the default that chooses it."""

from dataclasses import dataclass

import numpy as np

from focuskit_pointcloud.outliers import scorer
from focuskit_pointcloud.outliers.base import Method
from focuskit_pointcloud.outliers.descriptors import LINKS
from focuskit_pointcloud.outliers.neighbours import Neighbours
from focuskit_pointcloud.outliers.rays import Rays
from focuskit_pointcloud.outliers.surface import Surface


@dataclass(frozen=True)
class Sweep(Method):
    """The learned log-odds that a return came from the air and not from the scene, less those of `confidence`."""

    keyword = "sweep"
    uses_viewpoint = True
    confidence: float = 0.5

    def __post_init__(self) -> None:
        scorer.threshold(self.confidence)

    def score(self, cloud: Neighbours) -> np.ndarray:
        rays, network = Rays(cloud, cloud.viewpoint), scorer.shipped("sweep")

        def log_odds(rows: np.ndarray) -> np.ndarray:
            patch = cloud.patch(rows, LINKS, LINKS, network.rounds)
            return network(rays.describe(patch), patch.links)[: len(rows)]

        return cloud.by_tile(log_odds) - scorer.threshold(self.confidence)


@dataclass(frozen=True)
class Auto(Method):
    """`Sweep` for one sweep of a spinning lidar, and `Surface` for any other cloud.

    A sweep whose outliers lie behind the scene as much as before it has no snow, and gets `Surface` too.
    """

    keyword = "auto"

    def score(self, cloud: Neighbours) -> np.ndarray:
        return self.choose(cloud)[1]

    def choose(self, cloud: Neighbours) -> tuple[Method, np.ndarray]:
        """The method that suits the cloud, and its score for each distinct point."""
        if cloud.sensor is not None:
            scores = Sweep().checked_score(cloud)
            if not _lie_behind(cloud, scores > 0):
                return Sweep(), scores
        return Surface(), Surface().checked_score(cloud)


def _lie_behind(cloud: Neighbours, outliers: np.ndarray) -> bool:
    """Whether there are many outliers, and a third of them are farther than what the nearest other ray met."""
    if not 0.004 < outliers.mean() < 1:
        return False
    offsets = cloud.points - cloud.viewpoint
    ranges = np.linalg.norm(offsets, axis=1).clip(min=1e-300)
    rays, scene = (offsets / ranges[:, None]).astype(np.float32), ~outliers
    scene_rays, scene_ranges = rays[scene].T.copy(), ranges[scene]
    tried = np.flatnonzero(outliers)[:: 1 + outliers.sum() // 200]
    return bool(np.mean([ranges[row] > scene_ranges[(rays[row] @ scene_rays).argmax()] for row in tried]) > 1 / 3)
