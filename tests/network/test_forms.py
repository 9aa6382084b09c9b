import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from focuskit.network.forms.base import Field
from focuskit.network.forms.flat import Flat
from focuskit.network.forms.patches import Patches
from tests.network import zoo

quick = settings(max_examples=25, deadline=None, derandomize=True)


@quick
@given(st.lists(st.tuples(st.integers(1, 9), st.integers(1, 4)), min_size=1, max_size=3), st.sampled_from([1, -1]))
def test_patches_join_to_the_input_again(axes, channel_axis):
    extent, patch = zip(*axes, strict=True)
    form = Patches((Field("x", (2, *patch), torch.float32),), channel_axis=channel_axis)
    dense = torch.randn(3, 2, *extent).movedim(1, channel_axis)
    assert torch.equal(form.join(*form.split({"x": dense})).tensors["x"], dense)


def test_a_dropped_patch_gets_the_mean_colour_and_a_dropped_window_a_line():
    form, image = Patches((Field("x", (1, 2, 2), torch.float32),)), torch.arange(16.0).view(1, 1, 4, 4)
    elements, mask = form.split({"x": image})
    mask[0, 1] = False
    expected = image.clone()
    expected[..., :2, 2:] = (image.sum() - image[..., :2, 2:].sum()) / 12
    assert torch.equal(form.join(elements, mask).tensors["x"], expected)

    form = Patches((Field("x", (1, 2), torch.float32),), channel_axis=None)
    elements, mask = form.split({"x": torch.tensor([[7.0, 1, 50, 60, 4, 9, 8, 8]])})
    mask[0, [1, 3]] = False
    assert form.join(elements, mask).tensors["x"].tolist() == [[7, 1, 2, 3, 4, 9, 9, 9]]


@quick
@given(st.lists(st.integers(1, 7), min_size=1, max_size=4), st.integers(0, 99))
def test_dropping_nodes_gives_the_induced_subgraph(sizes, seed):
    torch.manual_seed(seed)
    x, edges, weights, batch = zoo.graphs(sizes)
    form = Flat((Field("x", (4,), x.dtype),), "graph", "batch", None, "edges", (Field("weights", (), x.dtype),))
    elements, mask = form.split({"x": x, "edges": edges, "weights": weights, "batch": batch})
    kept = (torch.rand(len(x)) < 0.7) | (batch.diff(prepend=batch[:1] - 1) > 0)
    joined = form.join(elements, mask.masked_scatter(mask, kept)).tensors
    inside, numbers = kept[edges].all(dim=0), kept.cumsum(dim=0) - 1
    expected = zip(*numbers[edges[:, inside]].tolist(), weights[inside].tolist(), strict=True)
    assert sorted(zip(*joined["edges"].tolist(), joined["weights"].tolist(), strict=True)) == sorted(expected)
    assert torch.equal(joined["x"], x[kept]) and torch.equal(joined["batch"], batch[kept])
