"""Finding and removing the outliers of a point cloud."""

from focuskit_pointcloud.outliers.cleaning import clean
from focuskit_pointcloud.outliers.methods import FeatureSum, Radius, Sor, Surface

__all__ = ["FeatureSum", "Radius", "Sor", "Surface", "clean"]
