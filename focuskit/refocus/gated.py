"""Refocusing only where focus is too high."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from focuskit.refocus.filter import adaptive_count, count_for_focus
from focuskit.refocus.policy import Policy

if TYPE_CHECKING:
    from focuskit.refocus.refocuser import Reading, Refocuser


@dataclass(frozen=True)
class Gated(Policy):
    """A second pass only for samples whose focus is high, without the elements that make it so.

    It drops as few as bring the focus of the rest to the clean mean, and never more than the
    paper's filter would. Without a profile nothing can be called high, and the first answer stands.

    Attributes:
        threshold: in standard deviations of clean focus, after mapping it to a normal distribution.
            It lies below a verdict's, as a needless second pass costs less than a missed one.
    """

    threshold: float = 1.0

    def __call__(self, refocuser: "Refocuser", elements: Tensor, first: "Reading") -> tuple[Tensor, Tensor]:
        if (profile := refocuser.profile) is None:
            return first.logits, first.mask
        score = profile.normal_score(first.focus.cpu().numpy(), first.sizes.cpu().numpy())
        if (high := torch.from_numpy(score > self.threshold).to(elements.device)).any():
            normal = torch.from_numpy(profile.moments(np.arange(elements.shape[1]) + 1)[0]).to(elements.device)
            count = count_for_focus(first.influence, first.mask, normal)
            return refocuser.redo(elements, first, high, count.maximum(adaptive_count(first.focus, first.sizes)))
        return first.logits, first.mask
