"""The whole flow for one model: read, judge, then apply the policy."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch
from torch import Tensor, nn

from focuskit import influence as providers
from focuskit.data.dataset import Corruption
from focuskit.data.samples import Samples
from focuskit.influence import InfluenceProvider
from focuskit.network import Network
from focuskit.refocus import policies
from focuskit.refocus.calibration import CALIBRATION_SAMPLES, THINNED, passes
from focuskit.refocus.choice import choose
from focuskit.refocus.policy import Outcome, Stage
from focuskit.refocus.presets import Auto
from focuskit.refocus.reader import Reader
from focuskit.refocus.trials import Trials, trials_for
from focuskit.results.choice import Choice
from focuskit.support.errors import FocuskitError
from focuskit.support.registry import check_stored
from focuskit.support.seeding import seeded
from focuskit.verdict.detector import Detector
from focuskit.verdict.judge import Judge
from focuskit.verdict.profile import FocusProfile
from focuskit.verdict.rules import CalibratedRule, Rule


@dataclass(frozen=True)
class Refocused:
    """The result for a batch. Before calibration, the fields from `verdict` to `joint_p_value` are None.

    Attributes:
        logits: the answers after the policy, in the shape and on the scale of the module's own output.
        plain_logits: the answers before it.
        focus: `(B,)`, the focus of each sample before any edit.
        verdict: `(B,)`, values of `Verdict`. Like `p_value`, it is about focus alone.
        flagged: `(B,)`, whether a sample is unlike the clean ones in any way that is measured.
        reasons: for each sample, why it is flagged, in plain words.
        joint_p_value: `(B,)`, the share of clean samples that are at least as odd. It decides `flagged`.
        influence: `(B, N)`, how much each element of the input counts towards the plain answer.
        kept: `(B, N)`, true for the elements that the policy did not drop.
        stages: the policy's steps, with the samples that each one changed.
    """

    logits: Tensor
    plain_logits: Tensor
    focus: Tensor
    influence: Tensor
    kept: Tensor
    stages: tuple[Stage, ...] = field(repr=False)
    verdict: Tensor | None = None
    p_value: Tensor | None = None
    flagged: Tensor | None = None
    reasons: list[tuple[str, ...]] | None = None
    joint_p_value: Tensor | None = None

    @property
    def edits(self) -> list[tuple[str, ...]]:
        """What was done to each sample, such as `("dropped", "turned")`. It is empty if nothing was."""
        done = [(stage.action, stage.changed.tolist()) for stage in self.stages]
        return [tuple(dict.fromkeys(word for word, changed in done if changed[at])) for at in range(len(self.focus))]


class Refocuser(Reader):
    """Measures, judges and refocuses a model's input. One refocuser may be called from many threads.

    Args:
        model: a `Network`, or a module to make one from, with `layer` and `network_options`.
        influence: a provider or its name. By default it is `argmax`, until `calibrate` finds a better one.
        policy: a policy, an edit, a function that filters one sample, a name, or a list of these. The
            default, `auto`, changes no answer until `calibrate` finds a policy that helps.
        profile: the focus of clean samples, without which there is no verdict. `calibrate` makes one.
        rule: turns focus into a verdict. By default it flags 5% of clean samples.
    """

    def __init__(
        self,
        model: nn.Module | Network,
        layer: str | None = None,
        *,
        influence: str | InfluenceProvider | None = None,
        policy: policies.PolicyLike = "auto",
        profile: FocusProfile | None = None,
        rule: Rule | None = None,
        **network_options: Any,
    ) -> None:
        network = model if isinstance(model, Network) else Network(model, layer, **network_options)
        provider = _provider(
            influence or ("argmax" if profile is None else check_stored("influence", profile.influence))
        )
        if profile is not None and profile.influence != provider.name:
            raise FocuskitError(f"the profile is for influence {profile.influence!r}, not {provider.name!r}")
        super().__init__(network, provider, Judge(profile, rule or CalibratedRule()))
        self.policy = policies.policy(policy)
        self.named_influence = influence is not None
        self.evidence: Choice | None = None

    def __call__(self, *inputs: Any, **named: Any) -> Refocused:
        """Flag and refocus a batch. Give what the module takes, or elements `(B, N, ...)` and a mask `(B, N)`."""
        elements, mask = self.network.split(*inputs, **named)
        result = self.answer(elements, mask)
        logits, plain = (self.network.restore(each, mask) for each in (result.logits, result.plain_logits))
        return replace(result, logits=logits, plain_logits=plain)

    def answer(self, elements: Tensor, mask: Tensor) -> Refocused:
        """The result for checked elements and their mask, with logits as `Network.logits` gives them."""
        self.network.meet(elements, mask)
        self._settle_influence()
        elements = self.conform(elements, mask)
        with self.network.running():
            first = self.read(elements, mask)
            logits, kept, stages = Outcome(*self.policy(self, elements, first))
        if not stages and logits is not first.logits:
            changed = (logits != first.logits).flatten(1).any(dim=1) | (kept != mask).any(dim=1)
            stages = (Stage(self.policy.name, self.policy.action, changed, logits),)
        result = Refocused(logits, first.logits, first.focus, first.influence, kept, stages)
        said = first.judgement
        if said is None:
            return result
        return replace(
            result,
            verdict=said.verdict,
            p_value=said.p_value,
            flagged=said.flagged,
            reasons=said.reasons,
            joint_p_value=said.joint_p_value,
        )

    def conform(self, elements: Tensor, mask: Tensor) -> Tensor:
        """The elements in the model's convention. Only an opened model has one."""
        return elements

    def calibrate(
        self,
        data: Any,
        shares: Sequence[float] = THINNED,
        seed: int = 0,
        *,
        limit: int | None = CALIBRATION_SAMPLES,
        corruptions: Mapping[str, Corruption] | None = None,
        detectors: Sequence[Detector] = (),
        training: Any = None,
        trained: bool = False,
    ) -> Self:
        """Learn what is normal from clean data that the model did not train on.

        Under the policy `auto`, it also tries policies on damaged copies of the data, with each influence
        and layer unless you named one. It takes the best that wins there at no clear cost on the clean
        data, or else `none`. `print(refocuser)` then shows what was found.

        Args:
            data: what the module takes, as one batch, a list, a data set or a loader, with or without labels.
            shares: each sample is also seen thinned at random to these shares, since focus depends on size.
            limit: use a seeded choice of at most this many samples.
            corruptions: the damage to try policies on, instead of that for the model's kind of element.
            detectors: your own detectors, to use beside the standard ones.
            training: data that the model did train on. It adds to what is known as normal, and sets no threshold.
            trained: whether the model's head was fitted on `data`. If so, its confidence is not used to flag.
        """
        samples = self._samples(data, limit)
        self._settle_influence()
        trials = trials_for(self.network)
        if isinstance(self.policy, Auto) or self.evidence is not None:
            trials = replace(trials, corruptions=corruptions or trials.corruptions)
            with seeded(self.network.device, seed):
                best, self.evidence = choose(self._candidates(trials), samples, trials, shares, seed)
            self.network, self.provider = best.network, best.provider
            self.policy = policies.policy(self.evidence.policy)
        self.judge = self.judge.fit(
            passes(self, samples, seed),
            shares,
            self.provider.name,
            self.network.layers(),
            more=[*trials.detectors, *detectors],
            training=None if training is None else passes(self, self._samples(training, limit), seed),
            trained=trained,
        )
        return self

    def __str__(self) -> str:
        """What was found out about the model, and what it is used with."""
        used = self.evidence or f"The influence is {self.provider.name}, and the policy {self.policy.name}."
        return f"{self.network.describe()}\n{used}"

    def changed(
        self,
        influence: str | InfluenceProvider | None = None,
        policy: policies.PolicyLike | None = None,
        rule: Rule | None = None,
    ) -> Self:
        """Give a copy with these parts in place of its own. Under another influence it has no profile."""
        other = copy.copy(self)
        if influence is not None:
            other.provider, other.named_influence = _provider(influence), True
            if other.provider.name != self.provider.name:
                other.judge = replace(self.judge, profile=None)
        if policy is not None:
            other.policy, other.evidence = policies.policy(policy), None
        other.judge = replace(other.judge, rule=rule or self.rule)
        return other

    def _samples(self, data: Any, limit: int | None) -> Samples:
        samples = self.network.samples(data, limit).to(torch.device("cpu"))
        return replace(samples, elements=self.conform(samples.elements, samples.valid))

    def _settle_influence(self) -> None:
        """A model whose layers cannot be read falls back on gradients. That is known once it has seen an input."""
        if not self.named_influence and self.profile is None and self.network.default_influence != "argmax":
            self.provider = _provider(self.network.default_influence)

    def _candidates(self, trials: Trials) -> list[Reader]:
        network, judge = self.network, Judge(rule=self.rule)
        if network.default_influence != "argmax":
            return [Reader(network, self.provider, judge)]
        influences = [self.provider] if self.named_influence else list(map(_provider, trials.influences))
        others = [] if network.layer_named else [name for name in network.layers() if name != network.layer_name]
        networks = [network, *map(network.with_layer, others if network.layer_name else ())]
        return [
            Reader(each, provider, judge)
            for provider in influences
            for each in (networks if provider.follows_layer else [network])
        ]


def _provider(influence: str | InfluenceProvider) -> InfluenceProvider:
    provider = providers.provider(influence) if isinstance(influence, str) else influence
    if not isinstance(provider, InfluenceProvider):
        raise FocuskitError(f"{influence} is not an InfluenceProvider")
    return provider
