"""What is done to a training batch before the loss. Steps draw from torch's global generator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from focuskit.errors import FocuskitError
from focuskit.refocus.filter import keep_least
from focuskit.refocus.refocuser import Refocuser


class TrainingBatch(NamedTuple):
    """Elements `(B, N, ...)`, their mask, and class probabilities `(B, classes)`."""

    elements: Tensor
    mask: Tensor
    targets: Tensor


Step = Callable[[TrainingBatch, Refocuser], TrainingBatch]


@dataclass(frozen=True)
class Refocus:
    """The paper's Algorithm 2: keep the least influential share of each sample.

    One share is drawn per batch, uniform from `least` to `most`. Ties fall at random, as they do
    in the paper, which shuffles each sample.

    Attributes:
        chance: that a batch is cut at all. Below 1 the network also learns whole samples, which it
            meets under a policy that refocuses only some.
        ordered: the share of samples whose ties fall by the provider's tie-break, as in inference.
    """

    least: float = 0.25
    most: float = 1.0
    chance: float = 1.0
    ordered: float = 0.0

    def __post_init__(self) -> None:
        if not 0 < self.least <= self.most <= 1:
            raise FocuskitError(f"the shares to keep must rise within (0, 1], got {self.least} and {self.most}")

    def __call__(self, batch: TrainingBatch, refocuser: Refocuser) -> TrainingBatch:
        if torch.rand(()) >= self.chance:
            return batch
        share = self.least + (self.most - self.least) * float(torch.rand(()))
        count = (share * batch.mask.sum(dim=1)).round().long().clamp(min=refocuser.network.min_elements)
        scores, tiebreak, _ = refocuser.provider(refocuser.network, batch.elements, batch.mask)
        tiebreak = tiebreak.where(torch.rand_like(scores[:, :1]) < self.ordered, torch.rand_like(scores))
        return batch._replace(mask=keep_least(scores, tiebreak, batch.mask, count))


STEPS: dict[str, Callable[..., Step]] = {"refocus": Refocus}
