import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from focuskit_pointcloud.outliers import tree


@given(st.integers(0, 99), st.integers(1, 700), st.integers(1, 40), st.sampled_from([0, 1, 9]))
def test_the_search_agrees_with_scipy(seed, count, k, decimals):
    rng = np.random.default_rng(seed)
    points = (rng.standard_cauchy((count, 3)) * [1, 3, 0.1]).round(decimals) + np.array([665187, 5648349, 240])
    grown, inverse = tree.grow(points)
    np.testing.assert_array_equal(grown.points[inverse], points)
    assert len(grown.points) == len(np.unique(points, axis=0))
    rows = rng.integers(len(grown.points), size=50) if seed % 2 else np.arange(len(grown.points))
    distances, nearest = tree.search(grown, rows, k)
    expected = KDTree(grown.points).query(grown.points[rows], np.arange(1, k + 1).clip(max=len(grown.points)))[0]
    np.testing.assert_allclose(distances, expected, rtol=1e-7)
    np.testing.assert_allclose(np.linalg.norm(grown.points[nearest] - grown.points[rows, None], axis=2), distances)
    np.testing.assert_array_equal(nearest[:, 0], rows)


def test_the_order_ignores_row_order_and_duplicates():
    rng = np.random.default_rng(0)
    points = rng.integers(12, size=(900, 3))
    shuffled = rng.permutation(np.r_[points, points[:300], points[[5] * 100]])
    np.testing.assert_array_equal(tree.grow(shuffled)[0].points, tree.grow(points)[0].points)


@pytest.mark.parametrize("values", [2.0 ** np.arange(-1070, 1020), 1 + np.arange(99) * 2.0**-52], ids=["vast", "tight"])
def test_the_ends_of_float64_are_searched_within_bounds(values):
    points = np.concatenate([values[:, None] * axis for axis in np.eye(3)])
    grown, inverse = tree.grow(points)
    nearest = tree.search(grown, np.arange(len(points)), 4)[1]
    np.testing.assert_array_equal(grown.points[inverse], points)
    assert nearest.min() >= 0 and nearest.max() < len(points)
