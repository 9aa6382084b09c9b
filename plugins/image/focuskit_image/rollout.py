"""Influence as attention rollout (Abnar and Zuidema, 2020)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from focuskit.influence import Influence, InfluenceProvider
from focuskit.network import Network
from focuskit.support.errors import FocuskitError


class AttentionRollout(InfluenceProvider):
    """How much of the class token comes from each element; see `rollout`.

    The module offers `logits_and_attention(elements, mask)`: the logits, each block's attention
    `(B, heads, T, T)` with the class token first, and each element's place among the `T`, `(B, N)`.
    """

    def measure(self, network: Network, elements: Tensor, mask: Tensor) -> Influence:
        attend = getattr(network.module, "logits_and_attention", None)
        if attend is None:
            raise FocuskitError(f"rollout needs a transformer, and {type(network.module).__name__} has no attention")
        logits, attention, places = attend(elements.clone(), mask)  # the module may overwrite its input
        scores = rollout(attention).gather(1, places)
        return Influence(scores, scores, logits)


def rollout(attention: Sequence[Tensor]) -> Tensor:
    """The first row of `R_L ... R_1`, `(B, T)`, where `R_l = (mean over heads of A_l + I) / 2`.

    Only that row is carried, from the last block down, so a block costs `T^2` and not `T^3`.
    """
    row = torch.zeros_like(attention[0][:, 0, :1], dtype=torch.float32)
    row[..., 0] = 1
    for block in reversed(attention):
        row = (row + (row.mT * block.float().mean(dim=1)).sum(dim=1, keepdim=True)) / 2
    return row[:, 0]
