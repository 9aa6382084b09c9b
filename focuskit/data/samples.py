"""Labelled samples in memory."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from focuskit.data.batch import full_mask
from focuskit.support.errors import FocuskitError


@dataclass(frozen=True)
class Samples:
    """`M` samples of up to `N` elements.

    Attributes:
        elements: `(M, N, ...)`.
        labels: `(M,)`, int64; `(M, N)` with a class for each element; or booleans `(M, classes)` for several labels.
        mask: `(M, N)`, or None if every element is valid.
        damaged: `(M, N)`, the elements that a corruption added or changed, where that is known.
        measures: `(M, K)`, what the files showed and the elements no longer do, such as an object's size.
    """

    elements: Tensor
    labels: Tensor
    mask: Tensor | None = None
    damaged: Tensor | None = None
    measures: Tensor | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: slice | Tensor | np.ndarray) -> Self:
        return self._map(lambda part: part[index])

    @property
    def valid(self) -> Tensor:
        """The mask `(M, N)` of the valid elements, also where `mask` is None."""
        return full_mask(self.elements, self.mask)

    def to(self, device: torch.device) -> Self:
        """Give the same samples on that device."""
        return self._map(lambda part: part.to(device))

    def batches(self, size: int) -> Iterator[Self]:
        """Give all samples in order, in batches of this size. The last batch may be smaller."""
        return (self[at : at + size] for at in range(0, len(self), size))

    def sample(self, limit: int | None, seed: int) -> Self:
        """Choose at most `limit` of the samples at random, from this seed."""
        return self if limit is None else self[sample_indices(len(self), limit, seed)]

    def _map(self, change: Callable[[Tensor], Tensor]) -> Self:
        return replace(self, **{name: change(part) for name, part in vars(self).items() if part is not None})


def concatenate(parts: Sequence[Samples]) -> Samples:
    """One set of all these samples, padded to the largest. What only some of them have is left out."""
    if len(parts) == 1:
        return parts[0]
    labels = _stacked([part.labels for part in parts], -1)
    whole = Samples(_stacked([part.elements for part in parts], 0), labels, _stacked([part.valid for part in parts], 0))
    shared = [name for name in ("damaged", "measures") if all(getattr(part, name) is not None for part in parts)]
    return replace(whole, **{name: _stacked([getattr(part, name) for part in parts], 0) for name in shared})


def _stacked(tensors: list[Tensor], fill: int) -> Tensor:
    """The tensors along their first axis, with each other axis filled up to the longest."""
    if len({tensor.ndim for tensor in tensors}) > 1:
        raise FocuskitError("the samples or their labels differ in their number of axes")
    shape = map(max, zip(*(tensor.shape[1:] for tensor in tensors), strict=True))
    whole, at = tensors[0].new_full((sum(map(len, tensors)), *shape), fill), 0
    for tensor in tensors:
        whole[(slice(at, at + len(tensor)), *map(slice, tensor.shape[1:]))] = tensor
        at += len(tensor)
    return whole


def sample_indices(count: int, limit: int | None, seed: int) -> np.ndarray:
    """At most `limit` of `count` positions, ascending. A larger limit includes a smaller one's."""
    if limit is not None and limit < 1:
        raise FocuskitError(f"the limit must be at least 1, got {limit}")
    return np.sort(np.random.default_rng(seed).permutation(count)[:limit])
