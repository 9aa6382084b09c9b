"""What is done to a training batch before the loss. Steps draw from torch's global generator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from focuskit.refocus.filter import keep_least
from focuskit.refocus.reader import Reader
from focuskit.support.errors import FocuskitError, whole


class TrainingBatch(NamedTuple):
    """Elements `(B, N, ...)`, their mask, class probabilities `(B, classes)`, and the share of the run that is done."""

    elements: Tensor
    mask: Tensor
    targets: Tensor
    progress: float = 1.0


TrainingStep = Callable[[TrainingBatch, Reader], TrainingBatch]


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

    def __call__(self, batch: TrainingBatch, reader: Reader) -> TrainingBatch:
        scores = reader.provider(reader.network, batch.elements, batch.mask).scores
        count = self._counts(batch.mask, torch.rand(()), reader)
        return batch._replace(mask=keep_least(scores, torch.rand_like(scores), batch.mask, count))

    def _counts(self, mask: Tensor, draws: Tensor, reader: Reader) -> Tensor:
        shares = self.least + (self.most - self.least) * draws
        return (shares * mask.sum(dim=1)).round().long().clamp(min=reader.network.min_elements)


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

    def __call__(self, batch: TrainingBatch, reader: Reader) -> TrainingBatch:
        part, mask = slice(max(1, round(self.cut * len(batch.mask)))), batch.mask.clone()  # batches come shuffled
        scores, tiebreak, _ = reader.provider(reader.network, batch.elements[part], mask[part])
        tiebreak = tiebreak.where(torch.rand_like(scores[:, :1]) < self.ordered, torch.rand_like(scores))
        count = self._counts(mask[part], torch.rand_like(scores[:, 0]), reader)
        mask[part] = keep_least(scores, tiebreak, mask[part], count)
        return batch._replace(mask=mask)


@dataclass(frozen=True)
class TrainOnLeast:
    """The training step for the policy `fixed`."""

    count: int = 600
    sign = 1

    def __post_init__(self) -> None:
        whole("count", self.count)

    def __call__(self, batch: TrainingBatch, reader: Reader) -> TrainingBatch:
        scores, tiebreak, _ = reader.provider(reader.network, batch.elements, batch.mask)
        count = max(self.count, reader.network.min_elements)
        return batch._replace(mask=keep_least(self.sign * scores, self.sign * tiebreak, batch.mask, count))


class TrainOnMost(TrainOnLeast):
    """The training step for the policy `most`."""

    sign = -1


STEPS: dict[str, Callable[..., TrainingStep]] = {"refocus": TrainOnShare, "refocus-mixed": TrainOnMixedShares}
