"""The interface of influence providers."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor

from focuskit.kernels.chunks import in_parts
from focuskit.network import Network
from focuskit.support.parts import Part
from focuskit.verdict.judge import Judge


class Influence(NamedTuple):
    """One pass over a batch.

    Attributes:
        scores: `(B, N)`, not negative, zero at padding.
        tiebreak: `(B, N)`; of two elements with one score, the one higher here counts for more.
        logits: `(B, classes)`, or `(B, N, classes)` from a model that answers for each element.
    """

    scores: Tensor
    tiebreak: Tensor
    logits: Tensor


class InfluenceProvider(Part, ABC):
    """Says how much each element counts towards a network's answer.

    Attributes:
        reentrant: several threads may be in `measure` at once; see `focuskit.kernels.chunks.in_parts`.
        follows_layer: it reads the network's own layer, so calibration tries it at each.
    """

    reentrant = False
    follows_layer = True

    def given(self, judge: Judge) -> "InfluenceProvider":
        """Give the provider to use beside this judge. One that needs to know what is normal takes it from there."""
        return self

    @abstractmethod
    def measure(self, network: Network, elements: Tensor, mask: Tensor) -> Influence:
        """Give the influence on a few samples. It is called in eval mode, without gradients."""

    def __call__(self, network: Network, elements: Tensor, mask: Tensor) -> Influence:
        network.meet(elements, mask)
        with network.running():
            if network.awaited:  # a recording holds one pass, so the batch stays whole
                parts = [self.measure(network, elements, mask)]
            else:
                shared = network.module if self.reentrant else None
                parts = in_parts(lambda part: self.measure(network, elements[part], mask[part]), elements, shared)
            network.record(elements, mask)  # in case the provider went round the network
        scores, tiebreak, logits = map(torch.cat, zip(*parts, strict=True))
        return Influence(scores.masked_fill(~mask, 0), tiebreak, logits)
