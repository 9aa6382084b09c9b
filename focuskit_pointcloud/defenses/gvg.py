"""Gather-vector guidance (Dong et al., 2020), as a filter for any model with point features."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from focuskit.data.batch import cache_sized, full_mask
from focuskit.data.samples import Samples
from focuskit.refocus.filter import keep_least
from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.attacks.victim import Defense
from focuskit_pointcloud.defenses.base import Filter, Trained
from focuskit_pointcloud.models.layers import PointLinear


class GvG(Filter, Trained):
    """Each point's features vote for the cloud's centroid, and points whose vote misses are dropped.

    The threshold is this `quantile` of the misses on clean training clouds.
    """

    learning_rate = 3e-3
    threshold: Tensor

    def __init__(self, inner: Defense, quantile: float = 0.95) -> None:
        super().__init__(inner)
        if not 0 < quantile <= 1:
            raise FocuskitError(f"the quantile must be above 0 and at most 1, got {quantile}")
        self.quantile, channels = quantile, self.plain.example()[1].shape[2]
        self.gather = nn.Sequential(nn.LayerNorm(channels), PointLinear(channels, 64), nn.ReLU(), nn.Linear(64, 3))
        self.register_buffer("threshold", torch.tensor(torch.inf))

    def misses(self, points: Tensor, mask: Tensor) -> Tensor:
        """How far each point's vote lands from the centroid, `(B, N)`."""
        with torch.no_grad():
            features = self.plain.logits_and_features(points, mask)[1]
        centre = (points * mask[..., None]).sum(dim=1, keepdim=True) / mask.sum(dim=1)[:, None, None]
        return (points + self.gather(features) - centre).norm(dim=2)

    def select(self, points: Tensor, mask: Tensor) -> Tensor:
        misses = torch.cat([self.misses(points[part], mask[part]) for part in cache_sized(points)])
        count = (mask & (misses <= self.threshold)).sum(dim=1).maximum(mask.sum(dim=1) // 4)
        return keep_least(misses, misses, mask, count.clamp(min=self.plain.min_elements))

    def loss(self, points: Tensor, labels: Tensor) -> Tensor:
        return self.misses(points, full_mask(points, None)).mean()

    def trainable(self) -> Iterator[nn.Parameter]:
        return self.gather.parameters()

    def fit(self, samples: Samples, steps: int) -> None:
        super().fit(samples, steps)
        batches = samples.sample(64, seed=0).to(self.threshold.device).batches(8)
        misses = torch.cat([self.misses(batch.elements, batch.valid)[batch.valid] for batch in batches])
        self.threshold.copy_(misses.quantile(self.quantile))
