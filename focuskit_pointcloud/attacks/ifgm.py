"""The iterative fast gradient method, and its smoothed form."""

import torch
from torch import Tensor

from focuskit.data.batch import cache_sized
from focuskit_pointcloud.attacks.base import Count, Crafted, Iterative, Size
from focuskit_pointcloud.attacks.task import Task
from focuskit_pointcloud.ops.dense import direction


class IFGM(Iterative):
    """Steps of one length along the cross-entropy's gradient, normalised over the cloud (Liu et al., 2019)."""

    name = "ifgm"

    def craft(self, task: Task) -> Crafted:
        offsets = torch.zeros_like(task.points)
        for _ in range(self.steps):
            offsets = self.clip(offsets - self.step_size * direction(self.slope(task, task.points + offsets)))
        return Crafted(offsets)

    def slope(self, task: Task, points: Tensor) -> Tensor:
        """The gradient to follow."""
        return task.slope(points)


class Smooth(IFGM):
    """IFGM on the mean gradient over `copies` of the cloud, under uniform noise of width `noise`."""

    name = "smooth"

    copies: Count = 15
    noise: Size = 0.1

    def slope(self, task: Task, points: Tensor) -> Tensor:
        noisy = points + self.noise * (torch.rand(self.copies, *points.shape, device=points.device) - 0.5)
        slopes = [task.slope(noisy[part]) * len(noisy[part]) for part in cache_sized(noisy.flatten(1, 2))]
        return torch.cat(slopes).sum(dim=0)
