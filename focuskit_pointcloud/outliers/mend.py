"""A policy that mends a cloud by its geometry."""

from collections.abc import Sequence
from dataclasses import dataclass

from focuskit.refocus.combine import Mean
from focuskit.refocus.compose import Step, Stepwise
from focuskit.refocus.when import FocusAbove
from focuskit_pointcloud.methods.denoise import Denoise
from focuskit_pointcloud.methods.upright import turn
from focuskit_pointcloud.outliers.edit import surface


@dataclass(frozen=True)
class Mend(Stepwise):
    """Drops the points off an over-focused cloud's surface, and takes a second look at a tilted or a noisy one."""

    keyword = "mend"

    threshold: float = 2.0

    @property
    def steps(self) -> Sequence[Step]:
        dropping = Step(surface(confidence=0.5), FocusAbove(self.threshold))
        return dropping, Step(turn(), combine=Mean()), Step(Denoise(), combine=Mean())
