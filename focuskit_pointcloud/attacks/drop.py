"""Dropping the most salient points (Zheng et al., 2019)."""

import torch

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.attacks.base import Attack, Count, Crafted, Size
from focuskit_pointcloud.attacks.task import Task
from focuskit_pointcloud.ops.dense import take


class Drop(Attack):
    """Removes, over `rounds`, the points whose move to the cloud's median would hurt most.

    The saliency is `-r (x - c) . g`, with `c` the median, `r = |x - c|` and `g` the loss's gradient.
    """

    name = "drop"
    can_target = False

    epsilon: Size = 0.0
    dropped: Count = 200
    rounds: Count = 20

    @property
    def size_change(self) -> int:
        return -self.dropped

    def craft(self, task: Task) -> Crafted:
        clouds, size, _ = task.points.shape
        if size - self.dropped < task.victim.plain.min_elements:
            raise FocuskitError(f"dropping {self.dropped} of {size} points leaves too few for the model")
        points, index = task.points, torch.arange(size, device=task.points.device).expand(clouds, -1)
        for number in range(1, self.rounds + 1):
            outward = points - points.median(dim=1, keepdim=True).values
            saliency = outward.norm(dim=2) * (outward * task.slope(points)).sum(dim=2)
            staying = saliency.argsort(dim=1, stable=True)[:, : size - self.dropped * number // self.rounds]
            index = index.gather(1, staying.sort(dim=1).values)
            points = take(task.points, index)
        return Crafted(torch.zeros_like(points), index)
