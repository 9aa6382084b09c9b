"""An attack that keeps focus inside the model's normal range, so that its focus does not give it away."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from focuskit.data.batch import full_mask
from focuskit.refocus.refocuser import Refocuser
from focuskit.support.errors import FocuskitError
from focuskit.verdict.rules import Verdict
from focuskit_pointcloud.attacks.base import Crafted, Hinged, Size
from focuskit_pointcloud.attacks.task import Task, gradient
from focuskit_pointcloud.methods.influence import WeighedVotes
from focuskit_pointcloud.ops.dense import direction


def soft_focus(refocuser: Refocuser, points: Tensor, features: Tensor, temperature: float = 0.1) -> Tensor:
    """A differentiable focus: each channel of the features `(B, N, C)` votes by a softmax over the points."""
    spread = features.detach().std(dim=1, keepdim=True).clamp(min=1e-6)
    votes = (features / (temperature * spread)).softmax(dim=1).sum(dim=2)
    if isinstance(refocuser.provider, WeighedVotes):
        votes = refocuser.provider.scores(votes, points)
    shares = functional.normalize(votes, p=1, dim=1).clamp(min=1e-12)
    return 1 + (shares * shares.log()).sum(dim=1) / math.log(features.shape[1])


def normal_range(refocuser: Refocuser, size: int) -> tuple[float, float]:
    """The least and the greatest focus that is not flagged on clouds of this size."""
    if refocuser.profile is None:
        raise FocuskitError("the model has no focus profile; run `focuskit calibrate` first")
    grid = np.linspace(0, 1, 10001)
    normal = grid[refocuser.rule.verdict(refocuser.profile, grid, np.full_like(grid, size)) == Verdict.IN]
    if not len(normal):
        raise FocuskitError(f"the model's profile flags every focus at {size} points")
    return float(normal[0]), float(normal[-1])


class InFocus(Hinged):
    """IFGM that also steers a soft focus, and keeps the last iterate that fools the model unflagged."""

    name = "in-focus"

    step_size: Size = 0.04
    confidence: Size = 1.0

    def craft(self, task: Task) -> Crafted:
        plain, mask = task.surrogate.plain, full_mask(task.points, None)
        low, high = normal_range(plain.refocuser, mask.shape[1])
        offsets = best = torch.zeros_like(task.points)
        found = torch.zeros_like(task.labels, dtype=torch.bool)
        for _ in range(self.steps):
            points = (task.points + offsets).requires_grad_()
            margins = task.margin(task.logits(points))
            # -1 and 1 are the ends of the normal range; steering starts half-way to them.
            reading = plain.refocuser.read(points.detach(), mask)
            assert reading.judgement is not None
            place = (2 * reading.focus - low - high) / max(high - low, 1e-6)
            unseen = (margins.detach().mean(dim=0) < -1e-3) & (place.abs() < 1) & ~reading.judgement.flagged
            best, found = torch.where(unseen[:, None, None], offsets, best), found | unseen
            fooling = direction(gradient(self.hinge(margins), points))
            focus = soft_focus(plain.refocuser, points, plain.logits_and_features(points)[1])
            focusing = direction(gradient(focus, points))
            steer = 2 * (place - place.clamp(-0.5, 0.5)).clamp(-1, 1)
            offsets = self.clip(offsets - self.step_size * direction(fooling + steer[:, None, None] * focusing))
        return Crafted(torch.where(found[:, None, None], best, offsets))
