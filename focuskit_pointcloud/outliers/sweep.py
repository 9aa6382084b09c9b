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
    """`Sweep` for one sweep of a spinning lidar, and `Surface` for any other cloud."""

    keyword = "auto"

    def choose(self, cloud: Neighbours) -> Method:
        """The method that suits the cloud."""
        return Surface() if cloud.sensor is None else Sweep()

    def score(self, cloud: Neighbours) -> np.ndarray:
        return self.choose(cloud).score(cloud)
