"""Corruptions in the style of ModelNet40-C (Sun et al., 2022), for one cloud in the unit ball.

No default is tuned on these, so they show how a method fares on damage it has not met. They work
on points, where that benchmark casts rays at meshes, so their figures are not comparable with it.
"""

import numpy as np
from numpy.random import Generator

from focuskit_pointcloud.corruptions.space import in_unit_ball, scaled_count


def shear(cloud: np.ndarray, level: int, random: Generator) -> np.ndarray:
    """Shear both horizontal axes by about 0.05 a level, and normalise again."""
    factors = random.uniform(0.05 * level - 0.05, 0.05 * level + 0.05, (3, 3)) * random.choice([-1, 1], (3, 3))
    factors[:, 1] = 0
    np.fill_diagonal(factors, 1)
    return in_unit_ball(cloud @ factors)


def impulse(cloud: np.ndarray, level: int, random: Generator) -> np.ndarray:
    """Move 3% of the points a level by 0.1 along every axis."""
    moved = random.permutation(len(cloud))[: scaled_count(32 * level, cloud)]
    cloud = cloud.copy()
    cloud[moved] += random.choice([-0.1, 0.1], (len(moved), 3))
    return cloud


def density(cloud: np.ndarray, level: int, random: Generator) -> np.ndarray:
    """In one patch of 100 points for each level, drop three points in four."""
    for _ in range(level):
        distances = np.square(cloud - cloud[random.integers(len(cloud))]).sum(axis=1)
        patch = random.permutation(distances.argsort()[: scaled_count(100, cloud)])
        cloud = np.delete(cloud, patch[: 3 * len(patch) // 4], axis=0)
    return cloud


def occlusion(cloud: np.ndarray, level: int, random: Generator) -> np.ndarray:
    """Keep what one raised viewpoint sees: points near the front, within 0.8 down to 0.05."""
    across, up, depth = _view(cloud, random)
    cells = np.unique(np.floor(across / 0.08) * 1000 + np.floor(up / 0.08), return_inverse=True)[1]
    front = np.full(cells.max() + 1, np.inf)
    np.minimum.at(front, cells, depth)
    return cloud[depth <= front[cells] + 1.6 / 2**level]


def lidar(cloud: np.ndarray, level: int, random: Generator) -> np.ndarray:
    """A scanner's view: visible points, snapped to 48 down to 16 scan lines, with range noise."""
    cloud = occlusion(cloud, 3, random)
    spacing = 2 / (56 - 8 * level)
    lines = np.round(cloud[:, 1] / spacing) * spacing
    return np.stack([cloud[:, 0], lines, cloud[:, 2]], axis=1) + 0.003 * random.standard_normal(cloud.shape)


def _view(cloud: np.ndarray, random: Generator) -> np.ndarray:
    azimuth, elevation = random.uniform(0, 2 * np.pi), random.uniform(np.pi / 6, np.pi / 3)
    eye = np.array([np.cos(elevation) * np.cos(azimuth), np.sin(elevation), np.cos(elevation) * np.sin(azimuth)])
    across = np.array([-np.sin(azimuth), 0, np.cos(azimuth)])
    return np.stack([across, np.cross(across, eye), -eye]) @ cloud.T
