"""The minimal attack (Kim et al., 2021), which moves few points."""

import torch
from torch import Tensor

from focuskit_pointcloud.attacks.base import Count, Crafted, Size
from focuskit_pointcloud.attacks.optimised import Optimised
from focuskit_pointcloud.attacks.task import Task
from focuskit_pointcloud.ops.dense import hausdorff


class Minimal(Optimised):
    """Each point moves by `gate * offset`, at the cost of the gates' sum and the Hausdorff distance."""

    name = "minimal"

    steps: Count = 250
    gate_weight: Size = 0.15
    hausdorff_weight: Size = 50.0

    def craft(self, task: Task) -> Crafted:
        def objective(variable: Tensor) -> tuple[Tensor, Tensor]:
            points = task.points + _offsets(variable)
            gates, farthest = variable[..., 3].sum(dim=1), hausdorff(points, task.points)
            return task.logits(points), self.gate_weight * gates + self.hausdorff_weight * farthest

        def project(variable: Tensor) -> Tensor:
            return torch.cat([self.clip(variable[..., :3]), variable[..., 3:].clamp(0, 1)], dim=2)

        start = torch.cat([torch.zeros_like(task.points), torch.rand_like(task.points[..., :1]).round()], dim=2)
        return Crafted(_offsets(self.search(task, start, objective, project)))


def _offsets(variable: Tensor) -> Tensor:
    return variable[..., :3] * variable[..., 3:]
