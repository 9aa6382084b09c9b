"""The kNN attack (Tsai et al., 2020), which avoids making outliers."""

import torch
from torch import Tensor

from focuskit_pointcloud.attacks.base import Count, Crafted, Size
from focuskit_pointcloud.attacks.optimised import Optimised
from focuskit_pointcloud.attacks.task import Task
from focuskit_pointcloud.ops.dense import gaps, normals, spacing, tangent


class KNN(Optimised):
    """Pays for the Chamfer distance and for points far from their five neighbours, and never moves inwards."""

    name = "knn"
    norm = "point"

    epsilon: Size = 0.8
    steps: Count = 400
    step_size: Size = 0.001
    confidence: Size = 5.0
    chamfer_weight: Size = 10.0
    knn_weight: Size = 0.5

    def craft(self, task: Task) -> Crafted:
        outward = normals(task.points)

        def objective(offsets: Tensor) -> tuple[Tensor, Tensor]:
            points = task.points + offsets
            apart = spacing(points, 5)
            lonely = apart > apart.mean(dim=1, keepdim=True) + 1.05 * apart.std(dim=1, keepdim=True)
            cost = self.chamfer_weight * gaps(points, task.points) + self.knn_weight * apart * lonely
            return task.logits(points), cost.mean(dim=1)

        def project(offsets: Tensor) -> Tensor:
            inward = (offsets * outward).sum(dim=2, keepdim=True) < 0
            return self.clip(torch.where(inward, tangent(offsets, outward), offsets))

        return Crafted(self.search(task, torch.zeros_like(task.points), objective, project))
