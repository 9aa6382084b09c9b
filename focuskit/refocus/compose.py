"""Policies that are a row of steps, each made of a when, an edit and a combine."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from focuskit.kernels.memo import remembering
from focuskit.refocus.combine import Replace
from focuskit.refocus.policy import Combine, Draft, Edit, Outcome, Policy, Stage, When
from focuskit.refocus.reader import Reader, Reading
from focuskit.support.errors import FocuskitError


class Stepwise(Policy):
    """Runs its steps in order. Each edits what the one before left, and chooses by the verdict on the input."""

    @property
    @abstractmethod
    def steps(self) -> Sequence["Step"]:
        """What it is made of."""

    @property
    def random(self) -> bool:
        return any(step.edit.random for step in self.steps)

    def __call__(self, reader: Reader, elements: Tensor, first: Reading) -> Outcome:
        draft, logits, stages = Draft(reader, elements, first.mask, first), first.logits, []
        for step in self.steps:
            with remembering(first.memory):
                draft, changed = step.apply(draft, first)
            if changed.any():
                again = reader.classify(draft.elements[changed], draft.mask[changed])
                logits = logits.clone()
                logits[changed] = step.combine(reader.network.output, logits[changed], again).to(logits.dtype)
            stages.append(Stage(step.name, step.edit.action, changed, logits))
        return Outcome(logits, draft.mask, tuple(stages))


@dataclass(frozen=True)
class Step(Stepwise):
    """An edit of the samples that `when` chooses, or of all. Its name is `[WHEN/]EDIT[/COMBINE]`.

    Before calibration there is no verdict, so a step with a `when` leaves every sample as it is.
    """

    edit: Edit
    when: When | None = None
    combine: Combine = field(default_factory=Replace)

    @property
    def name(self) -> str:
        parts = self.when, self.edit, None if self.combine == Replace() else self.combine
        return "/".join(part.name for part in parts if part is not None)

    @property
    def steps(self) -> Sequence["Step"]:
        return (self,)

    def apply(self, draft: Draft, first: Reading) -> tuple[Draft, Tensor]:
        """Give the draft after the edit, and which of its samples `(B,)` changed."""
        changed = torch.zeros_like(draft.mask[:, 0])
        if self.when is None:
            elements, mask = edited(self.edit, draft)
        else:
            chosen = changed if first.judgement is None else self.when(first.judgement)
            if not chosen.any():
                return draft, changed
            elements, mask = draft.elements.clone(), draft.mask.clone()
            elements[chosen], mask[chosen] = edited(self.edit, draft.rows(chosen))
        changed = changed_samples(draft, elements, mask)
        return Draft(draft.reader, elements, mask, first, fresh=False) if changed.any() else draft, changed


@dataclass(frozen=True)
class Chain(Stepwise):
    """Policies one after the other. Its name joins theirs with `+`, and with none of them it is `none`."""

    policies: tuple[Stepwise, ...] = ()

    @property
    def name(self) -> str:
        return "+".join(policy.name for policy in self.policies) or "none"

    @property
    def steps(self) -> Sequence[Step]:
        return [step for policy in self.policies for step in policy.steps]


def changed_samples(draft: Draft, elements: Tensor, mask: Tensor) -> Tensor:
    """Which samples `(B,)` differ from the draft's, in their mask or in an element that stays."""
    differs = mask != draft.mask
    if elements is not draft.elements:
        differs = differs | ((elements != draft.elements).reshape(*mask.shape, -1).any(dim=2) & mask)
    return differs.any(dim=1)


@torch.no_grad()
def edited(edit: Edit, draft: Draft) -> tuple[Tensor, Tensor]:
    """The edit's elements and mask, checked. A sample that would be too small for the model keeps its mask."""
    elements, mask = edit(draft)
    if elements.shape != draft.elements.shape or mask.shape != draft.mask.shape or mask.dtype != torch.bool:
        raise FocuskitError(f"{edit.name} has to give elements and a boolean mask of the shapes that it was given")
    mask = mask & draft.mask
    return elements, mask.where(mask.sum(dim=1, keepdim=True) >= draft.reader.network.min_elements, draft.mask)
