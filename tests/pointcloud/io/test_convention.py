import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from focuskit_pointcloud.io.convention import normalise, turn_up


def chair(seed):
    rng = np.random.default_rng(seed)
    pole = np.c_[np.zeros((60, 2)), np.linspace(0, 4, 60)]
    return np.r_[rng.uniform(-1, 1, (900, 3)) * [1, 1, 0.1], pole]


@given(st.integers(0, 99), st.integers(1, 80), st.floats(20, 1e9), st.booleans())
def test_far_points_change_neither_centre_nor_scale(seed, count, distance, clustered):
    rng = np.random.default_rng(seed)
    directions = rng.normal(size=(count, 3)) + 1000 * clustered
    far = distance * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    clean = chair(seed) - chair(seed).mean(axis=0)
    points, drawn_in = normalise(np.r_[clean, far] + 5e6)
    np.testing.assert_allclose(points[:960], clean / np.linalg.norm(clean, axis=1).max(), atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(points[960:], axis=1), 1, atol=1e-5)
    assert drawn_in.tolist() == [False] * 960 + [True] * count


@pytest.mark.parametrize("target", ["y", "z"])
@pytest.mark.parametrize("up", ["x", "y", "z", "-x", "-y", "-z"])
def test_upright_is_a_rotation(up, target):
    turned = turn_up(np.eye(3), up, target)
    assert turned["xyz".index(up[-1]), "xyz".index(target)] == (-1 if "-" in up else 1)
    assert np.linalg.det(turned) == pytest.approx(1)
