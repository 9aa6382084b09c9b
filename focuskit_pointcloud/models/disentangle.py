"""The blocks that GDANet and RPC share (Xu et al., 2021)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from focuskit_pointcloud.models.layers import PointLayer
from focuskit_pointcloud.ops import Packing, knn, linear
from focuskit_pointcloud.ops.edge_mlp import edge_mlp_max
from focuskit_pointcloud.ops.padding import block_rows, to_blocks, transform
from focuskit_pointcloud.ops.variation import variation


class LocalOperator(nn.Module):
    """`max over neighbours j` of two layers with ReLU on the edge `[xj - xi ; xj]`.

    With `W = [A B]` the first layer is `(A + B) xj - A xi`, two matmuls per point instead of one
    per edge. In eval both norms fold into the weights and the last ReLU moves behind the maximum.
    """

    def __init__(self, inputs: int, hidden: int, outputs: int, k: int) -> None:
        super().__init__()
        self.first = PointLayer(2 * inputs, hidden, bias=True)
        self.second = PointLayer(hidden, outputs, bias=True)
        self.k = k

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        index = knn(x, packing, self.k)
        if self.training:
            ends = _ends(x, self.first.linear.weight, self.first.linear.bias)
            return self._with_batch_statistics(ends, index, packing)
        weight, bias = folded(self.second)
        return (edge_mlp_max(_ends(x, *folded(self.first)), index, weight) + bias).relu_()

    def _with_batch_statistics(self, ends: Tensor, index: Tensor, packing: Packing) -> Tensor:
        u, v = ends.chunk(2, dim=1)
        edges = u.index_select(0, index.flatten()).unflatten(0, index.shape) + v[:, None]
        if packing.sizes.min() >= self.k:
            return self._layers(edges.flatten(0, 1)).unflatten(0, index.shape).max(dim=1).values
        real = torch.arange(self.k, device=u.device) < packing.offsets.diff()[packing.owner, None]
        out = self._layers(edges[real])
        return out.new_zeros(*index.shape, out.shape[1]).index_put_((real,), out).max(dim=1).values

    def _layers(self, edges: Tensor) -> Tensor:
        return self.second(self.first.norm(edges).relu_()).relu_()


class ComponentAttention(nn.Module):
    """`xi + norm(W yi)` with `yi = mean over members m of <theta(xi), phi(m)> g(m)`.

    There is no softmax, so the mean of `phi(m) g(m)^T` is one small matrix per cloud.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.theta, self.phi, self.g = (nn.Linear(channels, channels // 2) for _ in range(3))
        self.out = PointLayer(channels // 2, channels, bias=True)

    def forward(self, x: Tensor, members: Tensor, shares: Tensor, packing: Packing) -> Tensor:
        """`members` is `(B, M, C)`, and `shares`, `(B, M, 1)`, their weights in the mean."""
        summary = (self.phi(members) * shares).mT @ self.g(members)
        return x + self.out(transform(linear(x, self.theta.weight, self.theta.bias), summary, packing))


class Disentangle(nn.Module):
    """Attention to the `components` sharpest and gentlest points of each cloud, `(P, C)` to `(P, 2C)`."""

    def __init__(self, channels: int, components: int) -> None:
        super().__init__()
        self.sharp, self.gentle = ComponentAttention(channels), ComponentAttention(channels)
        self.components = components

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        rows, valid = block_rows(packing)
        score, members = to_blocks(variation(x, packing), packing), valid[:, : self.components, None]
        shares = members.to(x.dtype) / members.sum(dim=1, keepdim=True)
        halves = []
        for attention, key in ((self.sharp, -score), (self.gentle, score)):
            order = key.masked_fill(~valid, torch.inf).argsort(dim=1, stable=True)[:, : self.components]
            halves.append(attention(x, x[rows.gather(1, order)], shares, packing))
        return torch.cat(halves, dim=1)


def folded(layer: PointLayer) -> tuple[Tensor, Tensor]:
    """The weight and bias of the one linear map that the layer is in eval mode."""
    scale, shift = layer.norm.affine_map()
    bias = layer.linear.bias
    return scale[:, None] * layer.linear.weight, shift if bias is None else shift + scale * bias


def _ends(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """`[u ; v]` such that `W [xj - xi ; xj] + bias = u[j] + v[i]`, in full precision as the terms cancel."""
    with torch.autocast(x.device.type, enabled=False):
        of_step, of_neighbour = weight.chunk(2, dim=1)
        both = torch.cat([of_step + of_neighbour, -of_step])
        return linear(x.to(weight.dtype), both, functional.pad(bias, (len(bias), 0)))
