"""Mending sound by cutting out one stretch."""

from dataclasses import dataclass

import torch
from torch import Tensor

from focuskit.refocus.policy import Draft, Filter
from focuskit.support.errors import FocuskitError


@dataclass(frozen=True)
class DropStretch(Filter):
    """Drops the one run of frames that is most surprising and loud, unless it is over half of the clip.

    A burst or a beep is one run, though some of its frames would pass for speech alone. A frame speaks
    for the cut by its surprise less `deviations`, and against it by 1 for each 2 dB below the loudest.
    """

    keyword = "stretch"

    deviations: float = 0.5

    def keep(self, draft: Draft) -> Tensor:
        judgement, mask = draft.reading.judgement, draft.reading.mask
        if judgement is None or judgement.surprise is None:
            raise FocuskitError("stretch has to know what features are normal; calibrate first")
        power = draft.elements.square().mean(dim=2).masked_fill(~mask, 0) + 1e-20
        decibels = 10 * (power / power.amax(dim=1, keepdim=True)).log10()
        kept = mask & ~heaviest_run((judgement.surprise - self.deviations + decibels / 2).masked_fill(~mask, 0))
        least = ((draft.reading.sizes + 1) // 2).clamp(min=draft.reader.network.min_elements)
        return kept.where((kept.sum(dim=1) >= least)[:, None], mask)


def heaviest_run(values: Tensor) -> Tensor:
    """The mask `(B, N)` of each row's run of neighbours with the largest sum. It is empty if no value is positive."""
    sums = torch.nn.functional.pad(values.cumsum(dim=1), (1, 0))
    lowest, starts = sums.cummin(dim=1)
    end = (sums - lowest).argmax(dim=1, keepdim=True)
    places = torch.arange(values.shape[1], device=values.device)
    return (places >= starts.gather(1, end)) & (places < end)
