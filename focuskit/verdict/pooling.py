"""From values for each element to values for each sample."""

import math

import numpy as np
import torch
from torch import Tensor

from focuskit.kernels import array, backend, kernel
from focuskit.verdict.region import MOST_CHANNELS


def top_mean(scores: Tensor, mask: Tensor) -> Tensor:
    """The mean `(B,)` of the `ceil(sqrt(n))` highest of each sample's `n` valid scores `(B, N)`."""
    most = math.ceil(math.sqrt(mask.shape[1]))
    highest = scores.masked_fill(~mask, -torch.inf).topk(most, dim=1).values
    counted = torch.arange(most, device=mask.device).square() < mask.sum(dim=1, keepdim=True)
    return highest.masked_fill(~counted, 0).sum(dim=1) / counted.sum(dim=1)


def valid_mean(rows: Tensor, mask: Tensor) -> Tensor:
    """The mean `(B, C)` of each sample's valid rows `(B, N, C)`."""
    return rows.where(mask[..., None], 0).sum(dim=1) / mask.sum(dim=1, keepdim=True)


def pooled(features: Tensor, mask: Tensor) -> Tensor:
    """Each channel's maximum over the valid elements and then, for up to 512 channels, each channel's mean."""
    with_mean = 2 * features.shape[2] <= MOST_CHANNELS
    if backend(features) == "numba":
        tops, sums = np.zeros((2, len(features), features.shape[2]), np.float32)
        tops -= 3e38
        _pool(array(features), array(mask), tops, sums)
        highest, total = torch.from_numpy(tops), torch.from_numpy(sums)
        return torch.cat([highest, total / mask.sum(dim=1, keepdim=True)], dim=1) if with_mean else highest
    highest = features.where(mask[..., None], -torch.inf).amax(dim=1)
    return torch.cat([highest, valid_mean(features, mask)], dim=1) if with_mean else highest


@kernel
def _pool(features: np.ndarray, mask: np.ndarray, tops: np.ndarray, sums: np.ndarray) -> None:
    for b in range(features.shape[0]):
        for n in range(features.shape[1]):
            if mask[b, n]:
                for c in range(features.shape[2]):
                    value, held = features[b, n, c], tops[b, c]
                    tops[b, c] = value if value > held else held
                    sums[b, c] += value
