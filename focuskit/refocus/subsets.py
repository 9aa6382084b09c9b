"""Seeded subsets of a set of elements that depend on neither its order, its padding nor its batch."""

import numpy as np
import torch
from torch import Tensor

from focuskit.data.batch import along


def canonical_order(elements: Tensor, mask: Tensor) -> Tensor:
    """Places `(B, N)`: the valid elements in lexicographic order, then the padding."""
    order = torch.arange(mask.shape[1], device=mask.device).expand_as(mask)
    for key in (*reversed(elements.reshape(*mask.shape, -1).unbind(dim=2)), ~mask):
        order = order.gather(1, key.gather(1, order).argsort(dim=1, stable=True))
    return order


def draw_subsets(sizes: Tensor, count: int, size: int, seed: int) -> tuple[Tensor, Tensor]:
    """For sets of `sizes` elements, `count` uniform subsets of `size`: ranks `(B, count, size)` and their mask.

    This is Floyd's algorithm, on random numbers that all sets share.
    """
    uniform = torch.from_numpy(np.random.default_rng(seed).random((count, size))).to(sizes.device)
    last = (sizes[:, None, None] - size + torch.arange(size, device=sizes.device)).expand(-1, count, -1)
    ranks = torch.where(last >= 0, (uniform * (last + 1)).long(), -1)
    for at in range(1, size):
        taken = (ranks[..., :at] == ranks[..., at, None]).any(dim=2)
        ranks[..., at] = torch.where(taken, last[..., at], ranks[..., at])
    return ranks.clamp(min=0), last >= 0


def gather_members(elements: Tensor, places: Tensor) -> Tensor:
    """The elements at `(B, M, K)` places as one batch `(B * M, K, ...)`."""
    chosen = elements.take_along_dim(along(places.flatten(1), elements), dim=1)
    return chosen.reshape(-1, places.shape[2], *elements.shape[2:])
