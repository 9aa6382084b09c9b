"""Edits that drop the points which lie far from their neighbours."""

from dataclasses import dataclass

import torch
from torch import Tensor

from focuskit.refocus.policy import Draft, Filter
from focuskit.support.errors import FocuskitError, whole
from focuskit_pointcloud.ops.dense import spacing


def coordinates(elements: Tensor) -> Tensor:
    """The x, y and z of points `(B, N, C)`, which are their first three channels, in float32."""
    if elements.ndim != 3 or elements.shape[2] < 3 or not elements.is_floating_point():
        raise FocuskitError(f"this edit is for points (B, N, 3), got elements of shape {tuple(elements.shape)}")
    return elements[..., :3].float()


@torch.no_grad()
def inliers(points: Tensor, mask: Tensor, k: int = 2, alpha: float = 1.1) -> Tensor:
    """The points whose mean squared distance to `k` neighbours is at most `mean + alpha sd`."""
    values, sizes = spacing(points, k, mask).double().masked_fill(~mask, 0), mask.sum(dim=1, keepdim=True)
    centred = (values - values.sum(dim=1, keepdim=True) / sizes) * mask
    sd = (centred.square().sum(dim=1, keepdim=True) / (sizes - 1).clamp(min=1)).sqrt()
    return mask & (centred <= alpha * sd + 1e-12)


@dataclass(frozen=True)
class SOR(Filter):
    """Statistical outlier removal as DUP-Net has it; see `inliers`."""

    keyword = "sor"

    k: int = 2
    alpha: float = 1.1

    def __post_init__(self) -> None:
        whole("k", self.k)
        if self.alpha < 0:
            raise FocuskitError(f"alpha must not be negative, got {self.alpha}")

    def keep(self, draft: Draft) -> Tensor:
        return inliers(coordinates(draft.elements), draft.mask, self.k, self.alpha)


@dataclass(frozen=True)
class MedianOR(Filter):
    """Drops points whose mean squared distance to `k` neighbours is over `ratio` times the median.

    Far outliers raise SOR's threshold and so let nearer ones in. They do not move a median.
    """

    keyword = "median-or"

    k: int = 2
    ratio: float = 5.0

    def __post_init__(self) -> None:
        whole("k", self.k)
        if self.ratio < 1:
            raise FocuskitError(f"the ratio must be at least 1, got {self.ratio}")

    def keep(self, draft: Draft) -> Tensor:
        values = spacing(coordinates(draft.elements), self.k, draft.mask).masked_fill(~draft.mask, torch.inf)
        median = values.sort(dim=1).values.gather(1, draft.mask.sum(dim=1, keepdim=True) // 2)
        return values <= self.ratio * median
