"""Neighbours, normals and distances on batches `(B, N, 3)`. Distances between clouds are squared."""

import torch
from torch import Tensor
from torch.nn import functional

from focuskit_pointcloud.ops import knn, nearest, pack
from focuskit_pointcloud.ops.packing import as_packed as as_packed


def take(rows: Tensor, index: Tensor) -> Tensor:
    """`rows[b, index[b, ...]]` for rows `(B, N, C)`."""
    flat = index.flatten(1) + rows.shape[1] * torch.arange(rows.shape[0], device=rows.device)[:, None]
    return rows.flatten(0, 1).index_select(0, flat.flatten()).unflatten(0, index.shape)


def neighbours(points: Tensor, k: int, mask: Tensor | None = None) -> Tensor:
    """Indices `(B, N, k)` of each point's nearest other points. Spare slots name the point itself."""
    rows, packing = as_packed(points.detach()) if mask is None else pack(points.detach(), mask)
    return packing.unpack(packing.source[knn(rows, packing, k + 1)[:, 1:]] % packing.width)


def spacing(points: Tensor, k: int, mask: Tensor | None = None) -> Tensor:
    """Each point's mean squared distance to its `k` nearest others, `(B, N)`."""
    return (take(points, neighbours(points, k, mask)) - points[:, :, None]).square().sum(dim=3).mean(dim=2)


@torch.no_grad()
def normals(points: Tensor, k: int = 20) -> Tensor:
    """Unit normals by PCA over `k` points, turned away from the cloud's centroid.

    The covariance's least eigenvector is its adjugate's greatest, which repeated squaring finds
    without a batched eigensolver.
    """
    near = torch.cat([points[:, :, None], take(points, neighbours(points, k - 1))], dim=2)
    near = (near - near.mean(dim=2, keepdim=True)).double()
    matrix = _unit((near[..., None] * near[..., None, :]).sum(dim=2)) + 1e-6 * torch.eye(3, device=points.device)
    matrix = torch.linalg.cross(matrix.roll(-1, dims=2), matrix.roll(-2, dims=2))
    for _ in range(6):
        matrix = _unit((matrix[..., None] * matrix[:, :, None]).sum(dim=3))
    best = matrix.diagonal(dim1=2, dim2=3).argmax(dim=2)
    found = functional.normalize(matrix.take_along_dim(best[..., None, None], dim=2)[:, :, 0], dim=2).to(points.dtype)
    inward = (found * (points - points.mean(dim=1, keepdim=True))).sum(dim=2, keepdim=True) < 0
    return torch.where(inward, -found, found)


def tangent(vectors: Tensor, normal: Tensor) -> Tensor:
    """`v - (v . n) n`."""
    return vectors - (vectors * normal).sum(dim=2, keepdim=True) * normal


def length(offsets: Tensor) -> Tensor:
    """The L2 norm over each whole cloud, `(B,)`."""
    return torch.linalg.vector_norm(offsets, dim=(1, 2))


def direction(offsets: Tensor) -> Tensor:
    """Scaled to length 1 over each whole cloud; zero stays zero."""
    return offsets / length(offsets).clamp(min=1e-20)[:, None, None]


def gaps(points: Tensor, others: Tensor) -> Tensor:
    """Each point's squared distance to the nearest of `others`, `(B, N)`."""
    return (points - take(others, nearest(points, others))).square().sum(dim=2)


def chamfer(first: Tensor, second: Tensor) -> Tensor:
    """`mean_a min_b |a - b|^2 + mean_b min_a |a - b|^2`, `(B,)`."""
    return gaps(first, second).mean(dim=1) + gaps(second, first).mean(dim=1)


def hausdorff(first: Tensor, second: Tensor) -> Tensor:
    """The largest squared distance from a point of either cloud to the other cloud, `(B,)`."""
    return gaps(first, second).amax(dim=1).maximum(gaps(second, first).amax(dim=1))


def _unit(matrices: Tensor) -> Tensor:
    return matrices / matrices.diagonal(dim1=2, dim2=3).sum(dim=2).clamp(min=1e-30)[..., None, None]
