"""The Carlini-Wagner search that several attacks share."""

from collections.abc import Callable

import torch
from torch import Tensor

from focuskit_pointcloud.attacks.base import Count, Hinged, Size
from focuskit_pointcloud.attacks.task import Task, gradient

Objective = Callable[[Tensor], tuple[Tensor, Tensor]]
"""From the variable to the logits `(draws, B, classes)` and the distortion `(B,)`."""


class Optimised(Hinged):
    """Adam on `loss + weight * distortion`, keeping the least distorted success.

    Over several `rounds`, each cloud's weight doubles until a round fails, and is then bisected.
    A cloud that never reaches the goal keeps the iterate that came nearest.
    """

    step_size: Size = 0.01
    rounds: Count = 1
    weight: Size = 1.0

    def loss(self, task: Task, logits: Tensor) -> Tensor:
        """The classification term, `(B,)`."""
        return self.hinge(task.margin(logits))

    def search(
        self,
        task: Task,
        like: Tensor,
        objective: Objective,
        project: Callable[[Tensor], Tensor] | None = None,
        noise: float = 1e-7,
    ) -> Tensor:
        """The best variable `(B, M, C)`. Each round starts at `like` plus `noise`."""
        project = project or self.clip
        weight = like.new_full(like.shape[:1], self.weight)
        low, high = torch.zeros_like(weight), torch.full_like(weight, torch.inf)
        best, least_short, least_distortion = like, high, high
        for _ in range(self.rounds):
            variable = project(like + noise * torch.randn_like(like)).requires_grad_()
            optimizer = torch.optim.Adam([variable], self.step_size)
            reached = torch.zeros_like(weight, dtype=torch.bool)
            for _ in range(self.steps + 1):
                logits, distortion = objective(variable)
                variable.grad = gradient(self.loss(task, logits) + weight * distortion, variable)
                with torch.no_grad():
                    short = (task.margin(logits).mean(dim=0) - self.goal).relu()
                    better = (short < least_short) | ((short == least_short) & (distortion < least_distortion))
                    best = torch.where(better[:, None, None], variable, best)
                    least_short = torch.where(better, short, least_short)
                    least_distortion = torch.where(better, distortion, least_distortion)
                    reached |= short == 0
                    optimizer.step()
                    variable.copy_(project(variable))
            low, high = torch.where(reached, weight, low), torch.where(reached, high, weight)
            weight = torch.where(high.isinf(), 2 * weight, (low + high) / 2)
        return best
