"""DGCNN (Wang et al., 2019): edge convolutions on graphs rebuilt in each layer's feature space."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from focuskit_pointcloud.models.base import PointClassifier
from focuskit_pointcloud.models.layers import EdgeConv, PointLayer, classifier_head
from focuskit_pointcloud.ops import Packing, knn


class DGCNN(PointClassifier):
    """The published classification network, 1,809,576 parameters at 40 classes."""

    def __init__(self, num_classes: int = 40, k: int = 20, dropout: float = 0.5) -> None:
        super().__init__()
        self.k = k
        self.edges = nn.ModuleList(EdgeConv(*pair) for pair in pairwise((3, 64, 64, 128, 256)))
        self.embed = PointLayer(512, 1024)
        self.head = classifier_head(2048, 512, 256, num_classes, dropout=dropout)

    def encode(self, points: Tensor, packing: Packing) -> Tensor:
        stages = [points]
        for edge in self.edges:
            stages.append(edge(stages[-1], knn(stages[-1], packing, self.k), packing))
        return self.embed(torch.cat(stages[1:], dim=1))
