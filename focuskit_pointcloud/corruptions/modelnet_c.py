"""The seven corruptions of ModelNet-C (Ren et al., 2022), for one `(N, 3)` cloud in the unit ball.

Levels run from 1 to 5. The recipe's counts are for 1,024 points and scale with the cloud. Added
points come last.
"""

import numpy as np
from numpy.random import Generator

from focuskit_pointcloud.corruptions.space import in_unit_ball, rotation, scaled_count


def scale(cloud: np.ndarray, level: int, random: Generator) -> np.ndarray:
    """Stretch each axis by U(1/S, S), S from 1.6 to 2, and normalise again."""
    most = 1.5 + 0.1 * level
    return in_unit_ball(cloud * random.uniform(1 / most, most, 3))


def jitter(cloud: np.ndarray, level: int, random: Generator) -> np.ndarray:
    """Gaussian noise of 0.01 a level."""
    return cloud + 0.01 * level * random.standard_normal(cloud.shape, np.float32)


def rotate(cloud: np.ndarray, level: int, random: Generator) -> np.ndarray:
    """Turn about each axis by up to 6 degrees a level."""
    return cloud @ rotation(random.uniform(-1, 1, 3) * level * np.pi / 30)


def dropout_global(cloud: np.ndarray, level: int, random: Generator) -> np.ndarray:
    """Drop 25% to 75% of the points at random."""
    return cloud[random.permutation(len(cloud))[: max(1, len(cloud) * (7 - level) // 8)]]


def dropout_local(cloud: np.ndarray, level: int, random: Generator) -> np.ndarray:
    """Drop 100 points a level, in one to seven patches."""
    for size in _clusters(min(scaled_count(100 * level, cloud), len(cloud) - 1), random):
        offsets = cloud - cloud[random.integers(len(cloud))]
        cloud = cloud[np.sort(np.einsum("ij,ij->i", offsets, offsets).argpartition(size)[size:])]
    return cloud


def add_global(cloud: np.ndarray, level: int, random: Generator) -> np.ndarray:
    """Add 10 points a level, uniform in the unit ball."""
    directions = random.standard_normal((scaled_count(10 * level, cloud), 3))
    radii = random.random((len(directions), 1)) ** (1 / 3)
    return np.concatenate([cloud, radii * directions / np.linalg.norm(directions, axis=1, keepdims=True)])


def add_local(cloud: np.ndarray, level: int, random: Generator) -> np.ndarray:
    """Add 100 points a level, in one to seven Gaussian blobs around points of the cloud."""
    sizes = _clusters(scaled_count(100 * level, cloud), random)
    centres = cloud[random.choice(len(cloud), len(sizes), replace=len(sizes) > len(cloud))].repeat(sizes, axis=0)
    spread = random.uniform(0.075, 0.125, (len(sizes), 1)).repeat(sizes, axis=0)
    added = centres + spread * random.standard_normal(centres.shape)
    return np.concatenate([cloud, added / np.square(added).sum(axis=1, keepdims=True).clip(min=1)])


def _clusters(total: int, random: Generator) -> np.ndarray:
    count = random.integers(1, 8)
    return random.multinomial(total, np.full(count, 1 / count))
