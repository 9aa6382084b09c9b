"""PointCNN with top-k over all pairs and a sampling loop in every layer."""

import torch
from torch import Tensor

from focuskit_pointcloud.models.pointcnn import PointCNN
from focuskit_pointcloud.ops import pack


class PlainPointCNN(PointCNN):
    """Takes the same weights as `PointCNN`, no mask, and clouds of at least 48 points."""

    def forward(self, points: Tensor) -> Tensor:  # type: ignore[override]
        points = pack(points)[0].view_as(points)  # so that sampling starts from the same point
        x, cloud = points[..., :0], torch.arange(len(points), device=points.device)[:, None, None]
        for layer in self.layers:
            centres = _farthest(points, min(layer.queries, points.shape[1])) if layer.queries else points
            distance = (centres[:, :, None] - points[:, None]).square().sum(dim=3)
            index = distance.topk(layer.k * layer.dilation, largest=False).indices[..., :: layer.dilation]
            offsets = points[cloud, index] - centres[:, :, None]
            x = layer(offsets.flatten(0, 1), x[cloud, index].flatten(0, 1)).unflatten(0, index.shape[:2])
            points = centres
        return self.head(self.embed(torch.cat([self.position(points), x], dim=2)).mean(dim=1))


def _farthest(points: Tensor, count: int) -> Tensor:
    chosen, gap = [points[:, :1]], torch.full_like(points[..., :1], torch.inf)
    for _ in range(count - 1):
        gap = gap.minimum((points - chosen[-1]).square().sum(dim=2, keepdim=True))
        chosen.append(points.take_along_dim(gap.argmax(dim=1, keepdim=True), dim=1))
    return torch.cat(chosen, dim=1)
