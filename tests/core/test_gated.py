import pytest
import torch
from torch import nn

from focuskit import Refocuser


class Loudest(nn.Module):
    """Features are the elements themselves. Counts the samples it is run on."""

    runs = 0

    def forward(self, x, mask=None):
        return self.logits_and_features(x, mask)[0]

    def logits_and_features(self, x, mask=None):
        self.runs += len(x)
        return (x if mask is None else x * mask[..., None]).amax(dim=1), x


@pytest.fixture
def calibrated():
    return lambda policy: Refocuser(Loudest(), influence="feature-sum", policy=policy).calibrate(
        torch.rand(200, 200, 2)
    )


def test_only_high_focus_costs_a_second_pass(calibrated):
    refocuser, x = calibrated("gated:3:3"), torch.rand(4, 200, 2)
    x[1, 7], x[2] = 30, 1  # an outlier, and a sample with no focus at all
    refocuser.network.module.runs = 0
    result = refocuser(x)
    assert refocuser.network.module.runs == 5
    assert result.kept.all(dim=1).tolist() == [True, False, True, True] and not result.kept[1, 7]
    assert result.plain_logits.max() == 30 and result.logits.max() <= 1


def test_later_rounds_take_what_the_first_left(calibrated):
    x = torch.rand(1, 200, 2)
    x[0, :40] = torch.linspace(4, 8, 40)[:, None]
    left = [calibrated(f"gated:{rounds}")(x).kept[0, :40].sum() for rounds in (0, 1, 4)]
    assert left[0] == 40 > left[1] > left[2] == 0
