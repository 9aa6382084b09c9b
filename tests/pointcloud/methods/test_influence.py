import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from focuskit import focus
from focuskit.kernels import use_backend
from focuskit_pointcloud.methods.influence import VotesByArea, VotesOffSurface


def scores(cloud, provider=VotesOffSurface):
    return provider().scores(cloud.new_zeros(1, len(cloud)), cloud[None])[0]


def test_a_plane_has_no_focus_however_unevenly_it_is_sampled():
    plane = torch.rand(600, 3).square() * torch.tensor([1, 1, 0])
    assert focus(scores(plane)) < 1e-4 and focus(scores(plane, VotesByArea)) > 0.03


def test_points_off_the_surface_count_most_in_any_unit():
    cloud = torch.rand(600, 3) * torch.tensor([1, 1, 0])
    cloud[:5, 2] = 0.15
    assert set(scores(cloud).topk(5).indices.tolist()) == set(range(5))
    assert scores(4 * cloud).allclose(scores(cloud), rtol=1e-3)


@pytest.mark.parametrize("provider", [VotesByArea, VotesOffSurface])
@given(size=st.integers(1, 60), places=st.integers(1, 4))
def test_tiny_clouds_and_repeated_points_have_finite_scores_and_gradients(provider, size, places):
    cloud = torch.randint(places, (size, 3), generator=torch.Generator().manual_seed(size)).float().requires_grad_()
    found = scores(cloud, provider)
    assert (found >= 0).all() and found.isfinite().all()
    assert torch.autograd.grad(found.sum(), cloud)[0].isfinite().all()


def test_the_fast_kernels_give_the_plain_scores(fast):
    cloud = torch.rand(60, 3, device=fast.device)
    with use_backend("plain"):
        expected = scores(cloud)
    with use_backend(fast.name):
        assert scores(cloud).allclose(expected, rtol=1e-3)
