import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from focuskit import Refocuser, focus, pad
from focuskit.refocus.filter import count_for_focus


class Loudest(nn.Module):
    """Features are the elements themselves. Counts the samples it is run on."""

    def __init__(self):
        super().__init__()
        self.runs = []

    def forward(self, x, mask=None):
        return self.logits_and_features(x, mask)[0]

    def logits_and_features(self, x, mask=None):
        self.runs.append(len(x))
        return (x if mask is None else x * mask[..., None]).amax(dim=1), x


@pytest.fixture
def calibrated():
    return lambda policy: Refocuser(Loudest(), influence="feature-sum", policy=policy).calibrate(
        torch.rand(200, 200, 2)
    )


def test_trim_is_found_by_name_in_the_core(calibrated):
    x = torch.rand(1, 200, 2)
    x[0, 7] = 30
    assert not calibrated("trim")(x).kept[0, 7]


def test_only_high_focus_costs_a_second_pass(calibrated):
    refocuser, x = calibrated("gated:3"), torch.rand(4, 200, 2)
    x[1, 7], x[2] = 30, 1  # an outlier, and a sample with no focus at all
    refocuser.network.module.runs.clear()
    result = refocuser(x)
    assert sum(refocuser.network.module.runs) == 5
    assert result.kept.all(dim=1).tolist() == [True, False, True, True] and not result.kept[1, 7]
    assert result.plain_logits.max() == 30 and result.logits.max() <= 1


def test_it_drops_less_than_the_paper_where_that_is_enough(calibrated):
    x = torch.rand(1, 200, 2)
    x[0, :3] = 100
    gated, paper = (calibrated(policy)(x).kept[0] for policy in ("gated", "adaptive"))
    assert not gated[:3].any() and paper.sum() < 130 < 170 < gated.sum()


@given(st.lists(st.floats(0.125, 64, width=32), min_size=2, max_size=20), st.floats(0.01, 0.5))
def test_the_count_is_the_largest_with_a_low_enough_focus(values, limit):
    scores = torch.tensor(values).sort().values
    expected = max(count for count in range(1, len(values) + 1) if focus(scores[:count]) <= limit)
    padded, mask = pad([scores.flip(0), torch.ones(25)])
    assert max(1, count_for_focus(padded, mask, torch.full((25,), limit))[0]) == expected
