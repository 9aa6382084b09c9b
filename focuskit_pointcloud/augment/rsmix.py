"""RSMix (Lee et al., 2021): a ball of one cloud replaced by a ball of another, both undistorted."""

import torch
from torch import Tensor


def rsmix(points: Tensor, generator: torch.Generator) -> tuple[Tensor, Tensor, Tensor]:
    """The mixed clouds `(B, N, 3)`, each one's partner `(B,)`, and the share of points it has from the partner.

    The batch shares one radius, uniform in (0, 1). A ball holds at most half of a cloud. The
    partner's ball is thinned or repeated to the number of points that it replaces.
    """
    clouds, size, _ = points.shape

    def uniform(*shape: int) -> Tensor:
        return torch.rand(shape, generator=generator, device=generator.device).to(points.device)

    def ball(x: Tensor) -> tuple[Tensor, Tensor]:
        """Offsets from a random point, and a random half of the cloud at most that lies within the radius."""
        order = uniform(clouds, size).argsort(dim=1)
        offsets = x - x.take_along_dim(order[:, :1, None], dim=1)
        inside = (offsets.norm(dim=2) <= radius).gather(1, order)
        return offsets, inside.scatter(1, order, inside & (inside.cumsum(dim=1) <= max(1, size // 2)))

    radius, partner = uniform(), uniform(clouds).argsort()
    (own_offsets, removed), (offsets, given) = ball(points), ball(points[partner])
    donors, available = (uniform(clouds, size) - 1.0 * given).argsort(dim=1), given.sum(dim=1, keepdim=True)
    turn = (removed.cumsum(dim=1) - 1).clamp(min=0)
    turn = torch.where(turn < available, turn, (uniform(clouds, size) * available).long().minimum(available - 1))
    inserted = offsets.take_along_dim(donors.gather(1, turn)[..., None], dim=1) + (points - own_offsets)
    return torch.where(removed[..., None], inserted, points), partner, removed.sum(dim=1) / size
