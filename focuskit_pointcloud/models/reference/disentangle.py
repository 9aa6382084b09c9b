"""GDANet's blocks with edge tensors, N x N adjacency and N x M attention maps, on `(B, C, N)`."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from focuskit_pointcloud.models.disentangle import ComponentAttention, Disentangle, LocalOperator
from focuskit_pointcloud.models.layers import PointLayer
from focuskit_pointcloud.models.reference.dgcnn import convolve, neighbours
from focuskit_pointcloud.ops.variation import NEIGHBOURS, RADIUS


def pointwise(layer: nn.Module, x: Tensor) -> Tensor:
    """A `PointLayer` or `nn.Linear` as a 1x1 convolution."""
    if isinstance(layer, PointLayer):
        return convolve(layer, x[..., None])[..., 0]
    assert isinstance(layer, nn.Linear)
    return functional.conv1d(x, layer.weight[..., None], layer.bias)


def local(block: nn.Module, x: Tensor) -> Tensor:
    """See `LocalOperator`."""
    assert isinstance(block, LocalOperator)
    around = neighbours(x, block.k)
    edges = torch.cat([around - x[..., None], around], dim=1)
    return convolve(block.second, convolve(block.first, edges).relu()).relu().max(dim=3).values


def disentangle(block: nn.Module, x: Tensor) -> Tensor:
    """See `Disentangle`."""
    assert isinstance(block, Disentangle)
    with torch.no_grad():
        squares = x.square().sum(dim=1, keepdim=True)
        closeness = 2 * x.mT @ x - squares - squares.mT
        index = closeness.topk(min(NEIGHBOURS + 1, x.shape[2])).indices[..., 1:]
        distance = closeness.abs().sqrt()
        weight = torch.exp(-distance.square() / 4) * (distance < RADIUS)
        adjacency = (weight / weight.sum(dim=2, keepdim=True)).gather(2, index)
        around = x.mT.contiguous()[torch.arange(len(x), device=x.device)[:, None, None], index]
        score = (x.mT - (adjacency[..., None] * around).sum(dim=2)).square().sum(dim=2)
    count = min(block.components, x.shape[2])
    sharp, gentle = (x.take_along_dim(key.topk(count).indices[:, None], dim=2) for key in (score, -score))
    return torch.cat([_attend(block.sharp, x, sharp), _attend(block.gentle, x, gentle)], dim=1)


def _attend(block: ComponentAttention, x: Tensor, members: Tensor) -> Tensor:
    weights = pointwise(block.theta, x).mT @ pointwise(block.phi, members) / members.shape[2]
    return x + pointwise(block.out, (weights @ pointwise(block.g, members).mT).mT)
