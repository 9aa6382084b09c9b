"""Clouds as the benchmarks expect them."""

import torch

from focuskit.data.batch import close_up
from focuskit.data.samples import Samples
from focuskit_pointcloud.data.base import POINTS


def unit_ball(samples: Samples) -> Samples:
    """Each cloud's first 1,024 valid points, with their centroid at 0 and their largest radius 1."""
    points, mask = (part[:, :POINTS] for part in close_up(samples.elements, samples.valid))
    weights = mask[..., None]
    points = (points - (points * weights).sum(dim=1, keepdim=True) / weights.sum(dim=1, keepdim=True)) * weights
    reach = points.norm(dim=2, keepdim=True).amax(dim=1, keepdim=True).clamp(min=torch.finfo(points.dtype).tiny)
    return Samples(points / reach, samples.labels, None if mask.all() else mask)
