"""Normals among the channels that follow a point's coordinates."""

import torch
from torch import Tensor


def normal_columns(points: Tensor) -> slice | None:
    """The first three neighbouring channels after x, y and z of points `(..., C)` that are unit vectors, if any are.

    Padding, and normals that are missing, are zeros.
    """
    rows = points.reshape(-1, points.shape[-1])
    rows = rows[:: 1 + len(rows) // 4096].float()
    for start in range(3, rows.shape[1] - 2):
        triples = rows[:, start : start + 3]
        lengths = triples.norm(dim=1)
        lengths = lengths[lengths > 0]
        one_hot = (triples == triples.round()).all() and (triples >= 0).all()
        if len(lengths) and not one_hot and ((lengths - 1).abs() < 0.02).float().mean() > 0.9:
            return slice(start, start + 3)
    return None


def turned(points: Tensor, rotation: Tensor) -> Tensor:
    """Points `(..., N, C)` with their coordinates, and any normals, multiplied by a rotation `(..., 3, 3)`."""
    result, normals = points.clone(), normal_columns(points)
    for columns in [slice(3)] if normals is None else [slice(3), normals]:
        result[..., columns] = torch.matmul(points[..., columns], rotation.to(points.dtype))
    return result
