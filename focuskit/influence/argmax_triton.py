"""Argmax votes on the GPU: one pass for each channel's range, one for each element's votes."""

import torch
import triton
import triton.language as tl
from torch import Tensor

_ROWS, _CHANNELS = 64, 64


@triton.jit
def _ranges(features, mask, ranges, size, channels, ROWS: tl.constexpr, CHANNELS: tl.constexpr):  # type: ignore[no-untyped-def]
    b = tl.program_id(0).to(tl.int64)
    c = tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS)
    top = tl.full((ROWS, CHANNELS), float("-inf"), tl.float32)
    low = tl.full((ROWS, CHANNELS), float("inf"), tl.float32)
    ties = tl.zeros((ROWS, CHANNELS), tl.float32)
    for at in range(0, size, ROWS):
        n = (at + tl.arange(0, ROWS))[:, None]
        valid = (tl.load(mask + b * size + n, n < size, other=0) != 0) & (c < channels)[None, :]
        value = tl.load(features + (b * size + n) * channels + c[None, :], valid, other=float("-inf")).to(tl.float32)
        ties = tl.where(value > top, 1.0, ties + (value == top).to(tl.float32))
        top = tl.maximum(top, value)
        low = tl.where(valid, tl.minimum(low, value), low)
    best = tl.max(top, 0)
    out = ranges + b * 3 * channels + c
    tl.store(out, best, c < channels)
    tl.store(out + channels, tl.min(low, 0), c < channels)
    tl.store(out + 2 * channels, tl.sum(tl.where(top == best[None, :], ties, 0.0), 0), c < channels)


@triton.jit
def _votes(features, mask, ranges, votes, nearness, size, channels, ROWS: tl.constexpr, CHANNELS: tl.constexpr):  # type: ignore[no-untyped-def]
    b = tl.program_id(0).to(tl.int64)
    n = tl.program_id(1) * ROWS + tl.arange(0, ROWS)
    valid = (tl.load(mask + b * size + n, n < size, other=0) != 0)[:, None]
    won, near = tl.zeros((ROWS, CHANNELS), tl.float32), tl.zeros((ROWS, CHANNELS), tl.float32)
    for at in range(0, channels, CHANNELS):
        c = (at + tl.arange(0, CHANNELS))[None, :]
        top = tl.load(ranges + b * 3 * channels + c, c < channels, other=0.0)
        low = tl.load(ranges + (b * 3 + 1) * channels + c, c < channels, other=0.0)
        ties = tl.load(ranges + (b * 3 + 2) * channels + c, c < channels, other=1.0)
        alive = valid & (top > low)
        value = tl.load(features + (b * size + n[:, None]) * channels + c, alive, other=0.0).to(tl.float32)
        won += tl.where(alive & (value == top), 1.0 / ties, 0.0)
        place = tl.where(alive, (value - low) / tl.where(top > low, top - low, 1.0), 0.0)
        fourth = (place * place) * (place * place)
        near += fourth * fourth
    tl.store(votes + b * size + n, tl.sum(won, 1), n < size)
    tl.store(nearness + b * size + n, tl.sum(near, 1), n < size)


def argmax_votes(features: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """See `focuskit.influence.argmax.argmax_votes`."""
    batch, size, channels = features.shape
    ranges = features.new_empty(batch, 3, channels, dtype=torch.float32)
    votes, nearness = ranges.new_empty(2, batch, size)
    _ranges[batch, triton.cdiv(channels, _CHANNELS)](features, mask, ranges, size, channels, _ROWS, _CHANNELS)
    _votes[batch, triton.cdiv(size, _ROWS)](features, mask, ranges, votes, nearness, size, channels, _ROWS, _CHANNELS)
    return votes, nearness
