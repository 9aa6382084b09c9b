"""Both PointNets as convolutions followed by batch norm."""

from torch import Tensor

from focuskit_pointcloud.models.pointnet import PointNet, PointNetTNet, SharedMLP, TNet
from focuskit_pointcloud.models.reference.disentangle import pointwise
from focuskit_pointcloud.models.reference.plain import Plain


class PlainPointNet(Plain, PointNet):
    def features(self, x: Tensor) -> Tensor:
        return _shared(self.embed, x).relu()


class PlainPointNetTNet(Plain, PointNetTNet):
    """Without the regulariser."""

    def features(self, x: Tensor) -> Tensor:
        x = pointwise(self.lift, _align(self.align_points, x)).relu()
        return _shared(self.embed, x if self.align_features is None else _align(self.align_features, x))


def _shared(layers: SharedMLP, x: Tensor) -> Tensor:
    *inner, last = layers
    for layer in inner:
        x = pointwise(layer, x).relu()
    return pointwise(last, x)


def _align(net: TNet, x: Tensor) -> Tensor:
    return (x.mT @ net.matrices(_shared(net.embed, x).relu().max(dim=2).values, x.shape[1])).mT
