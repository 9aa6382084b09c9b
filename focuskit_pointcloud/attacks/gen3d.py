"""The two attacks of Xiang et al. (2019): shifting points, and adding them."""

import torch
from torch import Tensor

from focuskit_pointcloud.attacks.base import Count, Crafted, Size
from focuskit_pointcloud.attacks.optimised import Optimised
from focuskit_pointcloud.attacks.task import Task
from focuskit_pointcloud.ops.dense import gaps, length, take


class Gen3DPert(Optimised):
    """Shifts all points, at the cost of the shift's L2 norm."""

    name = "gen3d-pert"

    steps: Count = 200
    step_size: Size = 0.001
    weight: Size = 0.1

    def craft(self, task: Task) -> Crafted:
        def objective(offsets: Tensor) -> tuple[Tensor, Tensor]:
            return task.logits(task.points + offsets), length(offsets)

        return Crafted(self.search(task, torch.zeros_like(task.points), objective))


class Gen3DAdd(Optimised):
    """Adds copies of the points with the largest gradients and moves them, at the cost of their Chamfer distance."""

    name = "gen3d-add"

    steps: Count = 400
    step_size: Size = 0.001
    weight: Size = 400.0
    added: Count = 256

    @property
    def size_change(self) -> int:
        return self.added

    def craft(self, task: Task) -> Crafted:
        clean = task.points
        seeds = task.slope(clean).norm(dim=2).argsort(dim=1, descending=True, stable=True)[:, : self.added]
        copies = take(clean, seeds)

        def objective(offsets: Tensor) -> tuple[Tensor, Tensor]:
            added = copies + offsets
            return task.logits(torch.cat([clean, added], dim=1)), gaps(added, clean).mean(dim=1)

        offsets = torch.cat([torch.zeros_like(clean), self.search(task, torch.zeros_like(copies), objective)], dim=1)
        own = torch.arange(clean.shape[1], device=clean.device).expand(len(clean), -1)
        return Crafted(offsets, torch.cat([own, seeds], dim=1))
