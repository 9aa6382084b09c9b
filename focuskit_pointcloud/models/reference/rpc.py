"""RPC with an N x N map in every attention layer."""

import torch
from torch import Tensor
from torch.nn import functional

from focuskit_pointcloud.models.reference.disentangle import disentangle, local, pointwise
from focuskit_pointcloud.models.reference.plain import Plain
from focuskit_pointcloud.models.rpc import RPC, OffsetAttention


class PlainRPC(Plain, RPC):
    def features(self, x: Tensor) -> Tensor:
        x = geometry = disentangle(self.disentangle, local(self.local, x))
        for layer in self.lift:
            x = pointwise(layer, x).relu()
        stages = []
        for block in self.attention:
            assert isinstance(block, OffsetAttention)
            keys = pointwise(block.key, x)
            shares = (keys.mT @ keys).softmax(dim=2)
            shares = shares / (1e-9 + shares.sum(dim=1, keepdim=True))
            x = x + pointwise(block.out, x - pointwise(block.value, x) @ shares).relu()
            stages.append(x)
        return functional.leaky_relu(pointwise(self.embed, torch.cat([*stages, geometry], dim=1)), 0.2)
