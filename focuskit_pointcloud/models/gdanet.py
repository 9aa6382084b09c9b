"""GDANet (Xu et al., 2021): edge layers that attend to a cloud's sharp and gentle parts."""

import torch
from torch import Tensor, nn

from focuskit_pointcloud.models.base import PointClassifier
from focuskit_pointcloud.models.disentangle import Disentangle, LocalOperator
from focuskit_pointcloud.models.layers import PointLayer, classifier_head
from focuskit_pointcloud.ops import Packing


class GDANet(PointClassifier):
    """The published classification network, 936,616 parameters at 40 classes.

    `components` is the size of the sharp and the gentle set. Weights do not record it: GDANet's
    authors use 256, the Refocusing authors 128.
    """

    slope = 0.0

    def __init__(self, num_classes: int = 40, k: int = 30, components: int = 256, dropout: float = 0.4) -> None:
        super().__init__()
        self.local = nn.ModuleList(LocalOperator(c, width, width, k) for c, width in ((3, 64), (67, 64), (131, 128)))
        self.disentangle = nn.ModuleList(Disentangle(64, components) for _ in range(2))
        self.fuse = nn.ModuleList(PointLayer(128, width, bias=True) for width in (64, 64, 128))
        self.embed = PointLayer(256, 512, bias=True)
        self.head = classifier_head(1024, 512, 256, num_classes, dropout=dropout, slope=0, first_bias=True)
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.xavier_normal_(module.weight)
                nn.init.zeros_(module.bias)

    def encode(self, points: Tensor, packing: Packing) -> Tensor:
        stages = [points]
        for at, (local, fuse) in enumerate(zip(self.local, self.fuse, strict=True)):
            x = local(torch.cat(stages, dim=1), packing)
            stages.append(fuse(self.disentangle[at](x, packing) if at < 2 else x).relu_())
        return self.embed(torch.cat(stages[1:], dim=1))
