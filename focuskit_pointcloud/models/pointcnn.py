"""PointCNN (Li et al., 2018): convolutions on neighbourhoods that a learned matrix puts in order."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from focuskit_pointcloud.models.base import PointClassifier
from focuskit_pointcloud.models.layers import Norm
from focuskit_pointcloud.ops import Packing, knn, linear, pool
from focuskit_pointcloud.ops.farthest import farthest_points
from focuskit_pointcloud.ops.padding import block_rows, leading, to_blocks


class Dense(nn.Module):
    """`norm(elu(W x))` on the last axis."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.xavier_normal_(torch.empty(outputs, inputs)))
        self.norm = Norm(outputs, eps=1e-3)

    def forward(self, x: Tensor) -> Tensor:
        return self.norm(functional.elu(linear(x.flatten(0, -2), self.weight))).unflatten(0, x.shape[:-1])


class Depthwise(nn.Module):
    """`(P, K, C)` to `(P, C * multiplier)`: each channel is mixed over the `K` neighbours alone."""

    def __init__(self, k: int, channels: int, multiplier: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(k, channels, multiplier) / k**0.5)

    def forward(self, x: Tensor) -> Tensor:
        return torch.einsum("pkc,kcm->pcm", x, self.weight).flatten(1)


class XConv(nn.Module):
    """One feature for each of `queries` points (all if None), from every `dilation`-th of its nearest."""

    def __init__(self, inputs: int, outputs: int, k: int, dilation: int, queries: int | None) -> None:
        super().__init__()
        self.k, self.dilation, self.queries = k, dilation, queries
        lifted, multiplier = (inputs // 4, -(-outputs // inputs)) if inputs else (outputs // 2, 4)
        square = nn.Unflatten(1, (k, k))
        self.lift = nn.Sequential(Dense(3, lifted), Dense(lifted, lifted))
        self.order = nn.Sequential(
            *(nn.Flatten(), Dense(3 * k, k * k), square),
            *(Depthwise(k, k, k), nn.ELU(), Norm(k * k, eps=1e-3), square),
            *(Depthwise(k, k, k), Norm(k * k, eps=1e-3), square),
        )
        width = lifted + inputs
        self.convolve = nn.Sequential(Depthwise(k, width, multiplier), Dense(width * multiplier, outputs))

    def forward(self, offsets: Tensor, features: Tensor) -> Tensor:
        """The neighbours' offsets `(Q, K, 3)` and features `(Q, K, C)` to `(Q, outputs)`."""
        return self.convolve(self.order(offsets) @ torch.cat([self.lift(offsets), features], dim=2))


class PointCNN(PointClassifier):
    """The four-layer ModelNet network.

    Queries come from farthest-point sampling, not from the order of the points, and their features
    are averaged before the last linear layer in training too. Only the last 128 queries reach
    pooling, so only they have influence.
    """

    slope = 1.0

    def __init__(self, num_classes: int = 40, dropout: float = 0.5) -> None:
        super().__init__()
        shapes = (0, 48, 8, 1, None), (48, 96, 12, 2, 384), (96, 192, 16, 2, 128), (192, 384, 16, 3, 128)
        self.layers = [XConv(*shape) for shape in shapes]
        self.convolutions = nn.ModuleList(self.layers)
        self.position = nn.Sequential(Dense(3, 96), Dense(96, 96))
        self.embed = nn.Sequential(Dense(480, 384), Dense(384, 192), nn.Dropout(dropout))
        self.head = nn.Linear(192, num_classes)

    def encode(self, points: Tensor, packing: Packing) -> Tensor:
        """The points as they are: `_encode` goes on from here, as it also changes the packing."""
        return points

    def logits_and_features(self, points: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The logits, and `(B, N, C)` features: a query's excess over the cloud's minimum, zero elsewhere."""
        rows, packing = self._encode(points, mask)
        excess = rows - to_blocks(rows, packing).amin(dim=1)[packing.owner]
        return self.head(self._pool(rows, packing)), packing.unpack(excess)

    def _encode(self, points: Tensor, mask: Tensor | None) -> tuple[Tensor, Packing]:
        points, packing = super()._encode(points, mask)
        x, sampled = points[:, :0], False
        for layer in self.layers:
            index, centres = knn(points, packing, layer.k * layer.dilation)[:, :: layer.dilation], points
            if layer.queries:
                # The first M points of a farthest-point sample are themselves such a sample.
                order = block_rows(packing)[0] if sampled else farthest_points(points, packing, layer.queries)
                chosen, packing = leading(order[:, : layer.queries], packing)
                index, centres, sampled = index[chosen], points[chosen], True
            points, x = centres, layer(points[index] - centres[:, None], x[index])
        return self.embed(torch.cat([self.position(points), x], dim=1)), packing

    def _pool(self, rows: Tensor, packing: Packing) -> Tensor:
        return pool(rows, packing)[1]
