"""From what one pass showed to a judgement of each sample."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from focuskit.support.errors import FocuskitError
from focuskit.verdict.detector import Detector, Evidence
from focuskit.verdict.detectors import Novelty, Surprise, answers_of, standard_detectors, surprise_influence
from focuskit.verdict.entropy import focus
from focuskit.verdict.fitting import LEAST_SAMPLES, Read, fit_panel
from focuskit.verdict.panel import Panel
from focuskit.verdict.profile import FocusProfile, either_side
from focuskit.verdict.rules import CalibratedRule, Rule, SigmaRule, Verdict

_OVER_FOCUSED = "over-focused: the answer rests on unusually few elements"
_UNDER_FOCUSED = "under-focused: the answer is spread over unusually many elements"
_VERDICT_REASONS = {Verdict.OVER: (_OVER_FOCUSED,), Verdict.IN: (), Verdict.UNDER: (_UNDER_FOCUSED,)}
_TELLING = 2.0  # the normal score from which a detector is named beside the one that objects most


class Judgement(NamedTuple):
    """What is said of each sample of a batch. The tensors are `(B,)`, but for `surprise`.

    Attributes:
        focus_score: focus, mapped so that it is standard normal on clean samples of the same size.
        verdict: values of `Verdict`. Like `p_value`, it is about focus alone.
        flagged: whether the sample is unlike the clean ones, by focus and all other detectors together.
        reasons: why, in plain words, the weightiest first. A sample that is not flagged has none.
        joint_p_value: the share of clean samples that are at least as odd. It decides `flagged`.
        surprise: `(B, N)`, each element's, in standard deviations above that of clean elements. It is
            None if no detector scores elements.
    """

    focus_score: Tensor
    verdict: Tensor
    p_value: Tensor
    flagged: Tensor
    reasons: list[tuple[str, ...]]
    joint_p_value: Tensor
    surprise: Tensor | None = None


@dataclass(frozen=True)
class Judge:
    """Knows what is normal for clean samples.

    Without a profile it says nothing. With a profile and no panel of detectors, it flags by focus alone.
    """

    profile: FocusProfile | None = None
    rule: Rule = field(default_factory=CalibratedRule)
    panel: Panel | None = None

    @property
    def layers(self) -> Sequence[str]:
        """The layers whose features `measure` needs."""
        return self.panel.layers if self.panel and self.profile else ()

    @property
    def false_alarm(self) -> float:
        """The share of clean samples that the panel flags. The paper's rule names none, and gets the default."""
        return (self.rule if isinstance(self.rule, CalibratedRule) else CalibratedRule()).false_alarm

    @property
    def surprises(self) -> list[Surprise]:
        """The fitted detectors of surprise."""
        return [each for each in self.panel.detectors if isinstance(each, Surprise)] if self.panel else []

    def measure(self, evidence: Evidence) -> dict[str, Tensor]:
        """Tensors by name, with a row for each sample, so that the features need not outlive their pass."""
        measured = {"focus": evidence.focus}
        if self.panel and self.profile:
            panel = self.panel.to(evidence.mask.device)
            measured["scores"], surprise = panel.measure(evidence._replace(padded=not evidence.mask.all()))
            measured["answers"] = answers_of(evidence)
            if surprise is not None:
                measured["surprise"] = surprise
        return measured

    def __call__(self, measured: Mapping[str, Tensor], sizes: Tensor) -> Judgement | None:
        if self.profile is None:
            return None
        arrays = measured["focus"].float().cpu().numpy(), sizes.cpu().numpy()
        normal_focus = self.profile.normal_score(*arrays)
        columns = normal_focus, self.rule.verdict(self.profile, *arrays), either_side(normal_focus)
        score, verdict, p_value = (torch.from_numpy(column).to(sizes.device) for column in columns)
        by_focus = [_VERDICT_REASONS[each] for each in columns[1].tolist()]
        if self.panel is None:
            return Judgement(score, verdict, p_value, self.flags(verdict, p_value), by_focus, p_value)
        with torch.autocast(sizes.device.type, enabled=False):
            joint, normal = self.panel.to(sizes.device).weigh(measured["scores"], score, sizes, measured["answers"])
        others = [each.reason for each in self.panel.detectors]
        reasons: list[tuple[str, ...]] = [()] * len(joint)
        odd = (joint <= self.false_alarm).nonzero()[:, 0]
        for at, scores in zip(odd.tolist(), normal[odd].tolist(), strict=True):
            reasons[at] = _reasons(scores, [_OVER_FOCUSED if normal_focus[at] > 0 else _UNDER_FOCUSED, *others])
        if isinstance(self.rule, SigmaRule):
            reasons = [tuple(dict.fromkeys(first + second)) for first, second in zip(reasons, by_focus, strict=True)]
        return Judgement(score, verdict, p_value, self.flags(verdict, joint), reasons, joint, measured.get("surprise"))

    def flags(self, verdict: Tensor, joint_p_value: Tensor) -> Tensor:
        """Which samples `(B,)` are flagged. The paper's rule also flags whatever it calls out of focus."""
        out_of_focus = verdict != Verdict.IN.value
        if self.panel is None:
            return out_of_focus
        odd = joint_p_value <= self.false_alarm
        return odd | out_of_focus if isinstance(self.rule, SigmaRule) else odd

    def fit(
        self,
        read: Read,
        shares: Sequence[float],
        influence: str,
        layers: Sequence[str] = (),
        *,
        more: Sequence[Detector] = (),
        training: Read | None = None,
        trained: bool = False,
    ) -> Self:
        """A judge with this one's rule, fitted on clean samples that the model did not train on.

        With fewer than 8 samples it gets a profile alone.

        Args:
            layers: those that can be read, from shallow to deep.
            more: detectors beside the standard ones. One replaces any earlier one of its name, and a
                weight of 0 leaves it out.
            training: samples that the model did train on. They add to what is known as normal, and set no threshold.
            trained: the model's head was fitted on the samples of `read`, so its confidence there is not used.
        """
        named = {each.name: each for each in (*standard_detectors(layers), *more)}
        detectors = [each for each in named.values() if each.weight > 0]
        if trained:
            detectors = _without_logits(detectors)
        fitted = fit_panel(detectors, read, shares, influence, training) if detectors else None
        if fitted is None:
            return replace(self, panel=None).fit_focus(read, shares, influence)
        return replace(self, profile=fitted[0], panel=fitted[1])

    def fit_focus(self, read: Read, shares: Sequence[float], influence: str) -> Self:
        """A judge with a new profile and the same detectors, which serve every influence."""
        surprises = self.surprises if influence == Surprise.kind else []
        if influence == Surprise.kind and not surprises:
            raise FocuskitError(f"the surprise influence needs a layer and at least {LEAST_SAMPLES} clean samples")
        values, sizes = [], []
        for share in shares:
            for evidence in read(share, [str(each.layer) for each in surprises]):
                values += (_focus_of_surprise(surprises, evidence) if surprises else evidence.focus).tolist()
                sizes += evidence.mask.sum(dim=1).tolist()
        return replace(self, profile=FocusProfile.fit(values, sizes, influence))


def _without_logits(detectors: Sequence[Detector]) -> list[Detector]:
    """The detectors that do not trust the logits. The last novelty takes over the others' task, and their weight."""
    kept = [each for each in detectors if not each.trusts_logits]
    freed = sum(each.weight for each in detectors if each.trusts_logits)
    heirs = [each for each in kept if isinstance(each, Novelty)][-1:]
    return [replace(each, weight=each.weight + freed) if each in heirs else each for each in kept]


def _focus_of_surprise(surprises: Sequence[Surprise], evidence: Evidence) -> Tensor:
    located = [each.to(evidence.mask.device).of_elements(evidence.features[str(each.layer)]) for each in surprises]
    return focus(surprise_influence(located), evidence.mask)


def _reasons(normal: Sequence[float], words: Sequence[str]) -> tuple[str, ...]:
    ranked = sorted(zip(normal, words, strict=True), reverse=True)
    least = min(_TELLING, ranked[0][0])
    return tuple(dict.fromkeys(word for score, word in ranked if score >= least))
