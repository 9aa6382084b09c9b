"""PointGuard (Liu, Jia and Gong, 2021): a majority vote over small random subsets, and its certificate."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import betaincinv
from torch import Tensor

from focuskit.refocus.filter import random_subset
from focuskit.refocus.policy import Outcome, Policy
from focuskit.refocus.reader import Reader, Reading
from focuskit.refocus.steps import TrainingBatch
from focuskit.refocus.subsets import canonical_order, draw_subsets, gather_members
from focuskit.support.errors import whole

_ELEMENTS_AT_ONCE = 2**22
_SMOOTHING = 0.2  # keeps logits finite, and a unanimous vote from raising the validation loss


@dataclass(frozen=True)
class PointGuard(Policy):
    """The most frequent label of `votes` subsets of `size` elements. Its probabilities are smoothed shares."""

    keyword = "pointguard"

    size: int = 16
    votes: int = 1000
    seed: int = 0

    def __post_init__(self) -> None:
        whole("size", self.size)
        whole("votes", self.votes)
        whole("seed", self.seed, least=0)

    def __call__(self, reader: Reader, elements: Tensor, first: Reading) -> Outcome:
        shares = self.count(reader, elements, first.mask) / self.votes
        smoothed = (1 - _SMOOTHING) * shares + _SMOOTHING / shares.shape[1]
        return Outcome(smoothed.log() + first.logits.logsumexp(dim=1, keepdim=True), first.mask)

    def count(self, reader: Reader, elements: Tensor, mask: Tensor) -> Tensor:
        """The votes for each class, `(B, classes)`."""
        step, counts = max(1, _ELEMENTS_AT_ONCE // (self.votes * self.size)), []
        for some, valid in zip(elements.split(step), mask.split(step), strict=True):
            ranks, present = draw_subsets(valid.sum(dim=1), self.votes, self.size, self.seed)
            places = canonical_order(some, valid).gather(1, ranks.flatten(1)).view_as(ranks)
            logits = reader.classify(gather_members(some, places), present.flatten(0, 1))
            labels = logits.argmax(dim=1).view(len(some), -1)
            counts.append(labels.new_zeros(len(some), logits.shape[1]).scatter_add_(1, labels, torch.ones_like(labels)))
        return torch.cat(counts)


@dataclass(frozen=True)
class TrainOnSubset:
    """PointGuard's training step: one random subset of each sample."""

    size: int = 16

    def __post_init__(self) -> None:
        whole("size", self.size)

    def __call__(self, batch: TrainingBatch, reader: Reader) -> TrainingBatch:
        return batch._replace(mask=random_subset(batch.mask, self.size))


def certified_size(votes: np.ndarray, elements: int, size: int, alpha: float = 1e-4) -> int:
    """How many elements may be added, deleted or changed without moving the vote; -1 to abstain.

    With `g(t) = C(t, k) / C(n, k)`, the label survives `r` changes if for all `t` in `[n - r, n + r]`
    `g(t) - 2 g(max(n, t) - r) + 1` is below the gap between the Clopper-Pearson bounds on the
    shares of the two leading labels. This holds with confidence `1 - alpha`.
    """
    total, risk = votes.sum(), alpha / len(votes)
    top, second = np.sort(np.append(votes, 0))[[-1, -2]]
    lower = betaincinv(top, total - top + 1, risk)
    gap = lower - min(betaincinv(second + 1, total - second, 1 - risk), 1 - lower)
    if gap <= 0:
        return -1

    def share(t: np.ndarray) -> np.ndarray:
        return ((t[:, None] - np.arange(size)) / (elements - np.arange(size))).prod(axis=1)

    for changes in range(1, elements - size + 1):
        t = np.arange(elements - changes, elements + changes + 1)
        if (share(t) - 2 * share(np.maximum(elements, t) - changes) + 1).max() >= gap:
            return changes - 1
    return max(elements - size, 0)
