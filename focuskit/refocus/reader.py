"""The first pass: from elements to logits, influence, focus and a judgement."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import compress

import torch
from torch import Tensor

from focuskit.influence import InfluenceProvider
from focuskit.kernels.memo import Memory, remembering
from focuskit.network import Network
from focuskit.refocus.filter import keep_least
from focuskit.refocus.parts import over_batch
from focuskit.support.errors import FocuskitError
from focuskit.verdict.detector import Evidence
from focuskit.verdict.entropy import focus
from focuskit.verdict.judge import Judge, Judgement
from focuskit.verdict.profile import FocusProfile
from focuskit.verdict.rules import Rule


@dataclass(frozen=True)
class Reading:
    """What one pass showed.

    Attributes:
        logits: as `Network.logits` gives them.
        influence: `(B, N)`, as are its `tiebreak` and the `mask`.
        focus: `(B,)`.
        judgement: the verdict and the flag of each sample. It is None before calibration.
        memory: what the pass left for an edit to `recall`.
    """

    logits: Tensor
    influence: Tensor
    tiebreak: Tensor
    focus: Tensor
    mask: Tensor
    judgement: Judgement | None = None
    memory: Memory = field(default_factory=dict, repr=False)

    @property
    def sizes(self) -> Tensor:
        """The number of valid elements of each sample."""
        return self.mask.sum(dim=1)

    def rows(self, chosen: Tensor) -> "Reading":
        """The reading of the samples that the booleans `(B,)` choose."""
        tensors = self.logits, self.influence, self.tiebreak, self.focus, self.mask
        logits, influence, tiebreak, focused, mask = (each[chosen] for each in tensors)
        judgement = self.judgement and Judgement._make(_rows(column, chosen) for column in self.judgement)
        return Reading(logits, influence, tiebreak, focused, mask, judgement)


def _rows(column: object, chosen: Tensor) -> object:
    if isinstance(column, list):
        return list(compress(column, chosen.tolist()))
    return column[chosen] if isinstance(column, Tensor) else column


class Reader:
    """A network with an influence provider and a judge. It works on elements `(B, N, ...)` and their mask."""

    def __init__(self, network: Network, provider: InfluenceProvider, judge: Judge | None = None) -> None:
        self.network, self.provider, self.judge = network, provider, judge or Judge()

    @property
    def profile(self) -> FocusProfile | None:
        """What focus is normal, once that is calibrated."""
        return self.judge.profile

    @property
    def rule(self) -> Rule:
        """What turns focus into a verdict."""
        return self.judge.rule

    def read(self, elements: Tensor, mask: Tensor) -> Reading:
        """One pass that measures and judges each sample."""

        def read_part(elements: Tensor, mask: Tensor) -> dict[str, Tensor]:
            evidence, tiebreak = self.examine(elements, mask, self.judge.layers)
            shown = {"logits": evidence.logits, "influence": evidence.influence, "tiebreak": tiebreak}
            return shown | self.judge.measure(evidence)

        per_element = "influence", "tiebreak", "surprise"
        with remembering({}) as memory, self.network.running():
            found = over_batch(read_part, elements, mask, self.network.module, per_element, self.provider.reentrant)
        judgement = self.judge(found, mask.sum(dim=1))
        return Reading(found["logits"], found["influence"], found["tiebreak"], found["focus"], mask, judgement, memory)

    def examine(self, elements: Tensor, mask: Tensor, layers: Sequence[str]) -> tuple[Evidence, Tensor]:
        """The evidence on a few samples, with the features of these layers, and the influence's tie-break."""
        with self.network.recording(layers) as features:
            influence, tiebreak, logits = self.provider.given(self.judge)(self.network, elements, mask)
        if not logits.isfinite().all():
            raise FocuskitError("the model gave NaN or infinite logits")
        return Evidence(
            elements, mask, logits, influence, focus(influence, mask), features, self.network.output
        ), tiebreak

    def keep(self, reading: Reading, count: Tensor | int) -> Tensor:
        """The mask of the `count` least influential elements, or of as many as the model needs."""
        count = torch.as_tensor(count, device=reading.mask.device).expand(len(reading.mask))
        return keep_least(reading.influence, reading.tiebreak, reading.mask, count.clamp(min=self.network.min_elements))

    def classify(self, elements: Tensor, mask: Tensor) -> Tensor:
        """One pass for the logits alone."""
        network = self.network
        with network.running():
            found = over_batch(lambda *part: {"logits": network.logits(*part)}, elements, mask, network.module)
        return found["logits"]
