"""A detector of noise and tilt that reads the points alone, and so serves any model."""

from torch import Tensor

from focuskit.verdict.by_class import ByClass
from focuskit.verdict.detector import Evidence
from focuskit_pointcloud.ops import pack, pool, surface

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
        thickness = patch_thickness(points, surface(points, packing).nearest[:, :_PATCH])
        return -pool(-thickness[:, None], packing)[0][:, 0]


def patch_thickness(points: Tensor, patches: Tensor) -> Tensor:
    """The least extent `(P,)` along an axis of each patch `(P, k)` of the points `(P, 3)`."""
    members = points.T.contiguous().index_select(1, patches.T.flatten()).unflatten(1, (patches.shape[1], -1))
    return (members.amax(dim=1) - members.amin(dim=1)).amin(dim=0)
