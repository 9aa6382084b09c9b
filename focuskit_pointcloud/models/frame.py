"""Undoing a tilt by turning each cloud so that its faces and struts lie along the axes."""

import functools

import torch
from torch import Tensor

from focuskit_pointcloud.ops import Packing, neighbour_sum, pool

NEIGHBOURS = 20
_RELUCTANCE = 0.03


def local_spread(points: Tensor, index: Tensor, packing: Packing) -> Tensor:
    """The covariance `(P, 3, 3)` of each point's neighbours."""
    products = (points[:, :, None] * points[:, None]).flatten(1)
    moments = neighbour_sum(torch.cat([points, products], dim=1), index, packing) / index.shape[1]
    mean = moments[:, :3]
    return moments[:, 3:].unflatten(1, (3, 3)) - mean[:, :, None] * mean[:, None]


def thin_directions(covariance: Tensor) -> Tensor:
    """A traceless matrix per point: about `n n' - I/3` on a plane with normal `n`, 0 in a blob."""
    adjugate = torch.linalg.cross(covariance.roll(-1, dims=1), covariance.roll(-2, dims=1))
    trace = adjugate.diagonal(dim1=1, dim2=2).sum(dim=1)[:, None, None]
    return (adjugate - trace * torch.eye(3, device=trace.device) / 3) / trace.clamp(min=1e-10)


@torch.no_grad()
def axis_frame(covariance: Tensor, packing: Packing) -> Tensor:
    """For each cloud the rotation `(B, 3, 3)` that best diagonalises its local shape matrices.

    The score of `R` is the mean over points of `|diag(R' M R)|^2`. That is linear in the mean of
    `M (x) M`, so one matmul scores a whole grid of rotations; finer grids follow. `_RELUCTANCE`
    is the share of the score that a turn must gain per squared radian, which leaves a shape
    without a clear frame as it is.
    """
    shapes = thin_directions(covariance).flatten(1)
    moments = pool((shapes[:, :, None] * shapes[:, None]).flatten(1), packing)[1].view(-1, 9, 9).double()
    price = _RELUCTANCE * moments.diagonal(dim1=1, dim2=2).sum(dim=1, keepdim=True) + 1e-9
    frame = torch.eye(3, dtype=torch.float64, device=moments.device).expand(len(moments), 3, 3)
    for reach, steps in ((0.9, 8), (0.12, 4), (0.03, 3)):
        turns, weights = _grid(reach, steps, moments.device)
        both = torch.einsum("bia,bjc->bijac", frame, frame).reshape(-1, 9, 9)
        closeness = frame.mT.flatten(1) @ turns.flatten(1).T  # the trace: 3 - angle^2 for small turns
        frame = frame @ turns[((both.mT @ moments @ both).flatten(1) @ weights + price * closeness).argmax(dim=1)]
    return frame.to(covariance.dtype)


@functools.cache
def _grid(reach: float, steps: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Rotations by up to `reach` radians, and the weights `(81, G)` that score each."""
    vectors = torch.cartesian_prod(*[torch.linspace(-reach, reach, 2 * steps + 1, dtype=torch.float64)] * 3)
    vectors = vectors[vectors.norm(dim=1) <= reach * 1.001]
    turns = torch.matrix_exp(torch.linalg.cross(torch.eye(3, dtype=torch.float64)[None], vectors[:, None]))
    weights = torch.einsum("gak,gbk,gck,gdk->abcdg", turns, turns, turns, turns).flatten(0, 3)
    return turns.to(device), weights.to(device)
