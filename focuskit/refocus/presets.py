"""Rows of steps that have a name of their own."""

from collections.abc import Sequence
from dataclasses import dataclass

from focuskit.refocus.compose import Step, Stepwise
from focuskit.refocus.edits import DropOutlying, Refocus, ToNormal
from focuskit.refocus.when import FocusAbove, OverFocused
from focuskit.support.errors import whole


@dataclass(frozen=True)
class Auto(Stepwise):
    """Changes no answer. `calibrate` replaces it with the policy that helps the model, if one does."""

    keyword = "auto"

    @property
    def steps(self) -> Sequence[Step]:
        return ()


@dataclass(frozen=True)
class Adaptive(Stepwise):
    """The paper's Algorithm 1: `refocus` on every sample."""

    keyword = "adaptive"

    @property
    def steps(self) -> Sequence[Step]:
        return (Step(Refocus()),)


@dataclass(frozen=True)
class Fixed(Stepwise):
    """A second pass on the `count` least influential elements of every sample."""

    keyword, spelt = "fixed", 1

    count: int = 600

    def __post_init__(self) -> None:
        whole("a fixed K", self.count)

    @property
    def steps(self) -> Sequence[Step]:
        return (Step(Refocus(self.count)),)


@dataclass(frozen=True)
class Gated(Stepwise):
    """Where the focus score is above the threshold, drops the fewest elements that bring focus back to normal."""

    keyword = "gated"

    threshold: float = 1.0

    @property
    def steps(self) -> Sequence[Step]:
        return (Step(ToNormal(), FocusAbove(self.threshold)),)


@dataclass(frozen=True)
class Trim(Stepwise):
    """Drops an over-focused sample's outlying elements; see `DropOutlying`."""

    keyword = "trim"

    deviations: float = 2.0

    def __post_init__(self) -> None:
        DropOutlying(self.deviations)  # refuses a bad setting now

    @property
    def steps(self) -> Sequence[Step]:
        return (Step(DropOutlying(self.deviations), OverFocused()),)
