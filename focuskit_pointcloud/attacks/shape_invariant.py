"""The white-box Shape-Invariant attack (Huang et al., 2022)."""

import math

import torch

from focuskit_pointcloud.attacks.base import Count, Crafted, Hinged, Size
from focuskit_pointcloud.attacks.task import Task, gradient
from focuskit_pointcloud.ops.dense import direction, normals, tangent


class ShapeInvariant(Hinged):
    """Gradient steps within each point's tangent plane, of length `step_size sqrt(3N)` over the cloud."""

    name = "shape-invariant"

    epsilon: Size = 0.16
    steps: Count = 50
    step_size: Size = 0.07

    def craft(self, task: Task) -> Crafted:
        offsets, stride = torch.zeros_like(task.points), self.step_size * math.sqrt(task.points[0].numel())
        for _ in range(self.steps):
            points = (task.points + offsets).requires_grad_()
            slope = gradient(self.hinge(task.margin(task.logits(points))), points)
            offsets = self.clip(offsets - stride * direction(tangent(slope, normals(points))))
        return Crafted(offsets)
