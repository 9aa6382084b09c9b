"""Gated refocusing, and a second look at samples that dropping elements cannot mend."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from focuskit.refocus.combine import Mean
from focuskit.refocus.compose import Step
from focuskit.refocus.policy import Draft, Edit
from focuskit.refocus.presets import Gated
from focuskit.refocus.reader import Reader, Reading


@dataclass(frozen=True)
class SecondLook(Gated):
    """After gating, the samples that `correct` changes are classified again.

    A correction may be mistaken, so the answer is the mean of both class distributions.

    Attributes:
        correction: the name of that edit, whose `action` is the policy's.
    """

    correction: ClassVar[str] = "correct"
    action = "corrected"

    @abstractmethod
    def correct(self, reader: Reader, elements: Tensor, first: Reading) -> tuple[Tensor, Tensor]:
        """Which samples to look at again, `(B,)` booleans, and those samples corrected."""

    @property
    def steps(self) -> Sequence[Step]:
        return (*super().steps, Step(Correction(self), combine=Mean()))


class Correction(Edit):
    """A second look's `correct`, as an edit that other policies can use too."""

    def __init__(self, look: SecondLook) -> None:
        self.look, self.action = look, look.action

    @property
    def name(self) -> str:
        return self.look.correction

    def __call__(self, draft: Draft) -> tuple[Tensor, Tensor]:
        chosen, corrected = self.look.correct(draft.reader, draft.elements, draft.first or draft.reading)
        return draft.elements.index_put((chosen,), corrected), draft.mask
