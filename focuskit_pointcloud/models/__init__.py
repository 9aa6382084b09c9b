"""Classifiers from `(B, N, 3)` points and an optional `(B, N)` mask to logits."""

from collections.abc import Callable

from torch import nn

from focuskit_pointcloud.models.base import PointClassifier
from focuskit_pointcloud.models.compact import Compact
from focuskit_pointcloud.models.dgcnn import DGCNN
from focuskit_pointcloud.models.gdanet import GDANet
from focuskit_pointcloud.models.pointcnn import PointCNN
from focuskit_pointcloud.models.pointnet import PointNet, PointNetTNet
from focuskit_pointcloud.models.rpc import RPC

__all__ = [
    "ARCHITECTURES",
    "DGCNN",
    "RPC",
    "Compact",
    "GDANet",
    "PointCNN",
    "PointClassifier",
    "PointNet",
    "PointNetTNet",
]

ARCHITECTURES: dict[str, Callable[..., nn.Module]] = {
    "compact": Compact,
    "dgcnn": DGCNN,
    "gdanet": GDANet,
    "pointcnn": PointCNN,
    "pointnet": PointNet,
    "pointnet-tnet": PointNetTNet,
    "rpc": RPC,
}
