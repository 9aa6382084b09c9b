"""What all point-cloud classifiers share: packing, pooling and exposing their features."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from focuskit.kernels.chunks import in_parts
from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.ops import Packing, pack, pool


class PointClassifier(nn.Module):
    """`(B, N, 3)` points and an optional `(B, N)` validity mask to `(B, classes)` logits.

    A subclass supplies `encode` and `head`.

    Attributes:
        slope: of the leaky ReLU between `encode` and pooling; 1 for no activation.
        pools_mean: whether the head takes `[max ; mean]` or the maximum alone.
        reentrant: inference changes no state and draws nothing at random, so threads may share the module.
    """

    head: nn.Module
    element_kind = "points"
    slope = 0.2
    pools_mean = True
    reentrant = True

    def encode(self, points: Tensor, packing: Packing) -> Tensor:
        """Packed points `(P, 3)` to the features `(P, C)` that are pooled, before activation."""
        raise NotImplementedError

    def forward(self, points: Tensor, mask: Tensor | None = None) -> Tensor:
        _check_shape(points)

        def pooled(part: slice) -> Tensor:
            return self._pool(*self._encode(points[part], mask if mask is None else mask[part]))

        return self.head(pooled(slice(None)) if self.training else torch.cat(in_parts(pooled, points, self)))

    def logits_and_features(self, points: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The logits, and the `(B, N, C)` features that enter pooling."""
        return self._finish(*self._encode(points, mask))

    def _finish(self, rows: Tensor, packing: Packing) -> tuple[Tensor, Tensor]:
        return self.head(self._pool(rows, packing)), functional.leaky_relu_(packing.unpack(rows), self.slope)

    def _encode(self, points: Tensor, mask: Tensor | None) -> tuple[Tensor, Packing]:
        rows, packing = self._pack(points, mask)
        return self.encode(rows, packing), packing

    def _pack(self, points: Tensor, mask: Tensor | None) -> tuple[Tensor, Packing]:
        _check_shape(points)
        rows, packing = pack(points, mask)
        if self.training and packing.valid is not None:
            raise FocuskitError("training takes no mask under torch.export or torch.compile")
        if rows.is_cpu and not packing.traced and not rows.isfinite().all():
            raise FocuskitError("the points hold NaN or infinite coordinates")
        return rows.to(next(self.parameters()).dtype), packing

    def _pool(self, rows: Tensor, packing: Packing) -> Tensor:
        top, mean = pool(rows, packing, self.slope)
        return torch.cat([top, mean], dim=1) if self.pools_mean else top


def _check_shape(points: Tensor) -> None:
    if points.ndim != 3 or points.shape[2] != 3 or 0 in points.shape:
        raise FocuskitError(f"expected points of shape (B, N, 3), got {tuple(points.shape)}")
