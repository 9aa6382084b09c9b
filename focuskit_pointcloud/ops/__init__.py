"""Operators on packed clouds. Each picks its fastest kernel and has one plain twin."""

from focuskit_pointcloud.ops.edge_max import edge_max
from focuskit_pointcloud.ops.knn import knn
from focuskit_pointcloud.ops.linear import linear
from focuskit_pointcloud.ops.nearest import nearest
from focuskit_pointcloud.ops.neighbour_sum import neighbour_sum
from focuskit_pointcloud.ops.packing import Packing, pack
from focuskit_pointcloud.ops.pool import pool
from focuskit_pointcloud.ops.surface import surface

__all__ = ["Packing", "edge_max", "knn", "linear", "nearest", "neighbour_sum", "pack", "pool", "surface"]
