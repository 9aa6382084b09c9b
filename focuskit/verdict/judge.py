"""From what one pass showed to a judgement of each sample."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from focuskit.verdict.profile import FocusProfile
from focuskit.verdict.rules import CalibratedRule, Rule, Verdict

_REASONS = {
    Verdict.UNDER: ("under-focused: the answer is spread over unusually many elements",),
    Verdict.IN: (),
    Verdict.OVER: ("over-focused: the answer rests on unusually few elements",),
}


class Evidence(NamedTuple):
    """One pass over a few samples.

    Attributes:
        elements: `(B, N, ...)`, with their `mask` and `influence`, both `(B, N)`.
        logits: the model's, as `Network.logits` gives them.
        focus: `(B,)`.
        features: `(B, N, C)` for each layer that was asked for.
    """

    elements: Tensor
    mask: Tensor
    logits: Tensor
    influence: Tensor
    focus: Tensor
    features: Mapping[str, Tensor]


class Judgement(NamedTuple):
    """What is said of each sample of a batch. The tensors are `(B,)`.

    Attributes:
        focus_score: focus, mapped so that it is standard normal on clean samples of the same size.
        verdict: values of `Verdict`. Like `p_value`, it is about focus alone.
        flagged: whether the sample is unlike the clean ones.
        reasons: why, in plain words; none for a sample that is not flagged.
    """

    focus_score: Tensor
    verdict: Tensor
    p_value: Tensor
    flagged: Tensor
    reasons: list[tuple[str, ...]]


Read = Callable[[float, Sequence[str]], Iterable[Evidence]]
"""Passes over the calibration data, thinned to a share of its elements, with the features of these layers."""


@dataclass(frozen=True)
class Judge:
    """Knows what is normal for clean samples. Without a profile it says nothing."""

    profile: FocusProfile | None = None
    rule: Rule = field(default_factory=CalibratedRule)

    @property
    def layers(self) -> Sequence[str]:
        """The layers whose features `measure` needs."""
        return ()

    def measure(self, evidence: Evidence) -> dict[str, Tensor]:
        """Scores `(B,)` by name, so that the features need not outlive their pass."""
        return {"focus": evidence.focus}

    def __call__(self, scores: Mapping[str, Tensor], sizes: Tensor) -> Judgement | None:
        if self.profile is None:
            return None
        measured = scores["focus"].cpu().numpy(), sizes.cpu().numpy()
        verdict = self.rule.verdict(self.profile, *measured)
        columns = self.profile.normal_score(*measured), verdict, self.profile.p_value(*measured), verdict != Verdict.IN
        score, verdicts, p_value, flagged = (torch.from_numpy(column).to(sizes.device) for column in columns)
        return Judgement(score, verdicts, p_value, flagged, [_REASONS[each] for each in verdict])

    def fit(self, read: Read, shares: Sequence[float], influence: str, layers: Sequence[str] = ()) -> Self:
        """A judge with this one's rule, fitted on clean samples. `layers` are those that can be read."""
        values, sizes = [], []
        for share in shares:
            for evidence in read(share, ()):
                values += evidence.focus.tolist()
                sizes += evidence.mask.sum(dim=1).tolist()
        return replace(self, profile=FocusProfile.fit(values, sizes, influence))
