"""Influence as the number of channels that an element wins in max pooling."""

import numpy as np
import torch
from torch import Tensor

from focuskit.influence.base import Influence, InfluenceProvider
from focuskit.kernels import aligned_zeros, array, backend, kernel, over_rows
from focuskit.network import Network

_GRAIN = 1024  # elements that a thread takes at a time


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
            rows, present = array(features), array(mask)
            grain = max(1, _GRAIN // mask.shape[1])
            over_rows(_count, len(mask), rows, present, votes, nearness, grain=grain)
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


def _count(start: int, stop: int, features: np.ndarray, mask: np.ndarray, votes: np.ndarray, near: np.ndarray) -> None:
    """Some of the samples. The working arrays are made here, since numba is slow to compile code that makes them."""
    top, low, ties, unit = aligned_zeros(4, features.shape[2])
    _tally(start, stop, features, mask, top, low, ties, unit, votes, near)


@kernel
def _tally(
    start: int, stop: int, features: np.ndarray, mask: np.ndarray, top: np.ndarray, low: np.ndarray, ties: np.ndarray,
    unit: np.ndarray, votes: np.ndarray, near: np.ndarray,
) -> None:  # fmt: skip
    _, size, channels = features.shape
    zero, one, least = np.float32(0), np.float32(1), np.float32(1e-4)
    for b in range(start, stop):
        for c in range(channels):
            top[c], low[c], ties[c] = -3e38, 3e38, zero
        for n in range(size):
            if mask[b, n]:
                for c in range(channels):
                    value, held, lowest, tied = features[b, n, c], top[c], low[c], ties[c]
                    ties[c] = one if value > held else tied + (one if value == held else zero)
                    top[c] = value if value > held else held
                    low[c] = value if value < lowest else lowest
        for c in range(channels):  # from here on, `ties` holds each winner's share of the vote
            ties[c] = one / ties[c] if top[c] > low[c] else zero
            unit[c] = one / (top[c] - low[c]) if top[c] > low[c] else zero
        for n in range(size):
            if mask[b, n]:
                won, nearness = zero, zero
                for c in range(channels):
                    value, vote = features[b, n, c], ties[c]
                    won += vote if value == top[c] else zero
                    place = (value - low[c]) * unit[c]
                    place = place if place > least else least  # no slow denormals below
                    square = place * place
                    nearness += (square * square) * (square * square)
                votes[b, n], near[b, n] = won, nearness
