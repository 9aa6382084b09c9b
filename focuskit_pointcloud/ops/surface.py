"""The surface about each point, as its nearest neighbours show it."""

from typing import NamedTuple

import torch
from torch import Tensor

from focuskit.kernels import array, backend
from focuskit.kernels.memo import recall
from focuskit_pointcloud.ops.knn import knn
from focuskit_pointcloud.ops.neighbour_sum import neighbour_sum
from focuskit_pointcloud.ops.packing import Packing

_NEIGHBOURS = 20


class LocalSurface(NamedTuple):
    """For each packed point.

    Attributes:
        nearest: its 20 nearest points, `(P, 20)`, as `knn` gives them.
        centre: their mean, `(P, 3)`.
        thin: a traceless matrix `(P, 3, 3)`: about `n n' - I/3` on a plane with normal `n`, 0 in a blob.
    """

    nearest: Tensor
    centre: Tensor
    thin: Tensor

    def to_plane(self, points: Tensor) -> Tensor:
        """The step `(P, 3)` from each point onto its neighbours' plane. Without a clear plane, it is shorter."""
        offset = self.centre - points
        return (offset[:, None] @ self.thin)[:, 0] + offset / 3


def surface(points: Tensor, packing: Packing) -> LocalSurface:
    """On the CPU, a network, its influence and its policy share one search."""
    if points.requires_grad or backend(points) != "numba":
        return _measure(points, packing)
    return recall((LocalSurface, packing.sizes.tobytes(), array(points).tobytes()), lambda: _measure(points, packing))


def _measure(points: Tensor, packing: Packing) -> LocalSurface:
    index, products = knn(points, packing, _NEIGHBOURS), (points[:, :, None] * points[:, None]).flatten(1)
    moments = neighbour_sum(torch.cat([points, products], dim=1), index, packing) / _NEIGHBOURS
    centre = moments[:, :3]
    covariance = moments[:, 3:].unflatten(1, (3, 3)) - centre[:, :, None] * centre[:, None]
    adjugate = torch.linalg.cross(covariance.roll(-1, dims=1), covariance.roll(-2, dims=1))
    trace = adjugate.diagonal(dim1=1, dim2=2).sum(dim=1)[:, None, None]
    return LocalSurface(
        index, centre, (adjugate - trace * torch.eye(3, device=trace.device) / 3) / trace.clamp(min=1e-10)
    )
