"""Classifiers from `(B, N, 3)` points and an optional `(B, N)` mask to logits."""

from collections.abc import Callable

from torch import nn

from focuskit_pointcloud.models.base import PointClassifier
from focuskit_pointcloud.models.compact import Compact
from focuskit_pointcloud.models.dgcnn import DGCNN

__all__ = ["ARCHITECTURES", "DGCNN", "Compact", "PointClassifier"]

ARCHITECTURES: dict[str, Callable[..., nn.Module]] = {"compact": Compact, "dgcnn": DGCNN}
