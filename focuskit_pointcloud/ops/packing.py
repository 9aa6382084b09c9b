"""Ragged batches as one matrix of rows, so that padding costs nothing and changes nothing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from focuskit.support.errors import FocuskitError


@dataclass(frozen=True)
class Packing:
    """Where each cloud lies among the `P` packed rows.

    Attributes:
        sizes: points of each cloud, `(B,)`, on the host.
        source: for each row, its place in the flattened `(B, N)` batch, `(P,)`.
        width: the padded size `N`.
    """

    sizes: np.ndarray
    source: Tensor
    width: int

    @cached_property
    def bounds(self) -> np.ndarray:
        """Cloud `b` is rows `bounds[b]:bounds[b + 1]`."""
        return np.concatenate([[0], np.cumsum(self.sizes)])

    @cached_property
    def offsets(self) -> Tensor:
        """`bounds` on the rows' device."""
        return torch.from_numpy(self.bounds).to(self.source.device, non_blocking=True)

    @cached_property
    def owner(self) -> Tensor:
        """The cloud of each row, `(P,)`."""
        return self.source // self.width

    def unpack(self, rows: Tensor) -> Tensor:
        """`(P, C)` rows as `(B, N, C)` in the caller's point order, zero at padding."""
        total = len(self.sizes) * self.width
        allocate = rows.new_empty if len(rows) == total else rows.new_zeros
        padded = allocate(total, rows.shape[1]).index_copy_(0, self.source, rows)
        return padded.view(len(self.sizes), self.width, -1)


def pack(points: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Packing]:
    """The valid points of `(B, N, 3)` as `(P, 3)` rows.

    Each cloud's rows are sorted by their coordinates' leading bits. Every tie between neighbours
    and every rounding in a sum then falls the same way whatever order the points came in.
    """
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
    return points.flatten(0, 1)[source], Packing(sizes, source, width)
