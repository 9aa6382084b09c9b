"""Projected gradient descent within a bound on each coordinate (Madry et al., 2018)."""

import math
from collections.abc import Callable
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from focuskit_pointcloud.attacks.base import Count, Crafted, Hinged, Size
from focuskit_pointcloud.attacks.task import Task, gradient
from focuskit_pointcloud.ops.dense import direction, take

Build = Callable[[Tensor, Tensor], Tensor]
"""From rows of the batch `(A,)` and their offsets `(A, M, 3)` to those rows' attacked clouds."""


class PGD(Hinged):
    """Steps along the gradient's sign from random starts, and keeps each cloud's worst iterate.

    When the gradients are the victim's own, a cloud leaves the search as soon as it is fooled.
    With a surrogate every cloud takes all steps, since a deeper error transfers better.

    Attributes:
        step_size: The first step, as a share of `epsilon`. Later steps shrink along a cosine.
        momentum: The share of the earlier gradients that is carried over. It evens out the jumps
            that a gradient makes when a point's neighbours change.
        restarts: The number of random starts, each of which takes `steps` steps.
    """

    name = "pgd"

    epsilon: Size = 0.05
    steps: Count = 200
    step_size: Size = 0.5
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.8
    restarts: Count = 2

    def craft(self, task: Task) -> Crafted:
        return Crafted(self.search(task, task.points, lambda rows, offsets: task.points[rows] + offsets))

    def heading(self, trend: Tensor, slope: Tensor, offsets: Tensor) -> Tensor:
        """Return the direction `(A, M, 3)` of a step, given the margin's gradient with and without momentum."""
        return -trend.sign()

    def search(self, task: Task, like: Tensor, build: Build) -> Tensor:
        """Return the offsets, in the shape of `like`, with the least margin."""
        goal = self.goal if task.surrogate is task.victim else -torch.inf
        best = torch.zeros_like(like)
        everyone = torch.arange(len(like), device=like.device)
        with torch.no_grad():
            least = task.margin(task.logits(build(everyone, best))).mean(dim=0)
        for _ in range(self.restarts):
            offsets = torch.empty_like(like).uniform_(-self.epsilon, self.epsilon)
            trend = torch.zeros_like(like)
            for step in range(self.steps + 1):
                rows = everyone[least > goal]
                if not len(rows):
                    return best
                part, own = task[rows], offsets[rows].requires_grad_()
                logits = part.logits(build(rows, own))
                slope = gradient(part.margin(logits, soft=True).mean(dim=0), own)
                margins, own = part.margin(logits.detach()).mean(dim=0), own.detach()
                better = margins < least[rows]
                best[rows[better]], least[rows[better]] = own[better], margins[better]
                trend[rows] = self.momentum * trend[rows] + direction(slope)
                stride = self.epsilon * self.step_size * (1 + math.cos(math.pi * step / self.steps)) / 2
                offsets[rows] = self.clip(own + stride * self.heading(trend[rows], slope, own))
        return best


class PGDAdd(PGD):
    """PGD on `added` new points, each within `epsilon` of the point that it copies. The cloud itself stays.

    A new point that gets no gradient, as when a filter drops it, steps back towards the cloud
    until it counts again.
    """

    name = "pgd-add"

    epsilon: Size = 0.2
    added: Count = 128

    @property
    def size_change(self) -> int:
        return self.added

    def heading(self, trend: Tensor, slope: Tensor, offsets: Tensor) -> Tensor:
        return -torch.where(slope.any(dim=2, keepdim=True), trend, offsets).sign()

    def craft(self, task: Task) -> Crafted:
        clean = task.points
        sources = torch.randint(clean.shape[1], (len(clean), self.added), device=clean.device)
        copies = take(clean, sources)
        offsets = self.search(task, copies, lambda rows, own: torch.cat([clean[rows], copies[rows] + own], dim=1))
        places = torch.arange(clean.shape[1], device=clean.device).expand(len(clean), -1)
        return Crafted(torch.cat([torch.zeros_like(clean), offsets], dim=1), torch.cat([places, sources], dim=1))
