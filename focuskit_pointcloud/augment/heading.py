"""Real objects face any way."""

import math

import torch
from torch import Tensor

from focuskit.refocus.reader import Reader
from focuskit.refocus.steps import TrainingBatch


def any_heading(batch: TrainingBatch, reader: Reader) -> TrainingBatch:
    """Turn each cloud about the up axis by a random angle."""
    angles = batch.elements.new_empty(len(batch.elements)).uniform_(0, 2 * math.pi)
    return batch._replace(elements=about_y(batch.elements, angles))


def about_y(clouds: Tensor, angles: Tensor) -> Tensor:
    """Clouds `(B, N, 3)`, each turned about y by its angle `(B,)`."""
    x, y, z = clouds.unbind(dim=2)
    cos, sin = angles.cos()[:, None], angles.sin()[:, None]
    return torch.stack([x * cos + z * sin, y, z * cos - x * sin], dim=2)
