"""How the answers before and after an edit become one."""

from dataclasses import dataclass

from torch import Tensor

from focuskit.network.output import Output
from focuskit.refocus.policy import Combine


@dataclass(frozen=True)
class Replace(Combine):
    """The answer after the edit stands."""

    keyword = "replace"

    def __call__(self, output: Output, before: Tensor, after: Tensor) -> Tensor:
        return after


@dataclass(frozen=True)
class Mean(Combine):
    """The mean of both answers' probabilities, in which the surer one prevails. It suits an edit that may be wrong."""

    keyword = "mean"

    def __call__(self, output: Output, before: Tensor, after: Tensor) -> Tensor:
        return output.mean(before, after)
