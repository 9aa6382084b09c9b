"""Influence that weighs a point's votes by how little its neighbours bear it out.

Votes cannot tell a chair's foot from a stray point, since both win many channels.
"""

from abc import abstractmethod

import torch
from torch import Tensor

from focuskit.influence import ArgmaxCount, Influence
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
        standing = 1 + votes.flatten()[packing.source, None].log1p()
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
        index, centre, thin = surface(points, packing)

        def around(values: Tensor) -> Tensor:
            return neighbour_sum(values, index, packing) / index.shape[1]

        distances, offset = _distances(points, index[:, [*range(1, 1 + _NEAREST), -1]]), centre - points
        unit = around(distances.amax(dim=1, keepdim=True)).clamp(min=1e-6)
        gap = distances[:, :_NEAREST].mean(dim=1, keepdim=True) / unit
        square = (((offset[:, None] @ thin)[:, 0] + offset / 3) * offset).sum(dim=1, keepdim=True)
        return 1 + _WEIGHT * standing * square.clamp(min=1e-20).sqrt() / unit * (gap * around(gap)).square()


def _distances(points: Tensor, index: Tensor) -> Tensor:
    return (points.index_select(0, index.flatten()).view(*index.shape, 3) - points[:, None]).norm(dim=2)
