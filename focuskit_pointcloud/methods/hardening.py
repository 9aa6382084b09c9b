"""Adversarial training (Madry et al., 2018), as steps on a training batch."""

from dataclasses import dataclass

import torch
from torch.nn import functional

from focuskit.network.hooks import evaluating
from focuskit.refocus.filter import random_subset
from focuskit.refocus.reader import Reader
from focuskit.refocus.steps import TrainingBatch
from focuskit.support.errors import FocuskitError, whole

_CUT, _LEAST_KEPT, _MOST_KEPT = 0.7, 0.25, 0.8
_RAMP = 0.2
_TRAVEL = 1.6


def thin(batch: TrainingBatch, reader: Reader) -> TrainingBatch:
    """Cut 70% of the clouds to a random 25% to 80% of their points."""
    sizes = batch.mask.sum(dim=1)
    cut, draws = torch.rand(2, len(sizes), device=sizes.device)
    shares = torch.where(cut < _CUT, _LEAST_KEPT + (_MOST_KEPT - _LEAST_KEPT) * draws, 1)
    counts = (shares * sizes).round().long().clamp(min=reader.network.min_elements)
    return batch._replace(mask=random_subset(batch.mask, counts))


@dataclass(frozen=True)
class TrainOnAttacked:
    """Replace a `share` of the clouds by the result of `steps` PGD steps from a random start.

    No coordinate moves by more than `epsilon`. The bound rises from zero over the first fifth of
    the run, so that the network learns the shapes before it meets the full attack. The attack sees
    the network in eval mode, and so leaves its batch statistics alone.
    """

    epsilon: float = 0.05
    steps: int = 5
    share: float = 0.85

    def __post_init__(self) -> None:
        whole("the number of PGD steps", self.steps)
        if not (0 < self.epsilon <= 1 and 0 < self.share <= 1):
            raise FocuskitError(f"the bound and the share must lie in (0, 1], got {self.epsilon} and {self.share}")

    def __call__(self, batch: TrainingBatch, reader: Reader) -> TrainingBatch:
        chosen = torch.rand(len(batch.mask), device=batch.mask.device) < self.share
        if not chosen.any():
            return batch
        points, mask, targets = batch.elements[chosen], batch.mask[chosen], batch.targets[chosen]
        bound = self.epsilon * min(1.0, batch.progress / _RAMP)
        offsets = torch.empty_like(points).uniform_(-bound, bound)
        with evaluating(reader.network.module), torch.enable_grad():
            for _ in range(self.steps):
                offsets.requires_grad_()
                loss = functional.cross_entropy(reader.network.logits(points + offsets, mask), targets)
                slope = torch.autograd.grad(loss, offsets)[0]
                offsets = (offsets.detach() + _TRAVEL * bound / self.steps * slope.sign()).clamp(-bound, bound)
        elements = batch.elements.clone()
        elements[chosen] += offsets * mask[..., None]
        return batch._replace(elements=elements)
