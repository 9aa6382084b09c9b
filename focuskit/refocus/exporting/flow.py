"""A refocuser's answer for one sample, without a branch on data."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from focuskit.data.batch import full_mask
from focuskit.influence import InfluenceProvider
from focuskit.refocus.compose import Step, changed_samples, edited
from focuskit.refocus.exporting.network import Placeholder, as_given
from focuskit.refocus.exporting.tracing import blaming
from focuskit.refocus.policy import Draft
from focuskit.refocus.reader import Reader, Reading
from focuskit.verdict.detector import Evidence
from focuskit.verdict.detectors import answers_of
from focuskit.verdict.entropy import focus
from focuskit.verdict.judge import Judge, Judgement
from focuskit.verdict.profile import FocusProfile

_BEYOND = 1e6  # in standard deviations; the normal score is a straight line out there


class _TracedReader(Reader):
    """Reads one sample of at most `size` elements. Its verdict is for that size, which only a first reading has."""

    network: Placeholder

    def __init__(self, network: Placeholder, provider: InfluenceProvider, judge: Judge, size: int) -> None:
        assert judge.profile is not None
        super().__init__(network, provider.given(judge), judge)
        self.knots, self.scores = _normal_scores(judge.profile, size)
        self.under, self.over = judge.rule.bounds(judge.profile, size)

    def read(self, elements: Tensor, mask: Tensor) -> Reading:
        with self.network.recording(self.judge.layers) as features, blaming(f"the influence {self.provider.name}"):
            scores, tiebreak, logits = self.provider.measure(self.network, elements, mask)
        influence = scores.masked_fill(~mask, 0)
        focused = focus(influence, mask)
        evidence = Evidence(elements, mask, logits, influence, focused, features, self.network.output)
        return Reading(logits, influence, tiebreak, focused, mask, self._judged(evidence))

    def _judged(self, evidence: Evidence) -> Judgement:
        focused, panel = evidence.focus.double(), self.judge.panel
        shares = ((focused[:, None] - self.knots[:-1]) / (self.knots[1:] - self.knots[:-1])).clamp(0, 1)
        score = self.scores[0] + (shares * (self.scores[1:] - self.scores[:-1])).sum(dim=1)
        verdict = (focused >= self.over).long() - (focused <= self.under).long()
        p_value = torch.erfc(score.float().abs() / 2**0.5)
        if panel is None:
            return Judgement(score, verdict, p_value, self.judge.flags(verdict, p_value), [()], p_value)
        with blaming(f"one of the detectors ({', '.join(dict.fromkeys(each.kind for each in panel.detectors))})"):
            scores, surprise = panel.measure(evidence)
        joint = panel.weigh(scores, score, evidence.mask.sum(dim=1), answers_of(evidence))[0]
        return Judgement(score, verdict, p_value, self.judge.flags(verdict, joint), [()], joint, surprise)


def _normal_scores(profile: FocusProfile, size: int) -> tuple[Tensor, Tensor]:
    """Ascending focus values and their normal scores, between which the profile is linear at this size."""
    (mean,), (sd,) = profile.moments([size])
    bends = [each + side for known in profile.sizes for each in known.quantiles for side in (-1e-6, 1e-6)]
    knots = np.unique(mean + sd * np.array([-_BEYOND, *bends, _BEYOND]))
    return torch.from_numpy(knots), torch.from_numpy(profile.normal_score(knots, np.full(len(knots), size)))


class Flow(nn.Module):
    """The elements `(N, ...)` of one sample to its logits, focus and flag.

    A graph cannot refuse a sample that is not finite. It is flagged, and its logits and focus are NaN.
    """

    def __init__(
        self, network: Placeholder, provider: InfluenceProvider, judge: Judge, steps: Sequence[Step], size: int
    ) -> None:
        super().__init__()
        self.reader, self.steps = _TracedReader(network, provider, judge, size), steps

    def forward(self, sample: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        network, finite = self.reader.network, sample.isfinite()
        elements = sample.where(finite, 0)[None]
        network.whole = full_mask(elements, None)
        first = self.reader.read(elements, network.whole)
        assert first.judgement is not None
        draft, logits = Draft(self.reader, elements, first.mask, first), first.logits
        for step in self.steps:
            with blaming(f"the edit {step.edit.name}"):
                draft, logits = self._after(step, draft, logits, first.judgement)
        sound = finite.all() & logits.isfinite().all()
        answer = as_given(network, torch.cat([logits, logits]), first.mask)  # a batch of one may lose its axis
        flagged = first.judgement.flagged[0] | ~sound
        return answer[0].where(sound, torch.nan), first.focus[0].where(sound, torch.nan), flagged

    def _after(self, step: Step, draft: Draft, logits: Tensor, judgement: Judgement) -> tuple[Draft, Tensor]:
        """What `Stepwise` does for a step. The graph skips the passes whose answers are not used."""
        network = self.reader.network
        chosen = None if step.when is None else step.when(judgement)[0]
        elements, mask = edited(step.edit, draft)
        changed = changed_samples(draft, elements, mask)[0]
        if chosen is not None:
            changed, mask = changed & chosen, mask | (draft.mask & ~chosen)
            elements = elements if elements is draft.elements else elements.where(chosen, draft.elements)
        network.needed = changed
        again = network.logits(elements, mask)
        network.needed = None
        logits = step.combine(network.output, logits, again).where(changed, logits)
        return Draft(self.reader, elements, mask, draft.first, fresh=False), logits
