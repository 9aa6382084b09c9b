"""What the plain twins share."""

import torch
from torch import Tensor

from focuskit_pointcloud.models.base import PointClassifier


class Plain(PointClassifier):
    """Takes the same weights as its fast twin, and no mask. A subclass supplies `features`."""

    reentrant = False  # the baseline runs as its authors run it

    def features(self, x: Tensor) -> Tensor:
        """Points `(B, 3, N)` to the activated features `(B, C, N)`."""
        raise NotImplementedError

    def logits_and_features(self, points: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        x = self.features(points.mT)
        top = x.max(dim=2).values
        return self.head(torch.cat([top, x.mean(dim=2)], dim=1) if self.pools_mean else top), x.mT

    def forward(self, points: Tensor) -> Tensor:  # type: ignore[override]
        return self.logits_and_features(points)[0]
