"""AdvPC (Hamdi et al., 2020)."""

import torch
from pydantic import Field
from torch import Tensor

from focuskit_pointcloud.attacks.autoencoder import shipped_autoencoder
from focuskit_pointcloud.attacks.base import Crafted, Size
from focuskit_pointcloud.attacks.optimised import Optimised
from focuskit_pointcloud.attacks.task import Task
from focuskit_pointcloud.ops.dense import length


class AdvPC(Optimised):
    """Fools the model on the cloud and, with the share `gamma` of the loss, on its reconstruction."""

    name = "advpc"

    epsilon: Size = 0.18
    gamma: float = Field(default=0.25, ge=0, lt=1)
    penalty: Size = 0.1

    def craft(self, task: Task) -> Crafted:
        autoencoder = shipped_autoencoder(task.points.device)

        def objective(offsets: Tensor) -> tuple[Tensor, Tensor]:
            points = task.points + offsets
            rebuilt = self.hinge(task.margin(task.logits(autoencoder(points))))
            return task.logits(points), self.gamma * rebuilt + self.penalty * length(offsets)

        return Crafted(self.search(task, torch.zeros_like(task.points), objective))

    def loss(self, task: Task, logits: Tensor) -> Tensor:
        return (1 - self.gamma) * super().loss(task, logits)
