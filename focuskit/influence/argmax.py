"""Influence as the number of channels that an element wins in max pooling."""

import numpy as np
import torch
from torch import Tensor

from focuskit.influence.base import Influence, InfluenceProvider
from focuskit.kernels import array, backend, kernel, over_rows
from focuskit.network import Network


class ArgmaxCount(InfluenceProvider):
    """The Refocusing paper's measure; see `argmax_votes`."""

    keyword = "argmax"
    reentrant = True

    def measure(self, network: Network, elements: Tensor, mask: Tensor) -> Influence:
        logits, features = network.logits_and_features(elements, mask)
        return Influence(*argmax_votes(features, mask), logits)


def argmax_votes(features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """`I_j = sum over channels c of [j = argmax_n F[n, c]]` for `(B, N, C)`, and a tie-break.

    Elements that share a channel's maximum share its vote, and a channel that is constant over
    the elements votes for no one. The tie-break says how near an element comes to winning:
    `sum over c of r^8`, where `r` is its place in the channel's range, from 0 to 1.
    """
    match backend(features):
        case "numba":
            votes, nearness = np.zeros(mask.shape, np.float32), np.zeros(mask.shape, np.float32)
            over_rows(_count, len(mask), array(features), array(mask), votes, nearness, grain=1)
            return torch.from_numpy(votes), torch.from_numpy(nearness)
        case "triton":
            from focuskit.influence import argmax_triton

            return argmax_triton.argmax_votes(features.contiguous(), mask.contiguous())
    features, valid = features.to(torch.promote_types(features.dtype, torch.float32)), mask[..., None]
    top = features.masked_fill(~valid, -torch.inf).amax(dim=1, keepdim=True)
    low = features.masked_fill(~valid, torch.inf).amin(dim=1, keepdim=True)
    alive = valid & (top > low)
    wins = alive & (features == top)
    place = ((features - low) / (top - low)).masked_fill(~alive, 0)
    return (wins / wins.sum(dim=1, keepdim=True).clamp(min=1)).sum(dim=2), place.pow(8).sum(dim=2)


@kernel
def _count(first: int, last: int, features: np.ndarray, mask: np.ndarray, votes: np.ndarray, near: np.ndarray) -> None:
    size, channels = features.shape[1:]
    zero, one = np.float32(0), np.float32(1)
    for b in range(first, last):
        top, low = np.full(channels, np.float32(-3e38)), np.full(channels, np.float32(3e38))
        ties = np.zeros(channels, np.float32)
        for n in range(size):
            if mask[b, n]:
                row = features[b, n]
                for c in range(channels):
                    value, held, tied = row[c], top[c], ties[c]
                    ties[c] = one if value > held else tied + (one if value == held else zero)
                    top[c], low[c] = max(value, held), min(value, low[c])
        alive = top > low
        share, unit = np.where(alive, one / ties, zero), np.where(alive, one / (top - low), zero)
        for n in range(size):
            if mask[b, n]:
                row, won, nearness = features[b, n], zero, zero
                for c in range(channels):
                    vote = share[c]
                    won += vote if row[c] == top[c] else zero
                    place = max((row[c] - low[c]) * unit[c], np.float32(1e-4))  # no slow denormals below
                    square = place * place
                    nearness += (square * square) * (square * square)
                votes[b, n], near[b, n] = won, nearness
