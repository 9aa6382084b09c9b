import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

from focuskit.kernels import use_backend
from focuskit.verdict.pooling import pooled, top_mean
from focuskit.verdict.region import fit_region, log_distance
from focuskit.verdict.reservoir import Reservoir
from focuskit.verdict.scales import fit_class_offsets, fit_norms, normal_scores, tail_share


def test_one_cluster_gives_the_mahalanobis_distance():
    rows, others = torch.randn(4000, 6) @ (torch.eye(6) + 0.3) * torch.arange(1, 7) + 50, torch.randn(20, 6) + 52
    offsets = others - rows.mean(dim=0)
    expected = (offsets @ rows.T.cov().inverse() * offsets).mean(dim=1)
    torch.testing.assert_close(log_distance(fit_region(rows, 6, 1), others).exp(), expected, rtol=0.03, atol=0.01)


def test_a_few_axes_still_see_a_step_off_them():
    rows = torch.randn(2000, 2) @ torch.randn(2, 30) + 0.05 * torch.randn(2000, 30)
    region = fit_region(rows, 2, 1)
    assert (log_distance(region, rows[:50] + 0.3 * torch.randn(50, 30)) > log_distance(region, rows).max()).all()


@given(st.integers(1, 70), st.integers(1, 40), st.integers(1, 40), st.integers(1, 9))
def test_the_distance_kernel_agrees_with_its_twin(count, channels, rank, clusters):
    region, vectors = fit_region(torch.randn(200, channels), rank, clusters), 2 * torch.randn(2, count, channels)
    with use_backend("plain"):
        expected = log_distance(region, vectors).exp()
    torch.testing.assert_close(log_distance(region, vectors).exp(), expected, rtol=1e-3, atol=1e-4)


def test_the_distance_kernel_covers_many_vectors_and_keeps_an_overflow_to_its_own():
    region, vectors = fit_region(torch.randn(200, 8), 4, 3), torch.randn(9000, 8)
    vectors[4100, 2] = torch.inf
    found = log_distance(region, vectors)
    assert (~found.isfinite()).nonzero().tolist() == [[4100]]
    with use_backend("plain"):
        torch.testing.assert_close(found[4101:], log_distance(region, vectors[4101:]), rtol=1e-3, atol=1e-3)


def test_a_region_of_another_shape_is_refused():
    region = fit_region(torch.randn(200, 8), 4, 3)
    for wrong, channels in ((region, 9), (region._replace(prototypes=torch.zeros(3, 5)), 8)):
        with pytest.raises(RuntimeError):
            log_distance(wrong, torch.randn(5, channels))


def test_the_gap_between_clusters_is_far():
    rows = torch.randn(1000, 3) + 12 * torch.randint(2, (1000, 1))
    region = fit_region(rows, 3, 8)
    assert log_distance(region, torch.full((3,), 6.0)) > log_distance(region, rows).max()


@given(st.integers(1, 30), st.integers(0, 10))
def test_pooling_ignores_padding(size, padding):
    scores = torch.randn(1, size, 3)
    padded = torch.cat([scores, torch.full((1, padding, 3), torch.nan)], dim=1)
    mask = ~padded[..., 0].isnan()
    torch.testing.assert_close(pooled(padded, mask), torch.cat([scores.amax(dim=1), scores.mean(dim=1)], dim=1))
    expected = scores[..., 0].topk(int(np.ceil(size**0.5))).values.mean(dim=1)
    torch.testing.assert_close(top_mean(padded[..., 0], mask), expected)


@given(st.integers(1, 30), st.sampled_from([3, 600]))
def test_the_pooling_kernel_matches_its_twin(size, channels):
    features, mask = torch.randn(3, size, channels) - 5, torch.arange(size) <= torch.randint(size, (3, 1))
    with use_backend("plain"):
        expected = pooled(features, mask)
    torch.testing.assert_close(pooled(features, mask), expected)


def test_skewed_scores_become_normal_at_every_size():
    def draw(sizes):
        return (np.log(sizes) * (1 + 0.3 * random.exponential(size=len(sizes))))[:, None]

    random = np.random.default_rng(0)
    sizes = random.integers(10, 200, 4000)
    norms = fit_norms(draw(sizes), sizes, len(sizes))
    for size in (20, 60, 180):
        sizes = np.full(4000, size)
        normal = normal_scores(norms, torch.tensor(draw(sizes)).float(), torch.tensor(sizes))
        np.testing.assert_allclose([(normal < z).float().mean() for z in (0, 1.5)], ndtr([0, 1.5]), atol=0.06)


def test_a_class_gets_its_own_offset_as_far_as_its_samples_show():
    labels = torch.tensor([0] * 300 + [1] * 300 + [2])
    offsets = fit_class_offsets(torch.tensor([-1.0, 1.0, 2.0])[labels, None], torch.eye(3)[labels])
    torch.testing.assert_close(offsets[:, 0], torch.tensor([-0.86, 0.86, 0.04]), atol=0.05, rtol=0)


def test_the_tail_share_is_a_rank_and_falls_on_beyond_the_data():
    clean = torch.arange(9.0)
    torch.testing.assert_close(tail_share(clean, clean), torch.arange(9.0, 0, -1) / 10)
    beyond = tail_share(clean, torch.tensor([9.0, 20, 1e4]))
    assert 0.1 > beyond[0] > beyond[1] > beyond[2] >= 0


def test_a_reservoir_is_bounded_uniform_and_skips_padding():
    reservoir, mask = Reservoir(), (torch.arange(600) < 500).expand(10, -1)
    for numbers in torch.arange(200).split(10):
        reservoir.add(numbers.float()[:, None, None].expand(-1, 600, 2).where(mask[..., None], -1), mask, numbers)
        assert sum(len(part[1]) for part in reservoir._parts) < 25000
    rows, numbers = reservoir.contents()
    assert len(rows) == 16384 and rows[:, 0].equal(numbers.float()) and abs(rows.mean() - 99.5) < 2
