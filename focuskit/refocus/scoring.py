"""What a policy does to the answers on clean and damaged samples."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from torch import Tensor

from focuskit.network.output import Output
from focuskit.refocus.compose import Step
from focuskit.refocus.policy import Policy
from focuskit.refocus.presets import Gated
from focuskit.refocus.reader import Reader, Reading
from focuskit.refocus.when import FocusAbove
from focuskit.results.choice import Change, Trial
from focuskit.results.metrics import paired

_GATES = (2.0, 3.0)


class Batch(NamedTuple):
    """Clean or damaged samples, and the rows of the clean ones that they were made from."""

    name: str | None
    rows: np.ndarray
    elements: Tensor
    mask: Tensor


@dataclass(frozen=True)
class Bench:
    """A reader with its `readings` of the `batches`, of which the first is the clean one.

    Without the `truth`, the model's answers on the clean samples count as right.
    """

    reader: Reader
    batches: Sequence[Batch]
    readings: Sequence[Reading]
    truth: Tensor | None

    def trials(self, policy: Policy) -> list[Trial]:
        """The policy's trial and, if focus gates it, those of its higher gates, which take no further pass."""
        pairs = list(zip(self.batches, self.readings, strict=True))
        answers = [policy(self.reader, batch.elements, first).logits for batch, first in pairs]
        found = [self._trial(policy.name, answers)]
        for gate, stricter in _higher_gates(policy):
            gated = [_above(gate, first, logits) for first, logits in zip(self.readings, answers, strict=True)]
            found.append(self._trial(stricter.name, gated))
        return found

    def _trial(self, name: str, answers: Sequence[Tensor]) -> Trial:
        output, reference = self.reader.network.output, self.readings[0].logits
        truth = output.labels(reference) if self.truth is None else self.truth
        right: dict[str | None, list[float]] = defaultdict(list)
        sure: dict[str | None, list[float]] = defaultdict(list)
        for batch, first, logits in zip(self.batches, self.readings, answers, strict=True):
            both, labels = (first.logits, logits), truth[batch.rows]
            before, after = (output.agreement(each, labels, batch.mask) for each in both)
            right[batch.name] += (after - before).tolist()
            if self.truth is None and batch.name is not None:
                before, after = (_nearness(output, each, reference[batch.rows], batch.mask) for each in both)
            else:
                before, after = (_support(output, each, labels, batch.mask) for each in both)
            sure[batch.name] += (after - before).tolist()
        clean = Change(accuracy=float(np.mean(right.pop(None))), probability=float(np.mean(sure.pop(None))))
        accuracies, probabilities = (np.concatenate(list(each.values())) for each in (right, sure))
        return Trial(
            layer=self.reader.network.layer_name,
            influence=self.reader.provider.name,
            policy=name,
            clean=clean,
            edited=int((answers[0] != reference).flatten(1).any(dim=1).sum()),
            damaged=Change(accuracy=accuracies.mean(), probability=probabilities.mean()),
            interval=paired(probabilities[None]),
            corruptions={str(corruption): float(np.mean(own)) for corruption, own in right.items()},
        )


def _higher_gates(policy: Policy) -> Iterator[tuple[float, Policy]]:
    for gate in _GATES:
        if type(policy) is Gated and gate > policy.threshold:
            yield gate, Gated(gate)
        elif isinstance(policy, Step) and isinstance(policy.when, FocusAbove) and gate > policy.when.threshold:
            yield gate, replace(policy, when=FocusAbove(gate))


def _above(gate: float, first: Reading, logits: Tensor) -> Tensor:
    assert first.judgement is not None
    chosen = FocusAbove(gate)(first.judgement)
    return logits.where(chosen.view(-1, *[1] * (logits.ndim - 1)), first.logits)


def _support(output: Output, logits: Tensor, labels: Tensor, mask: Tensor) -> Tensor:
    """The probability `(B,)` of the right answer, or its mean over an answer's labelled parts."""
    probabilities = output.probabilities(logits.float())
    if output.multi_label:
        own, counted = probabilities.where(labels.bool(), 1 - probabilities).mean(dim=-1), mask
    else:
        own = probabilities.gather(-1, labels.clamp(min=0)[..., None])[..., 0]
        counted = mask & (labels >= 0) if output.per_element else mask
    return output.over_elements(own, counted)


def _nearness(output: Output, logits: Tensor, reference: Tensor, mask: Tensor) -> Tensor:
    """One less the total variation between two answers' probabilities, `(B,)`."""
    gaps = (output.probabilities(logits.float()) - output.probabilities(reference.float())).abs()
    distance = gaps.mean(dim=-1) if output.multi_label else gaps.sum(dim=-1) / 2
    return 1 - output.over_elements(distance, mask)
