"""Geometry that corruptions share."""

import numpy as np


def in_unit_ball(cloud: np.ndarray) -> np.ndarray:
    """The cloud centred on its mean, with a largest radius of 1."""
    cloud = cloud - cloud.mean(axis=0)
    return cloud / (np.sqrt(np.einsum("ij,ij->i", cloud, cloud).max()) or 1)


def rotation(angles: np.ndarray) -> np.ndarray:
    """`Rz Ry Rx` for angles about x, y and z."""
    (cx, cy, cz), (sx, sy, sz) = np.cos(angles), np.sin(angles)
    about_x = np.array([[1, 0, 0], [0, cx, -sx], [0, sx, cx]])
    about_y = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    return np.array([[cz, -sz, 0], [sz, cz, 0], [0, 0, 1]]) @ about_y @ about_x


def scaled_count(count: int, cloud: np.ndarray) -> int:
    """A count that is meant for 1,024 points, for this cloud."""
    return max(1, round(count * len(cloud) / 1024))
