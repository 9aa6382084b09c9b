"""GDANet on the plain blocks."""

import torch
from torch import Tensor

from focuskit_pointcloud.models.gdanet import GDANet
from focuskit_pointcloud.models.reference.disentangle import disentangle, local, pointwise
from focuskit_pointcloud.models.reference.plain import Plain


class PlainGDANet(Plain, GDANet):
    def features(self, x: Tensor) -> Tensor:
        z1 = pointwise(self.fuse[0], disentangle(self.disentangle[0], local(self.local[0], x))).relu()
        x2 = local(self.local[1], torch.cat([x, z1], dim=1))
        z2 = pointwise(self.fuse[1], disentangle(self.disentangle[1], x2)).relu()
        z3 = pointwise(self.fuse[2], local(self.local[2], torch.cat([x, z1, z2], dim=1))).relu()
        return pointwise(self.embed, torch.cat([z1, z2, z3], dim=1)).relu()
