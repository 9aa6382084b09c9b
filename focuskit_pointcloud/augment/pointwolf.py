"""PointWOLF (Kim et al., 2021): smoothly blended random transformations around a few anchors."""

import math

import torch
from torch import Tensor

from focuskit_pointcloud.ops import pack
from focuskit_pointcloud.ops.farthest import farthest_points


def pointwolf(
    points: Tensor,
    generator: torch.Generator,
    anchors: int = 4,
    bandwidth: float = 0.5,
    degrees: float = 10.0,
    stretch: float = 3.0,
    shift: float = 0.25,
) -> Tensor:
    """`sum of wj(x) Tj(x) / sum of wj(x)` for `(B, N, 3)`, then centred and scaled into the unit ball.

    `Tj` rotates, stretches and shifts about anchor `j`, each with probability one half, and `wj`
    is a Gaussian of the distance from that anchor along a random set of axes.
    """
    clouds, size, _ = points.shape
    draws = torch.rand(6, clouds, anchors, 3, generator=generator, device=generator.device).to(points)
    angles, factors, steps, coins, choices, per_cloud = draws
    turned, stretched, shifted = (coins < 0.5).split(1, dim=2)
    axes, kernel_axes = _axis_mask(choices[..., :1]), _axis_mask(per_cloud[:, :1, :1])
    rows, packing = pack(points)
    first = packing.offsets[:-1] + (per_cloud[:, 0, 1] * size).long().clamp(max=size - 1)
    centres = rows[farthest_points(rows, packing, anchors, first)][:, :, None]
    rotations = _rotations(turned * math.radians(degrees) * (2 * angles - 1))
    scales, moves = 1 + stretched * axes * (stretch - 1) * factors, shifted * axes * shift * (2 * steps - 1)
    offsets = points[:, None] - centres
    moved = offsets @ rotations * scales[:, :, None] + moves[:, :, None] + centres
    weights = ((offsets * kernel_axes[:, None]).square().sum(dim=3, keepdim=True) / (-2 * bandwidth**2)).softmax(dim=1)
    blended = (weights * moved).sum(dim=1)
    blended = blended - blended.mean(dim=1, keepdim=True)
    return blended * 0.999999 / blended.norm(dim=2, keepdim=True).amax(dim=1, keepdim=True).clamp(min=1e-12)


def _axis_mask(uniform: Tensor) -> Tensor:
    """One of the seven non-empty sets of axes."""
    return ((1 + (7 * uniform).long().clamp(max=6)) >> torch.arange(3, device=uniform.device)) & 1


def _rotations(angles: Tensor) -> Tensor:
    """`Rz Ry Rx` for angles `(..., 3)` about x, y and z."""
    (sx, sy, sz), (cx, cy, cz) = angles.sin().unbind(-1), angles.cos().unbind(-1)
    entries = [
        *(cz * cy, cz * sy * sx - sz * cx, cz * sy * cx + sz * sx),
        *(sz * cy, sz * sy * sx + cz * cx, sz * sy * cx - cz * sx),
        *(-sy, cy * sx, cy * cx),
    ]
    return torch.stack(entries, dim=-1).unflatten(-1, (3, 3))
