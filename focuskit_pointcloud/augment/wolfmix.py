"""WOLFMix (Ren et al., 2022) as two training steps: PointWOLF on every cloud, then RSMix on half the batches."""

import torch
from torch import Tensor

from focuskit.refocus.reader import Reader
from focuskit.refocus.steps import TrainingBatch
from focuskit_pointcloud.augment.pointwolf import pointwolf
from focuskit_pointcloud.augment.rsmix import rsmix


def warp(batch: TrainingBatch, reader: Reader) -> TrainingBatch:
    """PointWOLF."""
    return batch._replace(elements=pointwolf(_filled(batch), torch.default_generator))


def mix(batch: TrainingBatch, reader: Reader) -> TrainingBatch:
    """RSMix with probability one half. The targets are mixed as the points are."""
    if torch.rand(()) < 0.5:
        return batch
    points, partner, share = rsmix(_filled(batch), torch.default_generator)
    return batch._replace(elements=points, targets=batch.targets.lerp(batch.targets[partner], share[:, None]))


def _filled(batch: TrainingBatch) -> Tensor:
    """The points with each cloud's own, in turn, in place of its padding."""
    turn = (~batch.mask).cumsum(dim=1) % batch.mask.sum(dim=1, keepdim=True)
    donors = (~batch.mask).argsort(dim=1, stable=True).gather(1, turn)
    return torch.where(batch.mask[..., None], batch.elements, batch.elements.take_along_dim(donors[..., None], dim=1))
