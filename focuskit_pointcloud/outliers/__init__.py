"""Finding and removing the outliers of a point cloud. Only `FeatureSum` imports torch, on first use."""

from typing import Any

from focuskit_pointcloud.outliers.base import Method
from focuskit_pointcloud.outliers.cleaning import clean
from focuskit_pointcloud.outliers.filters import Dror, Dsor, Radius, Sor
from focuskit_pointcloud.outliers.methods import METHODS
from focuskit_pointcloud.outliers.surface import Surface
from focuskit_pointcloud.outliers.sweep import Auto, Sweep

__all__ = ["METHODS", "Auto", "Dror", "Dsor", "FeatureSum", "Method", "Radius", "Sor", "Surface", "Sweep", "clean"]


def __getattr__(name: str) -> Any:
    if name != "FeatureSum":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from focuskit_pointcloud.outliers.feature_sum import FeatureSum

    return FeatureSum
