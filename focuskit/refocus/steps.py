"""What is done to a training batch before the loss. Steps draw from torch's global generator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from focuskit.refocus.filter import keep_least
from focuskit.refocus.refocuser import Refocuser
from focuskit.support.errors import FocuskitError


class TrainingBatch(NamedTuple):
    """Elements `(B, N, ...)`, their mask, and class probabilities `(B, classes)`."""

    elements: Tensor
    mask: Tensor
    targets: Tensor


Step = Callable[[TrainingBatch, Refocuser], TrainingBatch]


@dataclass(frozen=True)
class TrainOnShare:
    """The paper's Algorithm 2: keep the least influential share of each sample.

    One share is drawn per batch, uniform from `least` to `most`. Ties fall at random, as they do
    in the paper, which shuffles each sample.
    """

    least: float = 0.25
    most: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.least <= self.most <= 1:
            raise FocuskitError(f"the shares to keep must rise within (0, 1], got {self.least} and {self.most}")

    def __call__(self, batch: TrainingBatch, refocuser: Refocuser) -> TrainingBatch:
        scores = refocuser.provider(refocuser.network, batch.elements, batch.mask).scores
        count = self._counts(batch.mask, torch.rand(()), refocuser)
        return batch._replace(mask=keep_least(scores, torch.rand_like(scores), batch.mask, count))

    def _counts(self, mask: Tensor, draws: Tensor, refocuser: Refocuser) -> Tensor:
        shares = self.least + (self.most - self.least) * draws
        return (shares * mask.sum(dim=1)).round().long().clamp(min=refocuser.network.min_elements)


@dataclass(frozen=True)
class TrainOnMixedShares(TrainOnShare):
    """Algorithm 2 with a share per sample, and with some samples left whole.

    When a whole batch has one size, batch norm adapts to that size in training and cannot do so
    in inference. Whole samples are what a gated policy mostly meets, and need no influence pass.

    Attributes:
        cut: the share of each batch that is cut.
        ordered: the share of those whose ties fall by the provider's tie-break, as in inference.
    """

    most: float = 0.8
    cut: float = 0.7
    ordered: float = 0.3

    def __call__(self, batch: TrainingBatch, refocuser: Refocuser) -> TrainingBatch:
        part, mask = slice(max(1, round(self.cut * len(batch.mask)))), batch.mask.clone()  # batches come shuffled
        scores, tiebreak, _ = refocuser.provider(refocuser.network, batch.elements[part], mask[part])
        tiebreak = tiebreak.where(torch.rand_like(scores[:, :1]) < self.ordered, torch.rand_like(scores))
        count = self._counts(mask[part], torch.rand_like(scores[:, 0]), refocuser)
        mask[part] = keep_least(scores, tiebreak, mask[part], count)
        return batch._replace(mask=mask)


STEPS: dict[str, Callable[..., Step]] = {"refocus": TrainOnShare, "refocus-mixed": TrainOnMixedShares}
