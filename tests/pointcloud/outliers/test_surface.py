import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from focuskit_pointcloud.corruptions.modelnet_c import add_global, add_local
from focuskit_pointcloud.outliers import Sor, Surface, surface
from focuskit_pointcloud.outliers.neighbours import Neighbours


@pytest.mark.parametrize("noise", [add_local, add_global])
def test_surface_beats_sor_on_a_shape_it_never_saw(noise, torus, f1):
    points = noise(torus(4000), 3, np.random.default_rng(1))
    added = np.arange(len(points)) >= 4000
    best_sor = max(f1(Sor(k, sigmas)(points) > 0, added) for k in (2, 8) for sigmas in (0, 1, 2, 3))
    assert f1(Surface()(points) > 0, added) > max(best_sor, 0.8)
    assert (Surface()(torus(4000)) > 0).mean() < 0.002


def test_a_wide_field_of_strays_goes_whole(torus, f1):
    found = Surface()(np.r_[torus(12000), np.random.default_rng(0).uniform(-20, 20, (3000, 3)), [[1e30, 0, 0]]]) > 0
    assert f1(found, np.arange(len(found)) >= 12000) > 0.995 and found[-1]


@settings(max_examples=8)
@given(st.integers(0, 99), st.floats(1e-2, 1e4))
def test_surface_ignores_rotation_units_and_map_offsets(torus, seed, scale):
    points = add_local(torus(1500), 2, np.random.default_rng(0))
    moved = Rotation.random(rng=seed).apply(points) * scale + [665187, 5648349, 240]
    assert ((Surface()(moved) > 0) != (Surface()(points) > 0)).mean() < 0.003


def test_the_screen_spares_most_points_and_changes_few_verdicts(torus, f1, monkeypatch):
    points = add_local(torus(30000), 1, np.random.default_rng(0))
    unscreened = Surface()(points)
    monkeypatch.setattr(surface, "SCREENED_FROM", 0)
    screened = Surface()(points)
    assert f1(screened > 0, unscreened > 0) > 0.985 and (np.abs(screened - unscreened) > 1e-3).mean() > 0.8
    cloud = Neighbours(points, tile=3000)
    np.testing.assert_allclose(Surface().score(cloud)[cloud.inverse], screened, atol=1e-4)


def test_near_misses_of_the_screen_are_limited_and_its_unsure_outliers_are_not():
    foliage = np.r_[np.linspace(-3, -0.01, 9900), np.linspace(0.01, 3, 90), np.full(10, 9)]
    doubtful = surface._doubtful(foliage)
    assert doubtful[9801:9990].all() and not doubtful[:9799].any() and not doubtful[9990:].any()
