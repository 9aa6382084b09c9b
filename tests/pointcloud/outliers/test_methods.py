import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from focuskit.modality import Model
from focuskit.modality.checkpoint import ModelCard
from focuskit.network import Network
from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.corruptions.modelnet_c import add_global, add_local
from focuskit_pointcloud.modality import PointClouds
from focuskit_pointcloud.models import Compact
from focuskit_pointcloud.outliers import FeatureSum, Radius, Sor, Surface, descriptors


def torus(count, seed=0):
    u, v = np.random.default_rng(seed).uniform(0, 2 * np.pi, (2, count))
    ring = 0.75 + 0.25 * np.cos(v)
    return np.c_[ring * np.cos(u), ring * np.sin(u), 0.25 * np.sin(v)]


def f1(scores, clean):
    return 2 * (scores[clean:] > 0).sum() / ((scores > 0).sum() + len(scores) - clean)


NOISY = add_local(torus(1500), 2, np.random.default_rng(0))


def test_sor_and_radius_follow_their_definitions():
    distances = np.sort(cdist(NOISY, NOISY), axis=1)[:, 1:]
    means = distances[:, :5].mean(axis=1)
    np.testing.assert_array_equal(Sor(5, 1.5)(NOISY) > 0, means > means.mean() + 1.5 * means.std(ddof=1))
    np.testing.assert_array_equal(Radius(3, 0.07)(NOISY) > 0, (distances <= 0.07).sum(axis=1) < 3)


@pytest.mark.parametrize("noise", [add_local, add_global])
def test_surface_beats_sor_on_a_shape_it_never_saw(noise):
    clean = torus(4000)
    points = noise(clean, 3, np.random.default_rng(1))
    best_sor = max(f1(Sor(k, sigmas)(points), 4000) for k in (2, 8) for sigmas in (0, 1, 2, 3))
    assert f1(Surface()(points), 4000) > max(best_sor, 0.8)
    assert (Surface()(clean) > 0).mean() < 0.002


def test_a_wide_field_of_strays_goes_whole():
    rng = np.random.default_rng(0)
    scores = Surface()(np.r_[torus(12000), rng.uniform(-20, 20, (3000, 3)), [[1e30, 0, 0]]])
    assert f1(scores, 12000) > 0.995 and scores[-1] > 0


@pytest.mark.parametrize("method", [Surface(), Sor(), Radius()], ids=repr)
def test_tiles_order_and_duplicates_change_no_score(method):
    rows = np.random.default_rng(0).permutation(np.r_[np.arange(len(NOISY)), [7] * 500])
    np.testing.assert_allclose(method(NOISY[rows], tile=200), method(NOISY)[rows], atol=1e-4)


@settings(max_examples=8)
@given(st.integers(0, 99), st.floats(1e-2, 1e4))
def test_surface_ignores_rotation_units_and_map_offsets(seed, scale):
    moved = Rotation.random(rng=seed).apply(NOISY) * scale + [665187, 5648349, 240]
    assert ((Surface()(moved) > 0) != (Surface()(NOISY) > 0)).mean() < 0.003


@pytest.mark.parametrize("method", [Surface(), Sor(), Radius()], ids=repr)
def test_degenerate_clouds_lose_no_more_than_their_rim(method):
    grid = np.stack(np.meshgrid(np.arange(40.0), np.arange(40.0), 0), axis=-1).reshape(-1, 3)
    for points in np.ones((1, 3)), np.ones((99, 3)), np.eye(3), grid, np.arange(500)[:, None] * [1, 2, 3]:
        scores = method(points)
        assert np.isfinite(scores).all() and (scores > 0).mean() <= (0.1 if isinstance(method, Sor) else 0)


def test_shape_features_match_an_eigendecomposition():
    offsets, out = np.random.default_rng(0).normal(size=(3, 32)).astype(np.float32) * np.float32(0.3), np.zeros(6, "f4")
    descriptors._shape(offsets, 12, out)
    covariance, centre = np.cov(offsets[:, :12], bias=True), offsets[:, :12].mean(axis=1)
    least, middle, _ = np.linalg.eigvalsh(covariance) / covariance.trace()
    mahalanobis = centre @ np.linalg.solve(covariance + 1e-3 * covariance.trace() * np.eye(3), centre)
    expected = [6 * least**0.5 - 1, 6 * middle**0.5 - 3, np.log(mahalanobis + 0.3)]
    np.testing.assert_allclose(out[[0, 2, 5]], expected, atol=1e-4)


def test_feature_sum_is_the_papers_rule_and_scores_every_point_of_a_large_cloud():
    card = ModelCard(modality="pointcloud", architecture="compact", classes=["a", "b"])
    model, points = Model("untrained", Network(Compact(2).eval()), card, PointClouds()), torus(300)
    points = (points - points.mean(axis=0)) / np.linalg.norm(points - points.mean(axis=0), axis=1).max()
    with torch.no_grad():
        sums = model.network.module.logits_and_features(torch.tensor(points).float()[None])[1][0].abs().sum(dim=1)
    np.testing.assert_allclose(FeatureSum(model)(points), sums / sums.mean() - 1, atol=1e-3)
    scores = FeatureSum(model)(torus(3300))
    assert abs(scores.mean()) < 1e-5 and len(np.unique(scores)) > 3200


def test_nan_is_named():
    with pytest.raises(FocuskitError, match="NaN"):
        Surface()(np.full((5, 3), np.nan))
