"""A detector of clouds that fill a volume and show no surface. It reads the points alone, and so serves any model."""

from focuskit.verdict.detector import Detector, Evidence, Score
from focuskit_pointcloud.ops import pack, pool, surface

_FLATNESS_OF_NOISE = 0.1
_STEEPNESS = 70


class Shapeless(Detector):
    """How near the mean flatness of the points' neighbourhoods comes to that of noise. A plane has flatness 1.

    The score is 1 for noise and falls steeply, so that it says nothing of a cloud with any surface.
    A network often takes noise for a plant or a shelf, whose features are much the same.
    """

    kind = "shapeless"
    reason = "shapeless: its points fill a volume as noise does, and show no surface"

    def score(self, evidence: Evidence) -> Score:
        points, packing = pack(evidence.elements[..., :3].float(), evidence.mask if evidence.padded else None)
        each = 1.5 * surface(points, packing).thin.flatten(1).norm(dim=1, keepdim=True).square()
        each = each.where(each > 1e-6, 1)  # repeated points have no shape at all, and are no noise
        flatness = pool(each, packing)[1][:, 0]
        return Score((_STEEPNESS * (_FLATNESS_OF_NOISE - flatness)).exp())
