import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import focuskit
from focuskit import FocuskitError, focus

weights = st.lists(st.floats(0, 1e6, width=32), min_size=1, max_size=30).map(torch.tensor)


@pytest.mark.parametrize(
    ("influence", "expected"),
    [
        ([3, 3, 3, 3], 0),
        ([0, 7, 0], 1),
        ([1, 1, 0, 0], 0.5),
        ([0, 0, 0], 0),
        ([5], 0),
        ([2, 1, 1], 1 - 1.5 / math.log2(3)),
    ],
)
def test_closed_forms(influence, expected):
    assert focus(torch.tensor([influence])).item() == pytest.approx(expected, abs=1e-6)


@given(st.lists(weights, min_size=1, max_size=4))
def test_focus_is_bounded_and_ignores_padding_order_and_scale(samples):
    influence, mask = focuskit.pad(samples)
    together = focus(influence.masked_fill(~mask, torch.nan), mask)
    alone = torch.stack([focus(4 * sample.flip(0)) for sample in samples])
    torch.testing.assert_close(together, alone)
    assert ((together >= 0) & (together <= 1)).all()


@pytest.mark.parametrize(("row", "cause"), [([1, math.nan], "NaN"), ([1, -1], "negative"), ([], "no elements")])
def test_bad_influence_is_named(row, cause):
    with pytest.raises(FocuskitError, match=cause):
        focus(torch.tensor([row]))
