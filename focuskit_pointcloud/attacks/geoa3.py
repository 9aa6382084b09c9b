"""GeoA3 (Wen et al., 2020), which keeps the surface's curvature."""

import torch
from torch import Tensor
from torch.nn import functional

from focuskit_pointcloud.attacks.base import Count, Crafted, Size
from focuskit_pointcloud.attacks.optimised import Optimised
from focuskit_pointcloud.attacks.task import Task
from focuskit_pointcloud.ops import nearest
from focuskit_pointcloud.ops.dense import gaps, neighbours, normals, take


def curvature(points: Tensor, normal: Tensor, k: int = 16) -> Tensor:
    """The mean of `|n . (q - p)| / |q - p|` over each point's neighbours `q`, `(B, N)`."""
    towards = functional.normalize(take(points, neighbours(points, k)) - points[:, :, None], dim=3, eps=1e-6)
    return (towards * normal[:, :, None]).sum(dim=3).abs().mean(dim=2)


class GeoA3(Optimised):
    """Cross-entropy, at the cost of the Chamfer and Hausdorff distances and the change in curvature."""

    name = "geoa3"

    steps: Count = 300
    rounds: Count = 10
    weight: Size = 10.0
    chamfer_weight: Size = 10.0
    hausdorff_weight: Size = 0.1
    curvature_weight: Size = 1.0

    def craft(self, task: Task) -> Crafted:
        clean, normal = task.points, normals(task.points)
        surface = torch.cat([clean, normal, curvature(clean, normal)[..., None]], dim=2)

        def objective(offsets: Tensor) -> tuple[Tensor, Tensor]:
            points = clean + offsets
            foot, borrowed, bend = take(surface, nearest(points, clean)).split(3, dim=2)
            away = (points - foot).square().sum(dim=2)
            distortion = (
                self.chamfer_weight * (away.mean(dim=1) + gaps(clean, points).mean(dim=1))
                + self.hausdorff_weight * away.amax(dim=1)
                + self.curvature_weight * (curvature(points, borrowed) - bend[..., 0]).square().mean(dim=1)
            )
            return task.logits(points), distortion

        return Crafted(self.search(task, torch.zeros_like(clean), objective, noise=1e-3))

    def loss(self, task: Task, logits: Tensor) -> Tensor:
        return functional.softplus(task.margin(logits, soft=True) + self.confidence).mean(dim=0)
