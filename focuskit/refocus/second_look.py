"""Gated refocusing, and a second look at samples that dropping elements cannot mend."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from focuskit.kernels.memo import remembering
from focuskit.refocus.gated import Gated

if TYPE_CHECKING:
    from focuskit.refocus.refocuser import Reading, Refocuser


@dataclass(frozen=True)
class SecondLook(Gated):
    """After gating, the samples that `correct` changes are classified again.

    A correction may be mistaken, so the answer is the mean of both class distributions, in which
    the surer one prevails.
    """

    @abstractmethod
    def correct(self, refocuser: "Refocuser", elements: Tensor, first: "Reading") -> tuple[Tensor, Tensor]:
        """Which samples to look at again, `(B,)` booleans, and those samples corrected."""

    def __call__(self, refocuser: "Refocuser", elements: Tensor, first: "Reading") -> tuple[Tensor, Tensor]:
        logits, kept = super().__call__(refocuser, elements, first)
        with remembering(first.memory), torch.no_grad():
            chosen, corrected = self.correct(refocuser, elements, first)
        if chosen.any():
            logits = logits.clone()  # they may be the first pass's own
            again = refocuser.classify(corrected, kept[chosen]).log_softmax(dim=1)
            logits[chosen] = torch.logaddexp(logits[chosen].log_softmax(dim=1), again) - math.log(2)
        return logits, kept
