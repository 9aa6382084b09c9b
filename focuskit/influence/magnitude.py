"""Influence as the size of an element's feature vector."""

import torch
from torch import Tensor

from focuskit.influence.base import Influence, InfluenceProvider
from focuskit.network import Network


class FeatureMagnitude(InfluenceProvider):
    """`I_j = sum over channels c of |F[j, c]|`."""

    keyword = "feature-sum"
    reentrant = True

    def measure(self, network: Network, elements: Tensor, mask: Tensor) -> Influence:
        logits, features = network.logits_and_features(elements, mask)
        features = features.float()
        return Influence(features.abs().sum(dim=2), torch.linalg.vector_norm(features, dim=2), logits)
