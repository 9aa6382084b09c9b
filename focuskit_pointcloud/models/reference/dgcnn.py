"""DGCNN with top-k over all pairs and `(B, C, N, k)` edge tensors."""

import torch
from torch import Tensor
from torch.nn import functional

from focuskit_pointcloud.models.dgcnn import DGCNN
from focuskit_pointcloud.models.layers import EdgeConv, PointLayer


def neighbours(x: Tensor, k: int) -> Tensor:
    """The features `(B, C, N, k)` of each point's nearest points, for `x` of `(B, C, N)`."""
    rows = x.mT.contiguous()
    with torch.no_grad():
        squares = rows.square().sum(dim=2, keepdim=True)
        index = (2 * rows @ x - squares - squares.mT).topk(min(k, x.shape[2])).indices
    index = index + x.shape[2] * torch.arange(len(x), device=x.device)[:, None, None]
    return rows.flatten(0, 1)[index].permute(0, 3, 1, 2)


def convolve(layer: EdgeConv | PointLayer, x: Tensor) -> Tensor:
    """The layer's weights as a 1x1 convolution and batch norm on `(B, C, N, k)`."""
    norm = layer.norm
    x = functional.conv2d(x, layer.linear.weight[:, :, None, None], layer.linear.bias)
    return functional.batch_norm(
        x, norm.running_mean, norm.running_var, norm.weight, norm.bias, norm.training, norm.momentum, norm.eps
    )


class PlainDGCNN(DGCNN):
    """Takes the same weights as `DGCNN`, and no mask."""

    def logits_and_features(self, points: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        stages = [points.mT]
        for edge in self.edges:
            around = neighbours(stages[-1], self.k)
            centre = stages[-1][..., None].expand_as(around)
            edges = convolve(edge, torch.cat([around - centre, centre], dim=1))  # type: ignore[arg-type]
            stages.append(functional.leaky_relu(edges, 0.2).max(dim=3).values)
        features = functional.leaky_relu(convolve(self.embed, torch.cat(stages[1:], dim=1)[..., None])[..., 0], 0.2)
        return self.head(torch.cat([features.max(dim=2).values, features.mean(dim=2)], dim=1)), features.mT

    def forward(self, points: Tensor) -> Tensor:  # type: ignore[override]
        return self.logits_and_features(points)[0]
