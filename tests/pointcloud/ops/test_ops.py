import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from focuskit.data.batch import pad
from focuskit.kernels import use_backend
from focuskit_pointcloud.ops import edge_max, knn, linear, neighbour_sum, pack, pool
from focuskit_pointcloud.ops.moments import moments
from focuskit_pointcloud.ops.octant_max import linear_octant_max, octant_max


def packed(sizes, device="cpu"):
    return pack(*pad([torch.randn(size, 3, device=device) for size in sizes]))


def assert_same_neighbours(x, packing, k, backend):
    """Compares distances, since equally near neighbours may be named in either order."""
    with use_backend(backend):
        index = knn(x, packing, k)
    with use_backend("plain"):
        expected = knn(x.double(), packing, k)
    torch.testing.assert_close(
        *((x[each] - x[:, None]).square().sum(2) for each in (index, expected)), atol=1e-4, rtol=1e-4
    )
    assert (packing.owner[index] == packing.owner[:, None]).all()


def assert_same_gradients(function, x, backend):
    results = []
    for name in (backend, "plain"):
        with use_backend(name):
            out = function(leaf := x.clone().requires_grad_())
            results.append((out, *torch.autograd.grad(out.sin().sum(), leaf)))
            with torch.no_grad():
                torch.testing.assert_close(function(x), out)
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("channels", [3, 40])
def test_knn_matches_its_twin(fast, channels):
    sizes = [1024, 1, 333, 4] if fast.device == "cuda" else [19, 1, 4]
    points, packing = packed(sizes, fast.device)
    assert_same_neighbours(torch.randn(len(points), channels, device=fast.device), packing, 5, fast.name)


@given(
    st.lists(st.integers(1, 300), min_size=1, max_size=3),
    st.integers(1, 80),
    st.sampled_from([3, 8, 64]),
    st.booleans(),
)
def test_knn_on_any_sizes_and_with_ties(sizes, k, channels, coarse):
    points, packing = packed(sizes)
    x = torch.randn(len(points), channels)
    assert_same_neighbours(x.round() if coarse else x, packing, k, "numba")


@pytest.mark.parametrize("channels", [3, 40])
@pytest.mark.parametrize("value", [1e30, torch.inf, torch.nan])
def test_knn_stays_inside_each_cloud_when_distances_overflow(channels, value):
    packing = packed([150, 30])[1]
    index = knn(value * torch.randn(180, channels), packing, 20)
    assert (packing.owner[index] == packing.owner[:, None]).all()


@pytest.mark.parametrize(("size", "channels"), [(6100, 3), (1700, 32)])
def test_knn_on_clouds_large_enough_for_the_tree_and_for_tiles(size, channels):
    assert_same_neighbours(torch.randn(size + 9, channels), packed([9, size])[1], 12, "numba")


@pytest.mark.parametrize("operator", [edge_max, neighbour_sum])
@pytest.mark.parametrize("k", [1, 6])
def test_neighbour_operators_match_their_twins(fast, operator, k):
    points, packing = packed([700, 3, 90] if fast.device == "cuda" else [37, 3], fast.device)
    index = knn(points, packing, k)
    x = torch.randn(len(points), 74, device=fast.device)
    assert_same_gradients(lambda x: operator(x, index, packing), x, fast.name)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=4), st.sampled_from([0.0, 0.2, 1.0]))
def test_pool_matches_its_twin(sizes, slope):
    points, packing = packed(sizes)
    assert_same_gradients(lambda x: torch.cat(pool(x, packing, slope)), torch.randn(len(points), 19), "numba")


def test_octant_max_matches_its_twin(fast):
    points, packing = packed([50, 3], fast.device)
    octants = torch.randint(8, (len(points),), dtype=torch.uint8, device=fast.device)
    x = torch.randn(len(points), 20, device=fast.device)
    assert_same_gradients(lambda x: octant_max(x, octants, packing), x, fast.name)


@pytest.mark.parametrize("rows", [1, 128, 200])
def test_linear_matches_its_twin(rows):
    weight, bias = torch.randn(24, 40) / 6, torch.randn(24)
    assert_same_gradients(lambda x: linear(x, weight, bias), torch.randn(rows, 40), "numba")


def gradients(function, *inputs):
    leaves = [each.clone().requires_grad_() for each in inputs]
    out = function(*leaves)
    return out, *torch.autograd.grad(out.sin().mean(), leaves)


def assert_same_in_all_inputs(function, *inputs):
    with use_backend("plain"):
        expected = gradients(function, *inputs)
    torch.testing.assert_close(gradients(function, *inputs), expected, atol=1e-5, rtol=1e-3)


def test_linear_on_many_rows_needs_no_padding():
    inputs = torch.randn(8300, 32), torch.randn(5, 32) / 6, torch.randn(5)
    assert_same_in_all_inputs(lambda *given: linear(*given).relu_(), *inputs)


def test_linear_octant_max_matches_its_twin_across_tiles_and_groups():
    points, packing = packed([300] * 8 + [3, 50])
    octants = torch.randint(8, (len(points),), dtype=torch.uint8)
    inputs = torch.randn(len(points), 33), torch.randn(7, 33) / 6, torch.randn(7) - 1
    assert_same_in_all_inputs(lambda *given: linear_octant_max(*given, octants, packing), *inputs)


def test_moments_match_torch():
    x = torch.randn(50, 33) + 1
    weights = torch.randn(34, 33)
    ours = gradients(lambda x: torch.vstack(moments(x)) * weights, x)
    theirs = gradients(lambda x: torch.vstack([x.mean(dim=0), x.T.cov(correction=0)]) * weights, x)
    torch.testing.assert_close(ours, theirs, atol=1e-5, rtol=1e-3)


def test_packing_ignores_order_and_unpacks_to_the_callers_rows():
    points, mask, order = torch.randn(2, 30, 3), torch.rand(2, 30) < 0.7, torch.randperm(30)
    rows, packing = pack(points, mask)
    assert rows.equal(pack(points[:, order], mask[:, order])[0])
    assert packing.unpack(rows).equal(points * mask[..., None])


class Neighbours(torch.utils.data.Dataset):
    def __len__(self):
        return 2

    def __getitem__(self, _):
        points = torch.arange(1100 * 3.0).view(1, -1, 3)
        return knn(*pack(points), 1).flatten()


def test_kernels_keep_the_thread_setting_and_run_in_forked_workers():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    Neighbours()[0]
    assert torch.get_num_threads() == 2
    torch.set_num_threads(before)
    loader = torch.utils.data.DataLoader(Neighbours(), None, num_workers=1, timeout=60)
    assert [index.tolist() for index in loader] == [list(range(1100))] * 2
