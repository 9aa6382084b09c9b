import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from focuskit.data.batch import pad
from focuskit.kernels import use_backend
from focuskit_pointcloud.ops import knn, nearest, pack
from focuskit_pointcloud.ops.attention import attend
from focuskit_pointcloud.ops.edge_mlp import edge_mlp_max
from focuskit_pointcloud.ops.farthest import farthest_points
from focuskit_pointcloud.ops.variation import variation

quick = settings(max_examples=8, deadline=None, derandomize=True)
ragged = given(st.lists(st.integers(1, 300), min_size=1, max_size=3))


def packed(sizes):
    torch.manual_seed(0)
    return pack(*pad([torch.rand(size, 3) for size in sizes]))


def on_both_backends(function):
    with use_backend("plain"):
        plain = function()
    return function(), plain


def with_gradients(out, *inputs):
    return out, *torch.autograd.grad(out.sin().sum(), inputs)


@quick
@given(st.integers(1, 3), st.integers(1, 200), st.integers(1, 200))
def test_the_nearest_of_another_cloud_matches_its_twin(clouds, size, other_size):
    torch.manual_seed(0)
    points, others = torch.rand(clouds, size, 3), torch.rand(clouds, other_size, 3)
    distances = torch.cdist(points.double(), others.double())
    for index in on_both_backends(lambda: nearest(points, others)):
        assert distances.gather(2, index[..., None])[..., 0].allclose(distances.amin(dim=2), atol=1e-5)


def test_farthest_points_from_any_start_match_their_twin(fast):
    points, packing = pack(*pad([torch.rand(size, 3, device=fast.device) for size in (50, 7, 140)]))
    first = packing.offsets[:-1] + 3
    with use_backend("plain"):
        expected = farthest_points(points, packing, 12, first)
    with use_backend(fast.name):
        assert farthest_points(points, packing, 12, first).equal(expected)


@quick
@ragged
def test_farthest_points_match_and_do_not_repeat(sizes):
    points, packing = packed(sizes)
    fast, plain = on_both_backends(lambda: farthest_points(points, packing, 20))
    assert torch.equal(fast, plain)
    assert [len(row.unique()) for row in fast] == [min(size, 20) for size in sizes]


def test_farthest_points_on_a_line():
    points, packing = pack(torch.tensor([0.0, 1, 2, 6, 10])[None, :, None].expand(1, 5, 3))
    assert points[farthest_points(points, packing, 4, torch.tensor([1]))[0], 0].tolist() == [1, 10, 6, 0]


@quick
@ragged
def test_variation_matches_with_few_and_with_too_many_close_points(sizes):
    points, packing = packed(sizes)
    for spread in (1.0, 0.1):
        fast, plain = on_both_backends(lambda spread=spread: variation(spread * points, packing))
        assert torch.isclose(fast, plain, rtol=1e-3, atol=1e-7).float().mean() > 0.99


def test_variation_in_closed_form():
    points, packing = pack(torch.tensor([[[1.0, 0, 0], [1.1, 0, 0], [3, 0, 0]]]))
    weight = torch.tensor(-(0.1**2) / 4).exp()
    share = weight / (1 + weight)
    expected = torch.tensor([(1 - 1.1 * share) ** 2, (1.1 - share) ** 2, 9])
    torch.testing.assert_close(variation(points, packing), expected)


@quick
@ragged
def test_edge_mlp_matches_with_gradients(sizes):
    points, packing = packed(sizes)
    index = knn(points, packing, 7)
    ends, weight = torch.randn(len(points), 64, requires_grad=True), torch.randn(5, 32, requires_grad=True)
    both = on_both_backends(lambda: with_gradients(edge_mlp_max(ends, index, weight), ends, weight))
    torch.testing.assert_close(*both, atol=2e-3, rtol=1e-3)


@quick
@ragged
@example([700, 64])
def test_attention_matches_with_gradients(sizes):
    points, packing = packed(sizes)
    keys, values = (torch.randn(len(points), 32).div(2).requires_grad_() for _ in range(2))
    both = on_both_backends(lambda: with_gradients(attend(keys, values, packing), keys, values))
    torch.testing.assert_close(*both, atol=1e-3, rtol=1e-3)
