"""Refocusing only while focus is too high."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from focuskit.errors import FocuskitError
from focuskit.refocus.filter import adaptive_count
from focuskit.refocus.policy import Policy

if TYPE_CHECKING:
    from focuskit.refocus.refocuser import Reading, Refocuser


@dataclass(frozen=True)
class Gated(Policy):
    """Up to `rounds` of the paper's filter, each only on the samples whose focus is still high.

    Outliers hide behind each other, so one round may not be enough; and a sample with parts
    missing is under-focused, so it loses nothing more. Without a profile every sample gets one round.

    Attributes:
        threshold: in standard deviations of clean focus, after mapping it to a normal distribution.
            It lies below a verdict's, as a needless round costs less than a missed one.
    """

    rounds: int = 3
    threshold: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.rounds, int) or self.rounds < 0:
            raise FocuskitError(f"rounds must be a whole number from 0, got {self.rounds}")

    def __call__(self, refocuser: "Refocuser", elements: Tensor, first: "Reading") -> tuple[Tensor, Tensor]:
        logits, kept = first.logits.clone(), first.mask.clone()
        reading, rows = first, torch.arange(len(kept), device=kept.device)
        for _ in range(self.rounds if refocuser.profile else min(self.rounds, 1)):
            fewer = refocuser.keep(reading, adaptive_count(reading.focus, reading.sizes))
            again = fewer.sum(dim=1) < reading.sizes
            if refocuser.profile is not None:
                score = refocuser.profile.normal_score(reading.focus.cpu().numpy(), reading.sizes.cpu().numpy())
                again &= torch.from_numpy(score > self.threshold).to(again.device)
            if not len(rows := rows[again]):
                break
            reading = refocuser.read(elements[rows], fewer[again])
            logits[rows], kept[rows] = reading.logits, reading.mask
        return logits, kept
