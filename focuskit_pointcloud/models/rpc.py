"""RPC (Ren et al., 2022): GDANet's first block under the attention layers of PCT."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from focuskit_pointcloud.models.base import PointClassifier
from focuskit_pointcloud.models.disentangle import Disentangle, LocalOperator
from focuskit_pointcloud.models.layers import PointLayer, classifier_head
from focuskit_pointcloud.ops import Packing, linear
from focuskit_pointcloud.ops.attention import attend


class OffsetAttention(nn.Module):
    """`x + relu(norm(W (x - r)))`, where `r` is what each point receives by attention."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.key = nn.Linear(channels, channels // 4, bias=False)
        self.value = nn.Linear(channels, channels)
        self.out = PointLayer(channels, channels, bias=True)

    def forward(self, x: Tensor, packing: Packing) -> Tensor:
        received = attend(linear(x, self.key.weight), linear(x, self.value.weight, self.value.bias), packing)
        return x + self.out(x - received).relu_()


class RPC(PointClassifier):
    """The published classification network, 2,782,056 parameters at 40 classes."""

    pools_mean = False

    def __init__(self, num_classes: int = 40, k: int = 30, components: int = 256, dropout: float = 0.5) -> None:
        super().__init__()
        self.local = LocalOperator(3, 64, 128, k)
        self.disentangle = Disentangle(128, components)
        self.lift = nn.ModuleList(PointLayer(256, 256) for _ in range(2))
        self.attention = nn.ModuleList(OffsetAttention(256) for _ in range(4))
        self.embed = PointLayer(1280, 1024)
        self.head = classifier_head(1024, 512, 256, num_classes, dropout=dropout)
        for branch in (self.disentangle.sharp, self.disentangle.gentle):
            nn.init.zeros_(branch.out.norm.weight)

    def encode(self, points: Tensor, packing: Packing) -> Tensor:
        x = geometry = self.disentangle(self.local(points, packing), packing)
        for layer in self.lift:
            x = functional.relu_(layer(x))
        stages = [x]
        for attention in self.attention:
            stages.append(attention(stages[-1], packing))
        return self.embed(torch.cat([*stages[1:], geometry], dim=1))
