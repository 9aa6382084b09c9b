"""Training steps for point clouds."""

from collections.abc import Callable

from focuskit.refocus.steps import TrainingStep
from focuskit_pointcloud.augment.scale_shift import scale_shift
from focuskit_pointcloud.augment.wolfmix import mix, warp

STEPS: dict[str, Callable[..., TrainingStep]] = {
    "scale-shift": lambda: scale_shift,
    "pointwolf": lambda: warp,
    "rsmix": lambda: mix,
}
