"""The methods of `clean` as edits, for policies and defenses."""

from dataclasses import dataclass

import torch
from torch import Tensor

from focuskit.refocus.policy import Draft, Filter
from focuskit_pointcloud.methods.filters import coordinates
from focuskit_pointcloud.outliers.methods import Method, Radius, Surface


@dataclass(frozen=True)
class RemoveOutliers(Filter):
    """Drops the points that an outlier method scores above zero."""

    method: Method

    @property
    def name(self) -> str:
        return self.method.name

    def keep(self, draft: Draft) -> Tensor:
        kept = draft.mask.to("cpu", copy=True)
        for points, valid in zip(coordinates(draft.elements).cpu(), kept, strict=True):
            valid[valid.clone()] = torch.from_numpy(self.method(points[valid].numpy()) <= 0)
        return kept.to(draft.mask.device)


def surface(confidence: float = Surface.confidence) -> RemoveOutliers:
    """The edit of the method `surface`."""
    return RemoveOutliers(Surface(confidence))


def radius(k: int = Radius.k, radius: float | None = None) -> RemoveOutliers:
    """The edit of the method `radius`."""
    return RemoveOutliers(Radius(k, radius))
