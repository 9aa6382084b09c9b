"""Layers on packed rows, with batch norm folded into the matmul wherever that is exact."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from focuskit.kernels import backend
from focuskit_pointcloud.ops import Packing, edge_max, linear, neighbour_sum
from focuskit_pointcloud.ops.edge_max import activated_edge_max
from focuskit_pointcloud.ops.moments import moments


class Norm(nn.BatchNorm1d):
    """Batch norm that also trains on one row, by using the running statistics for it."""

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor
    momentum: float

    def forward(self, x: Tensor) -> Tensor:
        if self.training and x.shape[0] == 1:
            return functional.batch_norm(x, self.running_mean, self.running_var, self.weight, self.bias, eps=self.eps)
        return super().forward(x)

    def affine_map(self, mean: Tensor | None = None, variance: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The scale and shift that this layer applies under the given or running statistics."""
        scale = self.weight * torch.rsqrt((self.running_var if variance is None else variance) + self.eps)
        return scale, self.bias - scale * (self.running_mean if mean is None else mean)

    @torch.no_grad()
    def track(self, mean: Tensor, variance: Tensor, count: int) -> None:
        """Update the running statistics as a batch of `count` values with these moments would."""
        self.running_mean.lerp_(mean, self.momentum)
        self.running_var.lerp_(variance * (count / max(count - 1, 1)), self.momentum)
        self.num_batches_tracked += 1


class PointLinear(nn.Linear):
    """`nn.Linear` for many rows, through `ops.linear`."""

    def forward(self, x: Tensor) -> Tensor:
        return linear(x.flatten(0, -2), self.weight, self.bias).unflatten(0, x.shape[:-1])


class PointLayer(nn.Module):
    """`norm(W x)` for each row."""

    def __init__(self, inputs: int, outputs: int, bias: bool = False) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs, bias)
        self.norm = Norm(outputs)

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            return self.norm(linear(x, self.linear.weight, self.linear.bias))
        return linear(x, *self.folded(x))

    def folded(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The weight and bias of the whole layer. In training, the norm's statistics follow from those of `x`."""
        weight, bias, statistics = self.linear.weight, self.linear.bias, []
        if self.training and len(x) > 1:
            mean, covariance = moments(x)
            statistics = [self.linear(mean), (weight @ covariance * weight).sum(dim=1).clamp(min=0)]
            self.norm.track(statistics[0], statistics[1], len(x))
        scale, shift = self.norm.affine_map(*statistics)
        return scale[:, None] * weight, shift if bias is None else shift + scale * bias


class EdgeConv(nn.Module):
    """`max over neighbours j of leaky_relu(norm(W [xj - xi ; xi]))`, without an edge tensor.

    With `W = [A B]` an edge is `A xj + (B - A) xi`: two matmuls per point instead of one per edge.
    The norm is an affine map once its statistics are known, so it folds into the weights, and the
    activation is monotone, so it moves behind the maximum. In training the statistics over all
    edges follow exactly from in-degrees and neighbour sums.
    """

    def __init__(self, inputs: int, outputs: int, slope: float = 0.2) -> None:
        super().__init__()
        self.linear = nn.Linear(2 * inputs, outputs, bias=False)
        self.norm = Norm(outputs)
        self.slope = slope

    def forward(self, x: Tensor, index: Tensor, packing: Packing) -> Tensor:
        # `A xj - A xi` cancels most of its digits, which half precision cannot spare.
        with torch.autocast(x.device.type, enabled=False):
            x = x.to(self.linear.weight.dtype)
            of_neighbour, of_centre = self.linear.weight.chunk(2, dim=1)
            weight = torch.stack([of_neighbour, of_centre - of_neighbour])
            scale, shift = self.norm.affine_map(
                *(self._edge_moments(x, index, packing, weight) if self.training else ())
            )
            ends = linear(x, (scale[:, None] * weight).flatten(0, 1), functional.pad(shift, (len(shift), 0)))
            return functional.leaky_relu_(edge_max(ends, index, packing), self.slope)

    def _edge_moments(self, x: Tensor, index: Tensor, packing: Packing, weight: Tensor) -> tuple[Tensor, Tensor]:
        """Mean and variance of `weight[0] xj + weight[1] xi` over all edges."""
        k = index.shape[1]
        edges = index.numel() if packing.traced else int((packing.sizes * packing.sizes.clip(max=k)).sum())
        origin = x.detach().mean(dim=0)
        x = x - origin
        spare = (k - packing.offsets.diff()).clamp(min=0)[packing.owner, None].to(x.dtype)  # slots that are no edge
        arriving = (
            x.new_zeros(len(x)).scatter_add_(0, index.flatten().long(), x.new_ones(index.numel()))[:, None] - spare
        )
        neighbours = neighbour_sum(x, index, packing)
        if edges < index.numel():
            neighbours = neighbours - spare * x
        as_neighbour, as_centre = arriving * x, (k - spare) * x
        first = torch.cat([as_neighbour.sum(dim=0), as_centre.sum(dim=0)]).double() / edges
        cross = neighbours.T @ x
        second = torch.cat([torch.cat([as_neighbour.T @ x, cross], 1), torch.cat([cross.T, as_centre.T @ x], 1)])
        both = torch.cat(weight.unbind(), dim=1).double()
        variance = (both @ (second.double() / edges - first.outer(first)) * both).sum(dim=1).clamp(min=0).to(x.dtype)
        mean = (both @ (first + origin.repeat(2))).to(x.dtype)
        self.norm.track(mean, variance, edges)
        return mean, variance


def normed_edge_max(ends: Tensor, index: Tensor, packing: Packing, norm: Norm, slope: float) -> Tensor:
    """`leaky_relu(norm(edge_max))`. In inference on the CPU it is one kernel, unless the norm is being read."""
    if backend(ends) == "numba" and not (norm.training or torch.is_grad_enabled() or norm._forward_hooks):
        return activated_edge_max(ends, index, *norm.affine_map(), slope)
    return functional.leaky_relu_(norm(edge_max(ends, index, packing)), slope)


def classifier_head(*widths: int, dropout: float, slope: float = 0.2, first_bias: bool = False) -> nn.Sequential:
    """Linear, norm, activation and dropout between each pair of widths; the last is linear only."""
    layers: list[nn.Module] = []
    for at in range(len(widths) - 2):
        layers += [nn.Linear(widths[at], widths[at + 1], bias=first_bias or at > 0), Norm(widths[at + 1])]
        layers += [nn.LeakyReLU(slope), nn.Dropout(dropout)]
    return nn.Sequential(*layers, nn.Linear(widths[-2], widths[-1]))
