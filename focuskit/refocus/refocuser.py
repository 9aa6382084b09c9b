"""A network with its influence measure, focus profile and refocusing policy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import torch
from torch import Tensor, nn

from focuskit import influence as providers
from focuskit.data.batch import checked
from focuskit.data.samples import Samples
from focuskit.influence import InfluenceProvider
from focuskit.kernels.chunks import in_parts
from focuskit.kernels.memo import Memory, remembering
from focuskit.network import Network
from focuskit.network.hooks import evaluating
from focuskit.refocus import policies
from focuskit.refocus.filter import keep_least, random_subset
from focuskit.refocus.policy import Policy
from focuskit.support.errors import FocuskitError
from focuskit.verdict.entropy import focus
from focuskit.verdict.profile import FocusProfile
from focuskit.verdict.rules import CalibratedRule, Rule

# Calibration also sees these shares of each sample, since focus depends on size.
THINNED = (1.0, 0.85, 0.7, 0.5, 0.35, 0.25, 0.125)


@dataclass(frozen=True)
class Reading:
    """One pass: `logits` `(B, classes)`, `focus` `(B,)`, and the other tensors `(B, N)`.

    `memory` holds what the pass left for a policy to `recall`.
    """

    logits: Tensor
    influence: Tensor
    tiebreak: Tensor
    focus: Tensor
    mask: Tensor
    memory: Memory = field(default_factory=dict, repr=False)

    @property
    def sizes(self) -> Tensor:
        """Valid elements of each sample."""
        return self.mask.sum(dim=1)


@dataclass(frozen=True)
class Refocused:
    """The result for a batch.

    Attributes:
        logits: after refocusing, `(B, classes)`.
        plain_logits: before it.
        focus: `(B,)`, of the input as given.
        verdict: `(B,)`, values of `Verdict`; None without a profile, as is `p_value`.
        influence: `(B, N)`, on the caller's own elements, as is the mask `kept`.
    """

    logits: Tensor
    plain_logits: Tensor
    focus: Tensor
    verdict: Tensor | None
    p_value: Tensor | None
    influence: Tensor
    kept: Tensor


class Refocuser:
    """Measures, judges and refocuses batches `(B, N, ...)` with an optional `(B, N)` mask.

    Args:
        model: a `Network`, or a module to make one from, with `layer` and `network_options`.
        influence: a provider or its name.
        policy: a policy or its name.
        profile: needed for verdicts; `calibrate` makes one.
        rule: turns focus into a verdict. By default it flags 5% of clean samples.
    """

    def __init__(
        self,
        model: nn.Module | Network,
        layer: str | None = None,
        *,
        influence: str | InfluenceProvider = "argmax",
        policy: str | Policy = "auto",
        profile: FocusProfile | None = None,
        rule: Rule | None = None,
        **network_options: Any,
    ) -> None:
        self.network = model if isinstance(model, Network) else Network(model, layer, **network_options)
        self.provider = providers.provider(influence) if isinstance(influence, str) else influence
        self.influence = influence if isinstance(influence, str) else type(influence).__name__
        self.policy = policies.policy(policy) if isinstance(policy, str) else policy
        if profile is not None and profile.influence != self.influence:
            raise FocuskitError(f"the profile is for influence {profile.influence!r}, not {self.influence!r}")
        self.profile = profile
        self.rule = rule or CalibratedRule()

    def __call__(self, elements: Tensor, mask: Tensor | None = None) -> Refocused:
        elements, mask = checked(elements.to(self.network.device), mask)
        first = self.read(elements, mask)
        logits, kept = self.policy(self, elements, first)
        verdict = p_value = None
        if self.profile is not None:
            measured = first.focus.cpu().numpy(), first.sizes.cpu().numpy()
            verdict = torch.from_numpy(self.rule.verdict(self.profile, *measured)).to(mask.device)
            p_value = torch.from_numpy(self.profile.p_value(*measured)).to(mask.device)
        return Refocused(logits, first.logits, first.focus, verdict, p_value, first.influence, kept)

    def calibrate(
        self,
        data: Tensor | Samples | Iterable[Tensor | Samples | Sequence[Tensor]],
        shares: Sequence[float] = THINNED,
        seed: int = 0,
    ) -> Self:
        """Fit the profile on clean training data, each sample randomly thinned to each share.

        `data` is a tensor, `Samples`, or batches of either. Of a loader's `(elements, labels)`
        the first is used, with a boolean `(B, N)` tensor beside it as its mask.
        """
        generator, values, sizes = torch.Generator().manual_seed(seed), [], []
        for batch in [data] if isinstance(data, Tensor | Samples) else data:
            elements, mask = checked(*_elements_and_mask(batch, self.network.device))
            for share in shares:
                count = (share * mask.sum(dim=1)).round().long().clamp(min=self.network.min_elements)
                reading = self.read(elements, random_subset(mask, count, generator))
                values += reading.focus.tolist()
                sizes += reading.sizes.tolist()
        self.profile = FocusProfile.fit(values, sizes, self.influence)
        return self

    def read(self, elements: Tensor, mask: Tensor) -> Reading:
        """One pass that measures influence and focus."""
        with remembering({}) as memory:
            scores, tiebreak, logits = self.provider(self.network, elements, mask)
        if not logits.isfinite().all():
            raise FocuskitError("the model gave NaN or infinite logits")
        return Reading(logits, scores, tiebreak, focus(scores, mask), mask, memory)

    def keep(self, reading: Reading, count: Tensor | int) -> Tensor:
        """The `count` least influential elements, or as many as the model needs."""
        count = torch.as_tensor(count, device=reading.mask.device).expand(len(reading.mask))
        return keep_least(reading.influence, reading.tiebreak, reading.mask, count.clamp(min=self.network.min_elements))

    def redo(self, elements: Tensor, first: Reading, chosen: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
        """Logits and kept mask: the `chosen` samples' from `keep(first, count)`, the others' from `first`."""
        logits, kept = first.logits.clone(), first.mask.clone()
        kept[chosen] = self.keep(first, count)[chosen]
        logits[chosen] = self.classify(elements[chosen], kept[chosen]).to(logits.dtype)
        return logits, kept

    def classify(self, elements: Tensor, mask: Tensor) -> Tensor:
        """One pass for logits alone."""
        network = self.network
        with evaluating(network.module), torch.no_grad():
            return torch.cat(
                in_parts(lambda part: network.logits(elements[part], mask[part]), elements, network.module)
            )


def _elements_and_mask(
    batch: Tensor | Samples | Sequence[Tensor], device: torch.device
) -> tuple[Tensor, Tensor | None]:
    if isinstance(batch, Samples):
        return batch.elements.to(device), batch.mask
    elements, *rest = [batch] if isinstance(batch, Tensor) else batch
    masks = (part for part in rest if isinstance(part, Tensor) and part.dtype == torch.bool and part.ndim == 2)
    return elements.to(device), next(masks, None)
