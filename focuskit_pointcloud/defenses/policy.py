"""Edits and refocusing policies as defenses."""

import torch
from torch import Tensor

from focuskit.data.batch import full_mask
from focuskit.refocus.compose import Step, edited
from focuskit.refocus.policy import Draft, Edit, Outcome, Policy
from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.attacks.victim import Defense


class Edited(Defense):
    """Passes on the cloud after an edit. The gradient treats a moved point as if it had stayed."""

    def __init__(self, inner: Defense, edit: Edit) -> None:
        super().__init__(inner)
        self.edit, self.draws_randomly = edit, edit.random

    def forward(self, points: Tensor, mask: Tensor | None = None) -> Tensor:
        moved, kept = self._edited(points, full_mask(points, mask))
        return self.inner(moved + (points - points.detach()), kept)

    def kept(self, points: Tensor, mask: Tensor) -> Tensor:
        return self.inner.kept(*self._edited(points, mask))

    def _edited(self, points: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        return edited(self.edit, Draft(self.plain.refocuser, points.detach(), mask))


class Refocusing(Defense):
    """Answers as `predict` does under a policy, by default the model's own.

    The gradient is that of one pass on the points that the policy keeps.
    """

    def __init__(self, inner: Defense, policy: Policy | None = None) -> None:
        super().__init__(inner)
        self.policy = policy or self.plain.refocuser.policy
        self.draws_randomly = self.policy.random
        if not inner.bare:
            raise FocuskitError(f"the policy {self.policy.name} runs the model itself, so filters must come before it")

    def forward(self, points: Tensor, mask: Tensor | None = None) -> Tensor:
        logits, kept, _ = self._outcome(points.detach(), full_mask(points, mask))
        if not points.requires_grad:
            return logits
        stand_in = self.inner(points, kept)
        return logits + (stand_in - stand_in.detach())

    def kept(self, points: Tensor, mask: Tensor) -> Tensor:
        return self._outcome(points, mask).kept

    @torch.no_grad()
    def _outcome(self, points: Tensor, mask: Tensor) -> Outcome:
        reader = self.plain.refocuser
        return Outcome(*self.policy(reader, points, reader.read(points, mask)))


def as_defense(inner: Defense, policy: Policy) -> Defense:
    """A policy around a defense. One that is a bare edit needs no verdict, so any defense may follow it."""
    if isinstance(policy, Step) and policy == Step(policy.edit):
        return Edited(inner, policy.edit)
    return Refocusing(inner, policy)
