"""Corruptions that suit elements of any kind. They leave every element in its place."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from focuskit.data.batch import along, close_up
from focuskit.data.dataset import Corruption
from focuskit.data.samples import Samples

Damage = Callable[[Tensor, Tensor, int, np.random.Generator], tuple[Tensor, Tensor]]
"""From values `(M, N, ...)`, their mask and a level, to new values and the `(M, N)` elements that take them."""


def generic_corruptions(kind: str, width: int | None = None) -> dict[str, Corruption]:
    """The corruptions for this kind of element, of which only the first `width` values may change, if it is given."""
    damages = (
        {"foreign": _foreign} if kind == "tokens" else {"outliers": _outliers, "noise": _noise, "foreign": _foreign}
    )
    return {name: partial(_corrupt, damage, width) for name, damage in damages.items()}


def _corrupt(damage: Damage, width: int | None, samples: Samples, level: int, random: np.random.Generator) -> Samples:
    elements = samples.elements.clone()
    values = elements if width is None else elements[..., :width]
    new, hit = damage(values, samples.valid, level, random)
    values.copy_(new.to(values.dtype).where(along(hit, values), values))
    return Samples(elements, samples.labels, samples.mask, hit)


def _outliers(values: Tensor, mask: Tensor, level: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """1% of the elements a level, in one run, are drawn anew with five times the data's spread."""
    return values[mask].float().mean(dim=0) + 5 * _normal(values, mask, random), _run(mask, 0.01 * level, random)


def _noise(values: Tensor, mask: Tensor, level: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Every element gets Gaussian noise of a tenth of the data's spread a level."""
    return values + 0.1 * level * _normal(values, mask, random), mask


def _foreign(values: Tensor, mask: Tensor, level: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """4% of the elements a level, in one run, are replaced by elements from anywhere in the data."""
    pool = values[mask]
    return pool[torch.from_numpy(random.integers(len(pool), size=mask.shape))], _run(mask, 0.04 * level, random)


def _normal(values: Tensor, mask: Tensor, random: np.random.Generator) -> Tensor:
    spread = values[mask].float().std(dim=0, correction=0)
    return spread * torch.from_numpy(random.standard_normal(values.shape, np.float32))


def _run(mask: Tensor, share: float, random: np.random.Generator) -> Tensor:
    sizes = mask.sum(dim=1, keepdim=True)
    length = (share * sizes).ceil().minimum(sizes)
    start = (torch.from_numpy(random.random(sizes.shape)) * (sizes - length + 1)).floor()
    place = mask.cumsum(dim=1) - 1
    return mask & (start <= place) & (place < start + length)


def within(samples: Samples, most: int | None) -> Samples:
    """The samples for a model that takes at most so many elements. Added ones take the place of the first."""
    excess = 0 if most is None else samples.elements.shape[1] - most
    if excess <= 0:
        return samples
    valid = samples.valid
    stays = valid & (valid.cumsum(dim=1) > valid.sum(dim=1, keepdim=True) - (valid.shape[1] - excess))
    elements, mask = close_up(samples.elements, stays)
    labels = close_up(samples.labels, stays)[0] if samples.labels.shape == valid.shape else samples.labels
    damaged = None if samples.damaged is None else close_up(samples.damaged, stays)[0]
    return replace(samples, elements=elements, labels=labels, mask=mask, damaged=damaged)
