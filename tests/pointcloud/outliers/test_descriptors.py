from itertools import combinations

import numpy as np

from focuskit_pointcloud.outliers.descriptors import LINKS, NEIGHBOURS, describe
from focuskit_pointcloud.outliers.neighbours import Neighbours
from focuskit_pointcloud.outliers.spread import spreads


def neighbourhoods():
    cloud = Neighbours(np.random.default_rng(0).normal(size=(60, 3)) * [1, 1, 0.05])
    patch = cloud.patch(np.arange(60), NEIGHBOURS, LINKS, 0)
    units = patch.distances[:, LINKS - 1]
    return cloud, patch, units, (cloud.points[patch.nearest] - cloud.points[:, None]) / units[:, None, None]


def test_spreads_match_an_eigendecomposition():
    cloud, patch, units, offsets = neighbourhoods()
    _, spread = spreads(cloud.points, patch.nearest, units, (6, 12))
    for row, own in enumerate(offsets[:, :12]):
        covariance, centre = np.cov(own.T, bias=True), own.mean(axis=0)
        least, middle, _ = np.linalg.eigvalsh(covariance) / covariance.trace()
        mahalanobis = centre @ np.linalg.solve(covariance + 1e-3 * covariance.trace() * np.eye(3), centre)
        expected = [least, middle, covariance.trace(), np.linalg.norm(centre), mahalanobis]
        np.testing.assert_allclose([values[row] for values in vars(spread).values()], expected, atol=1e-5)


def test_the_best_planes_match_a_plain_count():
    cloud, patch, units, offsets = neighbourhoods()
    normals = np.stack([np.cross(offsets[:, j], offsets[:, m]) for j, m in combinations(range(1, 11), 2)], axis=1)
    heights = normals / np.linalg.norm(normals, axis=2, keepdims=True) @ offsets.transpose(0, 2, 1)
    held = [(1 / (1 + (heights / tolerance) ** 2)).sum(axis=2).max(axis=1) for tolerance in (0.002, 0.02, 0.1)]
    expected = 2 * np.log(np.transpose(held).clip(min=3) / 3) - 2
    np.testing.assert_allclose(describe(cloud.points, patch, units, 60)[:, 25:28], expected, atol=1e-3)
