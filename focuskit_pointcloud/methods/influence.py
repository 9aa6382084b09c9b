"""Influence that weighs a point's votes by how little its neighbours bear it out.

Votes cannot tell a chair's foot from a stray point, since both win many channels.
"""

from abc import abstractmethod

import numpy as np
import torch
from torch import Tensor

from focuskit.influence import ArgmaxCount, Influence
from focuskit.kernels import array, backend, kernel
from focuskit.network import Network
from focuskit_pointcloud.ops import Packing, knn, neighbour_sum, pack, surface

_NEAREST = 3
_WEIGHT = 200  # a fifth of clean points then count double or more


class WeighedVotes(ArgmaxCount):
    """`ArgmaxCount`, with the votes passed through `weigh`."""

    @abstractmethod
    def weigh(self, standing: Tensor, points: Tensor, packing: Packing) -> Tensor:
        """The influence `(P, 1)` of packed points, from their `1 + ln(1 + votes)`. It has a gradient."""

    def scores(self, votes: Tensor, elements: Tensor, mask: Tensor | None = None) -> Tensor:
        """The influence `(B, N)` of points with these votes."""
        points, packing = pack(elements[..., :3].float(), mask)
        standing = 1 + votes.flatten().index_select(0, packing.source)[:, None].log1p()
        return packing.unpack(self.weigh(standing, points, packing))[..., 0]

    def measure(self, network: Network, elements: Tensor, mask: Tensor) -> Influence:
        votes, nearness, logits = super().measure(network, elements, mask)
        padded = torch.compiler.is_compiling() or not mask.all()
        return Influence(self.scores(votes, elements, mask if padded else None), nearness, logits)


class VotesByArea(WeighedVotes):
    """`I = (1 + ln(1 + votes)) r^2`, with `r` the mean distance to the 3 nearest other points."""

    keyword = "votes-by-area"

    def weigh(self, standing: Tensor, points: Tensor, packing: Packing) -> Tensor:
        return standing * _distances(points, knn(points, packing, 1 + _NEAREST)[:, 1:]).mean(dim=1, keepdim=True) ** 2


class VotesOffSurface(WeighedVotes):
    """`I = 1 + 200 (1 + ln(1 + votes)) h r^2 mean(r)^2`.

    `h` is a point's height over the plane through its 20 nearest points, and `r` its mean distance
    to the 3 nearest. The mean is over those 20, since stray points come in company. Lengths are in
    units of their mean distance to their own 20th, so uneven density alone changes little.
    """

    keyword = "votes-off-surface"

    def weigh(self, standing: Tensor, points: Tensor, packing: Packing) -> Tensor:
        local = surface(points, packing)
        index, centre, thin = local
        if backend(points) == "numba" and not (points.requires_grad or standing.requires_grad):
            units, gaps, strays = np.empty((3, len(points)), np.float32)
            _strays(array(points), array(index), array(centre), array(thin), units, gaps, strays)
            return 1 + _WEIGHT * standing * torch.from_numpy(strays)[:, None]

        def around(values: Tensor) -> Tensor:
            return neighbour_sum(values, index, packing) / index.shape[1]

        distances = _distances(points, index[:, [*range(1, 1 + _NEAREST), -1]])
        unit = around(distances.amax(dim=1, keepdim=True)).clamp(min=1e-6)
        gap = distances[:, :_NEAREST].mean(dim=1, keepdim=True) / unit
        square = (local.to_plane(points) * (centre - points)).sum(dim=1, keepdim=True)
        return 1 + _WEIGHT * standing * square.clamp(min=1e-20).sqrt() / unit * (gap * around(gap)).square()


def _distances(points: Tensor, index: Tensor) -> Tensor:
    return (points.index_select(0, index.flatten()).view(*index.shape, 3) - points[:, None]).norm(dim=2)


@kernel
def _strays(
    points: np.ndarray, index: np.ndarray, centre: np.ndarray, thin: np.ndarray, units: np.ndarray, gaps: np.ndarray,
    strays: np.ndarray,
) -> None:  # fmt: skip
    """Fill `strays` with the `h r^2 mean(r)^2` of `VotesOffSurface`. It serves as scratch space before that."""
    count, neighbours = index.shape
    for i in range(count):
        near, far = 0.0, 0.0
        for slot in range(1, 2 + _NEAREST):
            j = index[i, slot if slot <= _NEAREST else neighbours - 1]
            x, y, z = points[j, 0] - points[i, 0], points[j, 1] - points[i, 1], points[j, 2] - points[i, 2]
            distance = (x * x + y * y + z * z) ** 0.5
            near += distance if slot <= _NEAREST else 0.0
            far = distance if distance > far else far
        gaps[i], strays[i] = near / _NEAREST, far
    for i in range(count):
        total = 0.0
        for slot in range(neighbours):
            total += strays[np.uint64(index[i, slot])]
        units[i] = total / neighbours if total > 1e-6 * neighbours else 1e-6
        gaps[i] /= units[i]
    for i in range(count):
        total, square = 0.0, 0.0
        for slot in range(neighbours):
            total += gaps[np.uint64(index[i, slot])]
        for a in range(3):
            offset = centre[i, a] - points[i, a]
            square += offset * offset / 3
            for b in range(3):
                square += offset * thin[i, a, b] * (centre[i, b] - points[i, b])
        strays[i] = (square if square > 1e-20 else 1e-20) ** 0.5 / units[i] * (gaps[i] * total / neighbours) ** 2
