"""Maxima and sums over neighbours on the GPU."""

import torch
import triton
import triton.language as tl
from torch import Tensor

_ROWS, _CHANNELS = 32, 32


@triton.jit
def _tile(rows, channels, ROWS: tl.constexpr, CHANNELS: tl.constexpr):  # type: ignore[no-untyped-def]
    i = (tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS))[:, None]
    c = (tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS))[None, :]
    return i, c, (i < rows) & (c < channels)


@triton.jit
def _max(  # type: ignore[no-untyped-def]
    ends, index, out, winners, rows, channels, K: tl.constexpr, REMEMBER: tl.constexpr,
    ROWS: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    i, c, inside = _tile(rows, channels, ROWS, CHANNELS)
    best = tl.full((ROWS, CHANNELS), float("-inf"), tl.float32)
    winner = tl.zeros((ROWS, CHANNELS), tl.int32)
    for slot in range(K):
        j = tl.load(index + i * K + slot, i < rows, other=0)
        value = tl.load(ends + j.to(tl.int64) * 2 * channels + c, inside).to(tl.float32)
        winner = tl.where(value > best, j, winner)
        best = tl.maximum(best, value)
    tl.store(out + i * channels + c, best + tl.load(ends + (2 * i + 1) * channels + c, inside), inside)
    if REMEMBER:
        tl.store(winners + i * channels + c, winner, inside)


@triton.jit
def _scatter(grad, winners, out, rows, channels, ROWS: tl.constexpr, CHANNELS: tl.constexpr):  # type: ignore[no-untyped-def]
    i, c, inside = _tile(rows, channels, ROWS, CHANNELS)
    incoming = tl.load(grad + i * channels + c, inside).to(tl.float32)
    winner = tl.load(winners + i * channels + c, inside, other=0).to(tl.int64)
    tl.store(out + (2 * i + 1) * channels + c, incoming, inside)
    tl.atomic_add(out + winner * 2 * channels + c, incoming, inside, sem="relaxed")


@triton.jit
def _sum(  # type: ignore[no-untyped-def]
    x, index, out, rows, channels, K: tl.constexpr, REVERSE: tl.constexpr, ROWS: tl.constexpr, CHANNELS: tl.constexpr
):
    i, c, inside = _tile(rows, channels, ROWS, CHANNELS)
    total = tl.zeros((ROWS, CHANNELS), tl.float32)
    if REVERSE:
        total += tl.load(x + i * channels + c, inside)
    for slot in range(K):
        j = tl.load(index + i * K + slot, i < rows, other=0).to(tl.int64)
        if REVERSE:
            tl.atomic_add(out + j * channels + c, total, inside, sem="relaxed")
        else:
            total += tl.load(x + j * channels + c, inside)
    if not REVERSE:
        tl.store(out + i * channels + c, total, inside)


def _grid(rows: int, channels: int) -> tuple[int, int]:
    return triton.cdiv(rows, _ROWS), triton.cdiv(channels, _CHANNELS)


def edge_max(ends: Tensor, index: Tensor, remember: bool) -> tuple[Tensor, Tensor]:
    """The maxima, and if asked the row that gave each."""
    shape = len(ends), ends.shape[1] // 2
    out, winners = ends.new_empty(shape), index.new_empty(shape if remember else (1,))
    _max[_grid(*shape)](ends, index, out, winners, *shape, index.shape[1], remember, _ROWS, _CHANNELS)
    return out, winners


def edge_max_backward(grad: Tensor, winners: Tensor) -> Tensor:
    """The gradient for `[u ; v]`."""
    out = grad.new_zeros(len(grad), 2 * grad.shape[1], dtype=torch.float32)
    _scatter[_grid(*grad.shape)](grad, winners, out, *grad.shape, _ROWS, _CHANNELS)
    return out.to(grad.dtype)


def neighbour_sum(x: Tensor, index: Tensor, reverse: bool) -> Tensor:
    """Sums along the edges, or against them."""
    out = torch.zeros_like(x, dtype=torch.float32)
    _sum[_grid(*x.shape)](x, index, out, *x.shape, index.shape[1], reverse, _ROWS, _CHANNELS)
    return out.to(x.dtype)
