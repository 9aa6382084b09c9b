"""Batches that a user passes as tensors: those clearly outside a model's convention are brought to it."""

import numpy as np
import torch
from torch import Tensor

from focuskit_pointcloud.io import Scan
from focuskit_pointcloud.io.convention import Convention, locate, sample_of

# These lengths are in radii of the model's ball. Some benchmarks fill the cube about it.
_EDGE, _FAR = 1.1, 1.3
_OFF_CENTRE = 0.6
# What a corruption leaves of a cloud may be small, but it is then not centred.
_SMALL, _CENTRED = 0.65, 0.05
_TINY, _LEAST_EXTENT = 0.3, 0.2
_BULK = 0.85
_FEWEST = 8  # with fewer points, an object cannot be told from a fragment of one


def conform(points: Tensor, mask: Tensor, convention: Convention) -> Tensor:
    """Clouds `(B, N, 3)`, in which those in another unit or place are treated as the files of `predict` are.

    Corrupted and attacked clouds, and those with a few far points, stay exactly as they are.
    """
    if points.ndim != 3 or points.shape[2] != 3:
        return points
    conformed = points
    for at in _doubtful(points.detach(), mask, convention).nonzero()[:, 0].tolist():
        cloud = points[at, mask[at]].double().numpy(force=True)
        if len(cloud) < _FEWEST or not np.ptp(cloud, axis=0).any():
            continue
        if convention.normalisation == "unit-ball" and not _outside_ball(cloud / convention.radius):
            continue
        sample = sample_of(Scan.of(cloud), convention, seed=0)[0]
        if convention.normalisation == "none" and not _outside_range(sample, convention):
            continue
        placed = convention.place(cloud, convention.files_up or convention.up, sample)[0]
        conformed = points.clone() if conformed is points else conformed
        conformed[at, mask[at]] = torch.from_numpy(placed).to(points)
    return conformed


def _doubtful(points: Tensor, mask: Tensor, convention: Convention) -> Tensor:
    """The clouds `(B,)` that a glance at their bounds does not clear."""
    offsets, hidden = (points - points.new_tensor(convention.centre)).mT.contiguous(), ~mask[:, None]
    low, high = offsets.masked_fill(hidden, torch.inf).amin(dim=2), offsets.masked_fill(hidden, -torch.inf).amax(dim=2)
    reach, extent = torch.maximum(high, -low).amax(dim=1), (high - low).amax(dim=1)
    large = reach > _EDGE * convention.radius + convention.drift
    if convention.normalisation == "none":
        return large | (extent < convention.least_radius)
    radius = offsets.masked_fill(hidden, 0).square().sum(dim=1).amax(dim=1).sqrt()
    small = (radius < _SMALL * convention.radius) | (extent < _LEAST_EXTENT * convention.radius)
    return large | small | (low >= 0).all(dim=1)


def _outside_ball(cloud: np.ndarray) -> bool:
    """Whether a cloud is too large for the unit ball, beside it, too small for it, or all in one corner."""
    reach = np.quantile(np.abs(cloud).max(axis=1), _BULK)
    beside = reach > _EDGE and np.linalg.norm(np.median(cloud, axis=0)) > _OFF_CENTRE
    radius = np.linalg.norm(cloud, axis=1).max()
    centred = np.linalg.norm(cloud.mean(axis=0)) < _CENTRED * radius
    small = radius < (_SMALL if centred else _TINY) or np.ptp(cloud, axis=0).max() < _LEAST_EXTENT
    return bool(reach > _FAR or beside or small or cloud.min() >= 0)


def _outside_range(sample: np.ndarray, convention: Convention) -> bool:
    """Whether a cloud that is not to be normalised has to be moved or refused."""
    centre, reach = locate(sample)
    return not (convention.takes_radius(reach) and convention.takes_centre(centre, reach))
