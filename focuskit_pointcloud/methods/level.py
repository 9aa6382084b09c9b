"""A detector of noise and tilt that reads the points alone, and so serves any model."""

import numpy as np
import torch
from torch import Tensor

from focuskit.kernels import array, backend, kernel
from focuskit.verdict.by_class import ByClass
from focuskit.verdict.detector import Evidence
from focuskit_pointcloud.ops import Packing, pack, pool, surface

_PATCH = 6


class LevelPatch(ByClass):
    """How thin the thinnest patch of six neighbouring points is along a coordinate axis.

    Most modelled shapes that stand upright have a face along the axes, and noise or a tilt leaves
    none. For a class whose clean clouds have none either, it says little.
    """

    kind = "level-patch"
    reason = "rough or tilted: no part of its surface lies flat along an axis"

    def measure(self, evidence: Evidence) -> Tensor:
        points, packing = pack(evidence.elements[..., :3].float(), evidence.mask if evidence.padded else None)
        return thinnest_patch(points, surface(points, packing).nearest, packing)


def thinnest_patch(points: Tensor, nearest: Tensor, packing: Packing) -> Tensor:
    """For each cloud, the least extent `(B,)` along an axis of any point's patch of its first six `nearest`."""
    if backend(points) == "numba" and not points.requires_grad:
        least = np.empty(len(packing.sizes), np.float32)
        _thinnest(array(points), array(nearest), packing.bounds, least)
        return torch.from_numpy(least)
    members = points.index_select(0, nearest[:, :_PATCH].flatten()).unflatten(0, (-1, _PATCH))
    thickness = (members.amax(dim=1) - members.amin(dim=1)).amin(dim=1, keepdim=True)
    return -pool(-thickness, packing)[0][:, 0]


@kernel
def _thinnest(points: np.ndarray, nearest: np.ndarray, bounds: np.ndarray, least: np.ndarray) -> None:
    for b in range(len(least)):
        thinnest = np.float32(3e38)
        for i in range(bounds[b], bounds[b + 1]):
            for axis in range(3):
                low = high = points[np.uint64(nearest[i, 0]), axis]
                for slot in range(1, _PATCH):
                    value = points[np.uint64(nearest[i, slot]), axis]
                    low, high = value if value < low else low, value if value > high else high
                thinnest = high - low if high - low < thinnest else thinnest
        least[b] = thinnest
