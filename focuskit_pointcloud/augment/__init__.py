"""Training steps for point clouds."""

from collections.abc import Callable

from focuskit.training.steps import Step
from focuskit_pointcloud.augment.scale_shift import scale_shift

STEPS: dict[str, Callable[..., Step]] = {"scale-shift": lambda: scale_shift}
