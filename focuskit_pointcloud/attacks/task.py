"""What an attack is asked to do to one batch."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor

from focuskit_pointcloud.attacks.victim import Defense


def margin(logits: Tensor, labels: Tensor, soft: bool = False) -> Tensor:
    """`Z_y - max_{j != y} Z_j` over the last axis; if `soft`, with log-sum-exp for the maximum."""
    own = labels[..., None] == torch.arange(logits.shape[-1], device=logits.device)
    others = logits.masked_fill(own, -torch.inf)
    return (logits * own).sum(dim=-1) - (others.logsumexp(dim=-1) if soft else others.amax(dim=-1))


def gradient(loss: Tensor, variable: Tensor) -> Tensor:
    """Of each cloud's loss `(B,)`, for that cloud's part of the variable."""
    return torch.autograd.grad(loss.sum(), variable)[0]


@dataclass(frozen=True)
class Task:
    """Clean clouds `(B, N, 3)`, their labels, and the targets of a targeted attack.

    Attributes:
        victim: the model that is to be fooled.
        surrogate: the model that gives gradients.
        draws: how often a random surrogate is run for each gradient (EOT).
    """

    points: Tensor
    labels: Tensor
    targets: Tensor | None
    victim: Defense
    surrogate: Defense
    draws: int = 1

    def __getitem__(self, rows: Tensor) -> Self:
        """Return the same task for some of the clouds."""
        targets = None if self.targets is None else self.targets[rows]
        return replace(self, points=self.points[rows], labels=self.labels[rows], targets=targets)

    def logits(self, points: Tensor) -> Tensor:
        """The surrogate's `(draws, B, classes)` for `(B, N, 3)`, or a draw each for `(R, B, N, 3)`."""
        if points.ndim == 3:
            points = points.expand(self.draws if self.surrogate.random else 1, -1, -1, -1)
        return self.surrogate(points.flatten(0, 1)).unflatten(0, points.shape[:2])

    def margin(self, logits: Tensor, soft: bool = False) -> Tensor:
        """Negative where the attack has reached its goal.

        The soft margin rises and falls with the cross-entropy, but its gradient never underflows.
        """
        return margin(logits, self.labels, soft) if self.targets is None else -margin(logits, self.targets, soft)

    def slope(self, points: Tensor, soft: bool = True) -> Tensor:
        """The gradient of the margin at these points."""
        points = points.detach().requires_grad_()
        return gradient(self.margin(self.logits(points), soft).mean(dim=0), points)

    def succeeded(self, predictions: Tensor) -> Tensor:
        """Whether these predicted labels are what the attack wants."""
        return predictions != self.labels if self.targets is None else predictions == self.targets
