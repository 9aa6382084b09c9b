"""The interfaces of a policy and of its three parts: when to act, the edit, and how to combine the answers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

from torch import Tensor

from focuskit.network.output import Output
from focuskit.refocus.reader import Reader, Reading
from focuskit.support.parts import Part
from focuskit.verdict.judge import Judgement


class Stage(NamedTuple):
    """One step of a policy on a batch.

    Attributes:
        name: the step's canonical name.
        action: a word for what it does, such as `dropped` or `turned`.
        changed: `(B,)`, the samples that it did this to.
        logits: the answers after it.
    """

    name: str
    action: str
    changed: Tensor
    logits: Tensor


class Outcome(NamedTuple):
    """What a policy gives: its logits, the mask `(B, N)` of the elements that it kept, and any steps."""

    logits: Tensor
    kept: Tensor
    stages: tuple[Stage, ...] = ()


class Policy(Part, ABC):
    """Decides on the answer once a batch has been judged. All but the ensembles are made of `Step`s.

    Attributes:
        action: what a policy without steps is said to have done to a sample.
    """

    action: ClassVar[str] = "voted"

    @abstractmethod
    def __call__(self, reader: Reader, elements: Tensor, first: Reading) -> Outcome:
        """Answer for elements `(B, N, ...)`. `first` holds their mask, logits, influence and verdict."""

    def __str__(self) -> str:
        return self.name

    @property
    def random(self) -> bool:
        """Whether it draws from torch's generator."""
        return False


@dataclass(frozen=True)
class Draft:
    """Samples on their way through a policy.

    Attributes:
        elements: `(B, N, ...)`, after the edits so far, as is the `mask`.
        first: the logits, influence and verdict before any edit. It is None if the edit runs as a defense.
        fresh: whether no edit has changed them since.
    """

    reader: Reader
    elements: Tensor
    mask: Tensor
    first: Reading | None = None
    fresh: bool = True

    @cached_property
    def reading(self) -> Reading:
        """The influence and focus of the samples as they are now. After an edit, this costs a pass."""
        return self.first if self.first and self.fresh else self.reader.read(self.elements, self.mask)

    def rows(self, chosen: Tensor) -> "Draft":
        """Give a draft of the chosen samples alone."""
        first = self.first and self.first.rows(chosen)
        return Draft(self.reader, self.elements[chosen], self.mask[chosen], first, self.fresh)


class When(Part, ABC):
    """Chooses from the verdict which samples a step edits."""

    @abstractmethod
    def __call__(self, judgement: Judgement) -> Tensor:
        """Give a boolean for each sample, `(B,)`, which is true for those to edit."""


class Edit(Part, ABC):
    """Changes samples, so that the model can look at them again.

    Attributes:
        action: the word that a result uses for it.
        random: whether it draws from torch's generator.
    """

    action = "edited"
    random = False

    @abstractmethod
    def __call__(self, draft: Draft) -> tuple[Tensor, Tensor]:
        """Give new elements and a new mask, of the same shapes. A sample that stays as it was is not run again."""


class Filter(Edit):
    """An edit that only drops elements."""

    action = "dropped"

    @abstractmethod
    def keep(self, draft: Draft) -> Tensor:
        """Give the mask `(B, N)` of the elements that stay."""

    def __call__(self, draft: Draft) -> tuple[Tensor, Tensor]:
        return draft.elements, self.keep(draft)


class Combine(Part, ABC):
    """Makes one answer from the answers before and after an edit."""

    @abstractmethod
    def __call__(self, output: Output, before: Tensor, after: Tensor) -> Tensor:
        """Give logits on the scale of `before` and `after`. `output` says what these mean."""
