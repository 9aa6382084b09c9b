"""Carrying normals, colour and intensity through a corruption of the coordinates."""

import numpy as np
from numpy.random import Generator

STRETCHING = ("scale", "rotate", "shear")
MOVING = ("jitter", "impulse")


def carried(name: str, cloud: np.ndarray, damaged: np.ndarray, normals: slice | None, random: Generator) -> np.ndarray:
    """The damaged coordinates `(M, 3)` of a cloud `(N, C)`, followed by their other channels.

    A point that was moved keeps its own. One that is new, or of which the recipe gives no record,
    takes those of the nearest original point. Normals turn with the cloud, and a new point's are random.
    """
    from scipy.spatial import KDTree  # takes a second to import

    in_place = name in (*STRETCHING, *MOVING)
    rows = np.arange(len(cloud)) if in_place else KDTree(cloud[:, :3]).query(damaged)[1]
    if len(damaged) > len(cloud):
        rows[: len(cloud)] = np.arange(len(cloud))
    result = np.concatenate([damaged, cloud[rows, 3:]], axis=1)
    if normals is None:
        return result
    if name in STRETCHING:
        result[:, normals] = _unit(result[:, normals] @ _for_normals(cloud[:, :3], damaged))
    result[len(cloud) :, normals] = _unit(random.standard_normal((len(result[len(cloud) :]), 3)))
    return result


def _for_normals(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The matrix that keeps normals upright under the linear map between two clouds: its cofactors.

    The map of a flat cloud is not fixed across its plane, and the cofactors of its normal do not depend on that.
    """
    matrix = np.linalg.lstsq(before - before.mean(axis=0), after - after.mean(axis=0), rcond=1e-6)[0]
    return np.cross(matrix[[1, 2, 0]], matrix[[2, 0, 1]])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-12)
