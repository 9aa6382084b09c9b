"""Ragged batches as one matrix of rows, so that padding costs nothing and changes nothing."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from focuskit.kernels import array, backend
from focuskit.kernels.memo import recall
from focuskit.support.errors import FocuskitError


@dataclass(frozen=True)
class Packing:
    """Where each cloud lies among the `P` packed rows.

    Under `torch.export` and `torch.compile` no shape may depend on data, so the packing is `traced`:
    every place of the batch has a row, in the caller's order, and `valid` tells the padding apart.

    Attributes:
        sizes: points of each cloud, `(B,)`, as a NumPy array, or as a tensor if the packing is traced.
        source: for each row, its place in the flattened `(B, N)` batch, `(P,)`.
        width: the padded size `N`.
        valid: `(B, N)`, only in a traced packing with a mask.
        as_given: the rows are the whole flattened batch in the caller's order, so `unpack` gives a view of them.
    """

    sizes: Any
    source: Tensor
    width: int
    valid: Tensor | None = field(default=None, kw_only=True)
    as_given: bool = field(default=False, kw_only=True)

    @property
    def traced(self) -> bool:
        """Whether the rows are the whole flattened batch."""
        return isinstance(self.sizes, Tensor)

    @property
    def even(self) -> bool:
        """Whether all clouds have the same number of rows, of which none is padding."""
        return self.valid is None if self.traced else bool((self.sizes == self.sizes[0]).all())

    @property
    def complete(self) -> bool:
        """Whether every place of the batch has a row."""
        return len(self.source) == len(self.sizes) * self.width

    @cached_property
    def bounds(self) -> np.ndarray:
        """Cloud `b` is rows `bounds[b]:bounds[b + 1]`."""
        return np.concatenate([[0], np.cumsum(self.sizes)])

    @cached_property
    def offsets(self) -> Tensor:
        """`bounds` on the rows' device."""
        if self.valid is not None:
            raise FocuskitError("this network takes no mask under torch.export or torch.compile")
        if self.traced:
            return self.width * torch.arange(self.sizes.shape[0] + 1, device=self.source.device)
        return torch.from_numpy(self.bounds).to(self.source.device, non_blocking=True)

    @property
    def owner(self) -> Tensor:
        """The cloud of each row, `(P,)`."""
        return self.source // self.width

    @cached_property
    def rows(self) -> Tensor:
        """The inverse of `source`, for a batch without padding."""
        places = torch.arange(len(self.source), device=self.source.device)
        return torch.empty_like(self.source).scatter_(0, self.source, places)

    def unpack(self, rows: Tensor) -> Tensor:
        """`(P, C)` rows as `(B, N, C)` in the caller's point order, zero at padding."""
        if self.traced:
            blocks = rows.unflatten(0, (-1, self.width))
            return blocks.clone() if self.valid is None else blocks.where(self.valid[..., None], 0)
        if self.as_given:
            padded = rows
        elif self.complete:
            padded = rows.index_select(0, self.rows)
        else:
            padded = rows.new_zeros(len(self.sizes) * self.width, rows.shape[1]).index_copy_(0, self.source, rows)
        return padded.view(len(self.sizes), self.width, -1)


def as_packed(points: Tensor) -> tuple[Tensor, Packing]:
    """Clouds of one size as packed rows, in their own order."""
    clouds, size, _ = points.shape
    rows = torch.arange(clouds * size, device=points.device)
    sizes = rows.new_full((clouds,), size) if torch.compiler.is_compiling() else np.full(clouds, size)
    return points.flatten(0, 1), Packing(sizes, rows, size)


def pack(points: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Packing]:
    """The valid points of `(B, N, 3)` as `(P, 3)` rows.

    Each cloud's rows are sorted by their coordinates' leading bits. Every tie between neighbours
    and every rounding in a sum then falls the same way whatever order the points came in.
    """
    if torch.compiler.is_compiling():
        rows, whole = as_packed(points if mask is None else points.where(mask[..., None], 0))
        return rows, whole if mask is None else Packing(mask.sum(dim=1), whole.source, whole.width, valid=mask)
    if backend(points) == "numba":  # a network, its influence, the detectors and the policy share one sort
        mask = None if mask is None or array(mask).all() else mask
        key = Packing, points.shape, array(points).tobytes(), None if mask is None else array(mask).tobytes()
        packing = recall(key, lambda: _sorted(points, mask))
    else:
        packing = _sorted(points, mask)
    return points.flatten(0, 1).index_select(0, packing.source), packing


def _sorted(points: Tensor, mask: Tensor | None) -> Packing:
    clouds, width, _ = points.shape
    bits = (points.detach().float().view(torch.int32).long() >> 11) & (2**21 - 1)
    key = bits[..., 0] << 42 | bits[..., 1] << 21 | bits[..., 2]
    order = key.argsort(dim=1, stable=True)
    source = order + width * torch.arange(clouds, device=points.device)[:, None]
    if mask is None:
        sizes, source = np.full(clouds, width), source.flatten()
    else:
        sizes, source = mask.sum(1).cpu().numpy(), source[mask.gather(1, order)]
    if not sizes.all():
        raise FocuskitError("a cloud has no points")
    return Packing(sizes, source, width)
