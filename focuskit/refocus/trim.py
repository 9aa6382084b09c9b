"""Refocusing only what is over-focused."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from focuskit.refocus.policy import Policy
from focuskit.support.errors import FocuskitError
from focuskit.verdict.rules import Verdict

if TYPE_CHECKING:
    from focuskit.refocus.refocuser import Reading, Refocuser

_MAD_TO_SD = 1.4826


@dataclass(frozen=True)
class Trim(Policy):
    """An over-focused sample gets a second pass without its outlying elements; the others stand.

    An element is outlying if its influence is more than `deviations` robust standard deviations
    above its sample's median. So a false alarm loses few elements, and a dense measure such as
    `feature-sum`, whose focus is near 0 even when far above normal, still drops the damage.
    Without a profile nothing counts as over-focused.
    """

    deviations: float = 2.0

    def __post_init__(self) -> None:
        if not self.deviations > 0:
            raise FocuskitError(f"the deviations to trim at must be above 0, got {self.deviations}")

    def __call__(self, refocuser: "Refocuser", elements: Tensor, first: "Reading") -> tuple[Tensor, Tensor]:
        if refocuser.profile is None:
            return first.logits, first.mask
        verdict = refocuser.rule.verdict(refocuser.profile, first.focus.cpu().numpy(), first.sizes.cpu().numpy())
        if (over := torch.from_numpy(verdict == Verdict.OVER).to(elements.device)).any():
            scores = first.influence.masked_fill(~first.mask, torch.nan)
            excess = scores - scores.nanmedian(dim=1, keepdim=True).values
            spread = _MAD_TO_SD * excess.abs().nanmedian(dim=1, keepdim=True).values
            return refocuser.redo(elements, first, over, (excess <= self.deviations * spread).sum(dim=1))
        return first.logits, first.mask
