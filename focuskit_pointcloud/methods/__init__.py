"""The methods that the Refocusing paper compares: their training steps and networks."""

from collections.abc import Callable, Sequence

from torch import nn

from focuskit.network.committee import Committee
from focuskit.refocus.pointguard import TrainOnSubset
from focuskit.refocus.steps import TrainingStep, TrainOnLeast, TrainOnMost
from focuskit.support import registry
from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.methods import epic
from focuskit_pointcloud.methods.feature_space import FeatureFiltered, TrainFiltered
from focuskit_pointcloud.methods.hardening import TrainOnAttacked, thin

STEPS: dict[str, Callable[..., TrainingStep]] = {
    "epic": lambda: epic.train_on_samples,
    "epic-refocus": lambda: epic.train_with_refocusing,
    "pgd": TrainOnAttacked,
    "refocus-features": TrainFiltered,
    "refocus-fixed": TrainOnLeast,
    "refocus-most": TrainOnMost,
    "subset": TrainOnSubset,
    "thin": lambda: thin,
}
COMMITTEES = {"epic": epic.MEMBERS, "epic-refocus": ("refocus", *epic.MEMBERS)}


def network_for(steps: Sequence[str], build: Callable[[], nn.Module]) -> nn.Module:
    """The module that these training steps train, made of networks from `build`."""
    shaping = [step for step in steps if step in COMMITTEES or step.partition(":")[0] == "refocus-features"]
    if not shaping:
        return build()
    if shaping != [steps[-1]]:
        raise FocuskitError(f"the training step {shaping[0]} has to be the last one")
    if steps[-1] in COMMITTEES:
        return Committee(COMMITTEES[steps[-1]], build)
    return FeatureFiltered(
        build(), registry.build("training step", steps[-1], {"refocus-features": TrainFiltered}).count
    )
