"""The small network behind the default model."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from focuskit_pointcloud.models.base import PointClassifier
from focuskit_pointcloud.models.layers import EdgeConv, PointLayer, classifier_head
from focuskit_pointcloud.ops import Packing, knn


class Compact(PointClassifier):
    """Edge convolutions that share one graph on the coordinates."""

    min_elements = 32

    def __init__(self, num_classes: int = 40) -> None:
        super().__init__()
        self.edges = nn.ModuleList(EdgeConv(*pair) for pair in pairwise((3, 32, 64, 64)))
        self.embed = PointLayer(160, 384)
        self.head = classifier_head(768, 256, num_classes, dropout=0.3)

    def encode(self, points: Tensor, packing: Packing) -> Tensor:
        index, stages = knn(points, packing, 16), [points]
        for edge in self.edges:
            stages.append(edge(stages[-1], index, packing))
        return self.embed(torch.cat(stages[1:], dim=1))
