import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from focuskit.kernels import use_backend
from focuskit.verdict.detector import Evidence
from focuskit_pointcloud.methods.level import LevelPatch
from focuskit_pointcloud.methods.outline import Asymmetry, Proportions


def boxes(count, sides=(1.0, 0.6, 0.3)):
    return torch.nn.functional.normalize(torch.randn(count, 400, 3), torch.inf, 2) * torch.tensor(sides)


def with_a_spike(clouds):
    clouds = clouds.clone()
    clouds[:, :40] = clouds.amax(dim=1, keepdim=True) * torch.linspace(1, 1.6, 40)[:, None]
    return clouds


def evidence(clouds, label, mask=None):
    mask = torch.ones(clouds.shape[:2], dtype=torch.bool) if mask is None else mask
    logits = 6 * torch.eye(2)[label].expand(len(clouds), -1)
    return Evidence(clouds, mask, logits, mask.float(), torch.zeros(len(clouds)), {})


def fitted(detector, *by_class):
    return detector.fit(torch.cat([detector.rows(evidence(each, at)) for at, each in enumerate(by_class)]), 400)


def test_a_lopsided_cloud_is_odd_only_for_a_symmetric_class():
    detector, spiked = fitted(Asymmetry(), boxes(100), with_a_spike(boxes(100))), with_a_spike(boxes(5))
    usual = detector.score(evidence(boxes(30), 0)).samples.max()
    odd, expected = (detector.score(evidence(spiked, label)).samples.mean() for label in (0, 1))
    assert odd > usual > expected


def test_proportions_are_judged_together_with_the_answer():
    tall = (0.3, 1.0, 0.3)
    detector = fitted(Proportions(), boxes(30), boxes(30, tall))
    fitting, unfitting = (detector.score(evidence(boxes(5, tall), label)).samples for label in (1, 0))
    assert unfitting.min() > fitting.max() + 3


@pytest.mark.parametrize("kind", [Asymmetry, Proportions])
@given(padding=st.integers(0, 9), scale=st.floats(0.01, 1000), shift=st.floats(-5, 5))
def test_order_padding_unit_and_place_change_nothing(kind, padding, scale, shift):
    cloud = with_a_spike(boxes(1))
    padded = torch.cat([torch.full((1, padding, 3), 99.0), scale * (cloud.flip(1) + shift)], dim=1)
    rows = kind().rows(evidence(padded, 0, torch.arange(400 + padding)[None] >= padding))
    torch.testing.assert_close(rows, kind().rows(evidence(cloud, 0)), atol=1e-3, rtol=0)


@pytest.mark.parametrize("kind", [Asymmetry, Proportions])
def test_a_cloud_of_one_place_has_a_finite_score(kind):
    assert fitted(kind(), boxes(4), boxes(4)).score(evidence(torch.ones(1, 40, 3), 0)).samples.isfinite().all()


@pytest.mark.parametrize("detector", [Asymmetry(), LevelPatch()])
@given(st.integers(3, 90))
def test_the_kernels_agree_with_their_twins(detector, size):
    seen = evidence(torch.randn(3, 90, 3), 0, torch.arange(90) < torch.tensor([[90], [size], [50]]))
    with use_backend("plain"):
        expected = detector.score(seen).samples
    torch.testing.assert_close(detector.score(seen).samples, expected, rtol=1e-3, atol=1e-4)
