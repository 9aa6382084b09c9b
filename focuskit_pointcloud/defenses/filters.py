"""Defenses that drop points: at random, as outliers, or by influence."""

import torch
from torch import Tensor

from focuskit.refocus.filter import adaptive_count, random_subset
from focuskit.support.errors import FocuskitError, whole
from focuskit_pointcloud.attacks.victim import Defense
from focuskit_pointcloud.defenses.base import Filter
from focuskit_pointcloud.ops.dense import spacing


@torch.no_grad()
def inliers(points: Tensor, mask: Tensor, k: int = 2, alpha: float = 1.1) -> Tensor:
    """The points whose mean squared distance to `k` neighbours is at most `mean + alpha sd`."""
    values, sizes = spacing(points, k, mask).double().masked_fill(~mask, 0), mask.sum(dim=1, keepdim=True)
    centred = (values - values.sum(dim=1, keepdim=True) / sizes) * mask
    sd = (centred.square().sum(dim=1, keepdim=True) / (sizes - 1).clamp(min=1)).sqrt()
    return mask & (centred <= alpha * sd + 1e-12)


class SRS(Filter):
    """Simple random sampling: drops this share of the points."""

    draws_randomly = True

    def __init__(self, inner: Defense, share: float = 0.3) -> None:
        super().__init__(inner)
        if not 0 <= share < 1:
            raise FocuskitError(f"the share to drop must be from 0 to below 1, got {share}")
        self.share = share

    def select(self, points: Tensor, mask: Tensor) -> Tensor:
        sizes = mask.sum(dim=1)
        return random_subset(mask, (sizes - (self.share * sizes.double()).long()).clamp(min=self.plain.min_elements))


class SOR(Filter):
    """Statistical outlier removal; see `inliers`."""

    def __init__(self, inner: Defense, k: int = 2, alpha: float = 1.1) -> None:
        super().__init__(inner)
        if alpha < 0:
            raise FocuskitError(f"alpha must not be negative, got {alpha}")
        self.k, self.alpha = whole("k", k), alpha

    def select(self, points: Tensor, mask: Tensor) -> Tensor:
        return inliers(points, mask, self.k, self.alpha)


class MedianOR(Filter):
    """Drops points whose mean squared distance to `k` neighbours is over `ratio` times the median.

    Far outliers raise SOR's threshold and so let nearer ones in. They do not move a median.
    """

    def __init__(self, inner: Defense, k: int = 2, ratio: float = 5.0) -> None:
        super().__init__(inner)
        if ratio < 1:
            raise FocuskitError(f"the ratio must be at least 1, got {ratio}")
        self.k, self.ratio = whole("k", k), ratio

    def select(self, points: Tensor, mask: Tensor) -> Tensor:
        values = spacing(points, self.k, mask).masked_fill(~mask, torch.inf)
        median = values.sort(dim=1).values.gather(1, mask.sum(dim=1, keepdim=True) // 2)
        return values <= self.ratio * median


class Refocus(Filter):
    """Keeps the `count` least influential points, or by default `floor((1 - f) N)` of them."""

    def __init__(self, inner: Defense, count: int | None = None) -> None:
        super().__init__(inner)
        self.count = None if count is None else whole("the count to keep", count)

    def select(self, points: Tensor, mask: Tensor) -> Tensor:
        reading = self.plain.refocuser.read(points, mask)
        return self.plain.refocuser.keep(reading, self.count or adaptive_count(reading.focus, reading.sizes))
