import numpy as np
from scipy.spatial.distance import cdist

from focuskit_pointcloud.outliers import Dror, Dsor, Radius, Sor


def test_the_filters_follow_their_definitions():
    points, sensor = np.random.default_rng(0).normal(size=(800, 3)), np.array([1, -0.5, 0])
    distances, ranges = np.sort(cdist(points, points), axis=1)[:, 1:], np.linalg.norm(points - sensor, axis=1)
    means = distances[:, :5].mean(axis=1)
    bar, radii = means.mean() + 1.5 * means.std(ddof=1), np.maximum(np.radians(12) * ranges, 0.3)
    expected = {
        Sor(5, 1.5): means > bar,
        Radius(3, 0.4): (distances <= 0.4).sum(axis=1) < 3,
        Dror(3, 12, 0.3): (distances <= radii[:, None]).sum(axis=1) < 3,
        Dsor(5, 1.5, 0.4): means > bar * 0.4 * ranges,
    }
    for method, outliers in expected.items():
        assert 10 < outliers.sum() < 700
        np.testing.assert_array_equal(method(points, sensor) > 0, outliers)
