import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from focuskit_pointcloud.augment.pointwolf import pointwolf
from focuskit_pointcloud.augment.rsmix import rsmix

quick = settings(max_examples=15, deadline=None, derandomize=True)


def seeded(seed=0):
    return torch.Generator().manual_seed(seed)


def clouds(count, size):
    points = torch.randn(count, size, 3, generator=seeded(99))
    points = points - points.mean(dim=1, keepdim=True)
    return points / points.norm(dim=2, keepdim=True).amax(dim=1, keepdim=True).clamp(min=1e-9)


def test_pointwolf_with_no_range_changes_nothing():
    points = clouds(4, 50)
    torch.testing.assert_close(pointwolf(points, seeded(), degrees=0, stretch=1, shift=0), points)


def test_pointwolf_turns_rigidly_about_one_anchor():
    points = clouds(8, 20)
    turned = pointwolf(points, seeded(), anchors=1, degrees=90, stretch=1)
    torch.testing.assert_close(torch.cdist(turned, turned), torch.cdist(points, points))
    assert not torch.allclose(turned, points, atol=0.1)


@quick
@given(st.integers(0, 1000), st.integers(2, 60))
def test_pointwolf_is_seeded_and_normalised(seed, size):
    warped = pointwolf(clouds(3, size), seeded(seed))
    assert torch.equal(warped, pointwolf(clouds(3, size), seeded(seed)))
    torch.testing.assert_close(warped.norm(dim=2).amax(dim=1), torch.ones(3))
    assert warped.mean(dim=1).abs().max() < 1e-5


@quick
@given(st.integers(0, 1000), st.integers(2, 40))
def test_rsmix_inserts_an_undistorted_piece_of_the_partner(seed, size):
    points = clouds(4, size)
    mixed, partner, share = rsmix(points, seeded(seed))
    assert sorted(partner.tolist()) == [0, 1, 2, 3]
    for before, after, other, fraction in zip(points, mixed, points[partner], share, strict=True):
        new = after[(before != after).any(dim=1)]
        assert round(float(fraction) * size) - 1 <= len(new) <= size // 2 or torch.equal(before, other)
        if len(new):
            moved_back = new[None] - new[0] + other[:, None]
            assert (moved_back[:, :, None] - other).norm(dim=3).amin(dim=2).amax(dim=1).min() < 1e-5
