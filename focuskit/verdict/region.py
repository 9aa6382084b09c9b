"""Where clean feature vectors lie, and how far another vector is from there."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from focuskit.kernels import array, backend, over_rows
from focuskit.verdict import region_kernel

MOST_CHANNELS = 1024
_ROWS_PER_CLUSTER = 16
_ROUNDS = 5
_GRAIN = 128 * region_kernel.LANES  # vectors that a thread takes at a time
_LEAST_RIDGE = 1e-3


class Region(NamedTuple):
    """Prototypes under one Mahalanobis metric. With a single prototype it is a Gaussian.

    Attributes:
        mean: `(C,)`, which with `unit` `(C,)` standardises the channels.
        axes: `(C, r)`, the orthonormal directions in which clean vectors vary most about their clusters.
        weights: `(r,)`, one over the standard deviation along each axis.
        rest: one over the variance in all other directions, or 0 if there are none.
        prototypes: `(K, r)`, in weighted coordinates.
    """

    mean: Tensor
    unit: Tensor
    axes: Tensor
    weights: Tensor
    rest: Tensor
    prototypes: Tensor


def log_distance(region: Region, vectors: Tensor) -> Tensor:
    """The logarithm of the squared distance per channel from vectors `(..., C)` to their nearest prototype."""
    rows = vectors.reshape(-1, vectors.shape[-1])
    if backend(rows) == "numba" and not rows.requires_grad and _fits(region, rows.shape[1]):
        parts = region.mean, region.unit, region.axes, region.weights, region.prototypes, _squares(region.prototypes)
        out = np.empty((2, len(rows)), np.float32)
        over_rows(region_kernel.measure, len(rows), array(rows), tuple(map(array, parts)), out, grain=_GRAIN)
        inside, beside = torch.from_numpy(out)
    else:
        inside, beside = _distances(region, rows)
    square = inside.clamp(min=0) + region.rest * beside.clamp(min=0)
    return (square / rows.shape[1] + 1e-3).log().view(vectors.shape[:-1])


def _fits(region: Region, channels: int) -> bool:
    """The kernel checks no bounds, so a region of the wrong shape is left to torch, which refuses it."""
    rank = region.weights.numel()
    shapes = region.mean.shape, region.unit.shape, region.axes.shape, region.prototypes.shape[1:]
    return shapes == ((channels,), (channels,), (channels, rank), (rank,))


def _distances(region: Region, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Each row's squared distance to its nearest prototype along the axes, and its square beside them."""
    standard = (rows - region.mean) * region.unit
    along = standard @ region.axes
    weighted = along * region.weights
    inside = _squares(weighted) + nearness(weighted, region.prototypes).amin(dim=1)
    if along.shape[1] == standard.shape[1]:
        return inside, torch.zeros_like(inside)
    return inside, _squares(standard) - _squares(along)


def nearness(vectors: Tensor, prototypes: Tensor) -> Tensor:
    """The squared distances `(..., K)` from vectors `(..., C)` to prototypes `(K, C)`, less the vectors' squares."""
    return torch.nn.functional.linear(-2 * vectors, prototypes, _squares(prototypes))


def fit_region(rows: Tensor, rank: int, clusters: int, keep_rows: bool = False) -> Region:
    """The region of clean rows `(R, C)`, with at most `rank` axes and `clusters` clusters.

    The prototypes are the clusters' centres or, with `keep_rows`, the rows themselves. The axes and
    prototypes are rounded to half precision, so that a checkpoint holds them exactly in half the space.
    """
    count, channels = rows.shape
    variance, mean = torch.var_mean(rows, dim=0, correction=0)
    unit = (variance + 0.01 * variance.mean() + 1e-8 * mean.square().mean() + 1e-20).rsqrt()
    standard = (rows - mean) * unit
    centres, members = _cluster(standard, max(1, min(clusters, count // _ROWS_PER_CLUSTER)))
    offsets = standard - centres[members]
    rank = channels if rank >= channels and count > 2 * channels else max(1, min(rank, channels, count // 4))
    spread, axes = _main_axes(offsets, rank)
    # Few rows understate the variance in the directions that they happen to miss.
    ridge = max(_LEAST_RIDGE, min(1.0, 0.02 * channels / count)) * offsets.square().mean().clamp(min=1e-3)
    axes, weights = axes.half().float(), (spread + ridge).rsqrt()
    rest = torch.zeros(())
    if rank < channels:
        beside = (_squares(standard) - _squares(standard @ axes)).mean().clamp(min=0)
        rest = 1 / (beside / (channels - rank) + ridge)
    prototypes = (standard if keep_rows else centres) @ axes * weights
    return Region(mean, unit, axes, weights, rest, prototypes.clamp(-6e4, 6e4).half().float())


def narrowed(features: Tensor) -> Tensor:
    """Features `(..., C)` as float32, with evenly spaced channels left out if there are more than 1,024."""
    step = -(-features.shape[-1] // MOST_CHANNELS)
    return features[..., ::step].float()


def _squares(vectors: Tensor) -> Tensor:
    return torch.linalg.vector_norm(vectors, dim=-1).square()


def _cluster(rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The centres and each row's cluster after a few rounds of k-means. The rows come in random order."""
    centres = rows[:count]
    for _ in range(_ROUNDS):
        members = torch.addmm(_squares(centres), rows, centres.T, alpha=-2).argmin(dim=1)
        sizes = members.bincount(minlength=count)[:, None]
        means = torch.zeros_like(centres).index_add_(0, members, rows) / sizes.clamp(min=1)
        centres = means.where(sizes > 0, centres)
    return centres, members


def _main_axes(offsets: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """The `rank` largest variances `(r,)` of rows about zero, and their directions `(C, r)`."""
    if len(offsets) < offsets.shape[1]:
        _, values, directions = torch.linalg.svd(offsets.double(), full_matrices=False)
        return values[:rank].square().float() / len(offsets), directions[:rank].T.float().contiguous()
    values, directions = torch.linalg.eigh((offsets.T @ offsets).double() / len(offsets))
    return values[-rank:].clamp(min=0).float(), directions[:, -rank:].float().contiguous()
