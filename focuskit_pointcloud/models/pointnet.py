"""PointNet (Qi et al., 2017): one network applied to every point, then a maximum."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from focuskit_pointcloud.models.base import PointClassifier
from focuskit_pointcloud.models.layers import Norm, PointLayer, classifier_head
from focuskit_pointcloud.ops import Packing, pool
from focuskit_pointcloud.ops.padding import transform


class SharedMLP(nn.ModuleList):
    """Point layers with a ReLU between them, and none after the last."""

    def __init__(self, *widths: int, bias: bool) -> None:
        super().__init__(PointLayer(*pair, bias) for pair in pairwise(widths))

    def forward(self, x: Tensor) -> Tensor:
        for at, layer in enumerate(self):
            x = layer(x.relu_() if at else x)
        return x


class PointNet(PointClassifier):
    """Without T-Nets, as in the DGCNN and Refocusing repositories: 696,168 parameters at 40 classes."""

    slope = 0.0
    pools_mean = False

    def __init__(self, num_classes: int = 40, dropout: float = 0.5) -> None:
        super().__init__()
        self.embed = SharedMLP(3, 64, 64, 64, 128, 1024, bias=False)
        self.head = classifier_head(1024, 512, num_classes, dropout=dropout, slope=0)

    def encode(self, points: Tensor, packing: Packing) -> Tensor:
        return self.embed(points)


class TNet(nn.Module):
    """Predicts a `(B, C, C)` matrix from each cloud's `C`-wide rows."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.embed = SharedMLP(channels, 64, 128, 1024, bias=True)
        self.head = classifier_head(1024, 512, 256, channels**2, dropout=0, slope=0, first_bias=True)

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        return self.matrices(pool(self.embed(x), packing, 0)[0], x.shape[1])

    def matrices(self, pooled: Tensor, channels: int) -> Tensor:
        """The identity plus what the head makes of the pooled features."""
        return self.head(pooled).unflatten(1, (channels, channels)) + torch.eye(channels, device=pooled.device)


class PointNetTNet(PointClassifier):
    """With a T-Net on the points and, if `feature_transform`, another on the first features.

    In training, the feature T-Net's regulariser `0.001 mean |T T^T - I|` adds its gradient to that
    of any loss, so that no training loop has to know of it.
    """

    slope = 1.0
    pools_mean = False

    def __init__(self, num_classes: int = 40, feature_transform: bool = True, dropout: float = 0.4) -> None:
        super().__init__()
        self.align_points = TNet(3)
        self.lift = PointLayer(3, 64, bias=True)
        self.align_features = TNet(64) if feature_transform else None
        self.embed = SharedMLP(64, 128, 1024, bias=True)
        self.head = nn.Sequential(
            *(nn.Linear(1024, 512), Norm(512), nn.ReLU()),
            *(nn.Linear(512, 256), nn.Dropout(dropout), Norm(256), nn.ReLU()),
            nn.Linear(256, num_classes),
        )

    def encode(self, points: Tensor, packing: Packing) -> Tensor:
        x = self.lift(transform(points, self.align_points(points, packing), packing)).relu_()
        if self.align_features is not None:
            matrices = self.align_features(x, packing)
            if self.training and matrices.requires_grad:
                pull = torch.func.grad(orthogonality_penalty)(matrices.detach())
                matrices.register_hook(lambda grad: grad + pull)
            x = transform(x, matrices, packing)
        return self.embed(x)


def orthogonality_penalty(matrices: Tensor) -> Tensor:
    """`0.001` times the batch mean of the Frobenius norm of `T T^T - I`."""
    identity = torch.eye(matrices.shape[1], device=matrices.device)
    return 1e-3 * torch.linalg.matrix_norm(matrices @ matrices.mT - identity).mean()
