"""Influence that also knows how alone a point is."""

from torch import Tensor

from focuskit.influence import ArgmaxCount, Influence
from focuskit.network import Network
from focuskit_pointcloud.ops import knn, pack

_NEIGHBOURS = 3


class VotesByArea(ArgmaxCount):
    """`I_j = (1 + ln(1 + votes_j)) r_j^2`, with `r_j` the mean distance to the 3 nearest other points.

    `r^2` is the area that a point stands for alone. Votes cannot tell a chair's foot from a stray
    point, since both win many channels; but the foot has neighbours that bear it out.
    """

    def measure(self, network: Network, elements: Tensor, mask: Tensor) -> Influence:
        votes, nearness, logits = super().measure(network, elements, mask)
        points, packing = pack(elements[..., :3].float(), None if mask.all() else mask)
        distances = (points[knn(points, packing, 1 + _NEIGHBOURS)[:, 1:]] - points[:, None]).norm(dim=2)
        area = packing.unpack(distances.mean(dim=1, keepdim=True).square())[..., 0]
        return Influence((1 + votes.log1p()) * area, nearness, logits)
