import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from focuskit import Refocuser
from focuskit.data.batch import full_mask, pad


class Frames(nn.Module):
    """Its features depend on an element's place, so closing up a gap would show."""

    elements_at_once = 64

    def __init__(self, shapes):
        super().__init__()
        torch.manual_seed(0)
        self.features, self.head, self.see = nn.Linear(4, 16), nn.Linear(16, 3), shapes.append

    def forward(self, frames, mask=None):
        return self.logits_and_features(frames, mask)[0]

    def logits_and_features(self, frames, mask=None):
        self.see(tuple(frames.shape[:2]))
        features = (self.features(frames) + torch.arange(frames.shape[1])[:, None]).sin()
        return self.head(features.masked_fill(~full_mask(frames, mask)[..., None], -1).amax(dim=1)), features


def clips(lengths):
    generator = torch.Generator().manual_seed(0)
    return pad([torch.randn(length, 4, generator=generator) for length in lengths])


@pytest.fixture(scope="module")
def judge():
    return Refocuser(Frames([]), policy="none").calibrate([clips([size])[0][0] for size in range(10, 40)], [1.0]).judge


def refocuser(judge, any_length, shapes):
    module = Frames(shapes)
    module.any_length = any_length
    made = Refocuser(module, policy="fixed:3")
    made.judge = judge
    return made


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(6, 80), min_size=1, max_size=12))
def test_cutting_off_the_padding_changes_no_result(judge, lengths):
    frames, mask = clips(lengths)
    mask[:, 2] = False
    cut, whole = (refocuser(judge, any_length, []) for any_length in (True, False))
    results = cut(frames, mask), whole(frames, mask)
    for name in "logits", "plain_logits", "influence", "focus", "kept", "joint_p_value":
        torch.testing.assert_close(*(getattr(each, name) for each in results), atol=1e-3, rtol=1e-3)
    surprises = (each.read(frames, mask).judgement.surprise for each in (cut, whole))
    torch.testing.assert_close(*surprises, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(("any_length", "expected"), [(True, [(2, 30), (4, 10)]), (False, [(2, 30)] * 3)])
def test_samples_of_like_length_share_a_pass_if_the_module_allows_it(judge, any_length, expected):
    shapes = []
    refocuser(judge, any_length, shapes).classify(*clips([8, 30, 10, 9, 28, 7]))
    assert shapes == expected
