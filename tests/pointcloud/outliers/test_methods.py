import numpy as np
import pytest

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.outliers import METHODS, Surface
from focuskit_pointcloud.outliers.methods import build_method
from focuskit_pointcloud.outliers.neighbours import Neighbours

GRID = np.stack(np.meshgrid(np.arange(50.0), np.arange(50.0), 0), axis=-1).reshape(-1, 3)
DEGENERATE = np.ones((1, 3)), np.zeros((99, 3)), np.eye(3), GRID, np.arange(500)[:, None] * [1, 2, 3]


@pytest.mark.parametrize("name", METHODS)
def test_tiles_threads_order_and_duplicates_change_no_score(name, yard, monkeypatch):
    method, points = METHODS[name](), yard[0][:6000]
    rows, expected = np.random.default_rng(0).permutation(np.r_[:6000, :2500, [7] * 500]), method(points)
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    cloud = Neighbours(points[rows], tile=900)
    np.testing.assert_allclose(method.score(cloud)[cloud.inverse], expected[rows], atol=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", METHODS)
def test_degenerate_clouds_get_finite_scores(name):
    far, uneven = np.r_[GRID, [[3e38, 0, 0]]], 1.003 ** np.arange(2500)[:, None] * [1, 0, 0]
    for points in *DEGENERATE, far, uneven:
        assert np.isfinite(METHODS[name]()(points)).all()


@pytest.mark.parametrize(("name", "rim"), [("auto", 0), ("surface", 0), ("radius", 0), ("sor", 0.1)])
def test_degenerate_clouds_lose_no_more_than_their_rim(name, rim):
    assert max((METHODS[name]()(points) > 0).mean() for points in DEGENERATE) <= rim


@pytest.mark.parametrize("name", [*METHODS, "sor:3:1.5", "sweep:0.9", "dror:3:1:0.1"])
def test_a_method_keeps_its_name(name):
    assert build_method(name).name == name


def test_bad_points_are_named():
    with pytest.raises(FocuskitError, match="NaN"):
        Surface()(np.full((5, 3), np.nan))
    with pytest.raises(FocuskitError, match="three finite numbers"):
        Surface()(GRID, origin=[0, 0])
