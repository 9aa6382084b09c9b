"""Influence as how surprising an element's features are."""

from collections.abc import Sequence

import torch
from torch import Tensor

from focuskit.influence.base import Influence, InfluenceProvider
from focuskit.network import Network
from focuskit.verdict.detectors import Surprise, surprise_influence
from focuskit.verdict.judge import Judge
from focuskit.verdict.pooling import valid_mean


class SurpriseInfluence(InfluenceProvider):
    """An element's squared distance from clean elements, at the layer where that is largest.

    Before calibration no clean elements are known, and the distance is from the sample's own mean.
    """

    keyword = Surprise.kind
    reentrant = True
    follows_layer = False
    detectors: Sequence[Surprise] = ()

    def given(self, judge: Judge) -> "SurpriseInfluence":
        """The provider that uses this judge's detectors of surprise."""
        provider = SurpriseInfluence()
        provider.detectors = judge.surprises
        return provider

    def measure(self, network: Network, elements: Tensor, mask: Tensor) -> Influence:
        layers = [str(each.layer) for each in self.detectors] or network.layers()[:1]
        with network.recording(layers) as features:
            logits = network.logits(elements, mask)
        with torch.autocast(mask.device.type, enabled=False):
            located = [each.to(mask.device).of_elements(features[str(each.layer)]) for each in self.detectors]
            scores = surprise_influence(located or [_from_own_mean(features[name], mask) for name in layers])
        return Influence(scores, scores, logits)


def _from_own_mean(features: Tensor, mask: Tensor) -> Tensor:
    """The logarithm `(B, N)` of each element's squared distance from the mean of its sample."""
    offsets = features.float() - valid_mean(features.float(), mask)[:, None]
    return (offsets.square().mean(dim=2) + 1e-12).log()
