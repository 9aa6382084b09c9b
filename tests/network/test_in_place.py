"""A module that gives its own features may normalise its input in place, as a probed one may."""

import pytest
import torch
from torch import nn

from focuskit import Refocuser


class OwnFeatures(nn.Module):
    def __init__(self, halve):
        super().__init__()
        torch.manual_seed(0)
        self.halve, self.features, self.head = halve, nn.Linear(3, 32), nn.Linear(32, 5)

    def forward(self, points, mask=None):
        return self.logits_and_features(points, mask)[0]

    def logits_and_features(self, points, mask=None):
        features = self.features(self.halve(points)).sin()
        valid = features if mask is None else features.masked_fill(~mask[..., None], -1)
        return self.head(valid.amax(dim=1)), features

    def logits_and_attention(self, points, mask):
        logits, features = self.logits_and_features(points, mask)
        return logits, [(features @ features.mT).softmax(dim=2)[:, None]], torch.arange(64).expand_as(mask)


@pytest.mark.parametrize("influence", ["argmax", "saliency", "integrated-gradients", "rollout"])
@pytest.mark.parametrize("sizes", [[64, 64], [64, 40]])
def test_the_results_are_those_of_a_module_that_makes_a_copy(sizes, influence):
    if influence == "rollout":
        pytest.importorskip("focuskit_image")
    points = torch.randn(2, 64, 3, generator=torch.Generator().manual_seed(0))
    mask = torch.arange(64) < torch.tensor(sizes)[:, None]
    in_place, copying = (
        Refocuser(OwnFeatures(halve), influence=influence, policy="fixed:8")(points, mask)
        for halve in (lambda x: x.div_(2), lambda x: x / 2)
    )
    assert not torch.equal(copying.logits, copying.plain_logits)
    for name in "plain_logits", "logits", "influence", "kept":
        torch.testing.assert_close(getattr(in_place, name), getattr(copying, name))
