"""Which samples a step edits. A step without any of these edits them all."""

from dataclasses import dataclass

from torch import Tensor

from focuskit.refocus.policy import When
from focuskit.verdict.judge import Judgement
from focuskit.verdict.rules import Verdict


@dataclass(frozen=True)
class Flagged(When):
    """The samples that are flagged, for any reason."""

    keyword = "flagged"

    def __call__(self, judgement: Judgement) -> Tensor:
        return judgement.flagged


@dataclass(frozen=True)
class OverFocused(When):
    """The samples whose verdict is over-focus."""

    keyword = "over"

    def __call__(self, judgement: Judgement) -> Tensor:
        return judgement.verdict == Verdict.OVER


@dataclass(frozen=True)
class FocusAbove(When):
    """The samples whose focus score is above a threshold of the step's own, whatever the false-alarm rate.

    Attributes:
        threshold: in standard deviations of clean focus, after mapping it to a normal distribution.
            It may lie below a verdict's, since a needless second pass costs less than a missed one.
    """

    keyword, spelt = "above", 1

    threshold: float = 1.0

    def __call__(self, judgement: Judgement) -> Tensor:
        return judgement.focus_score > self.threshold
