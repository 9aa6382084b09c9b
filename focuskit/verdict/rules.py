"""Rules that turn a focus into a verdict."""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, Field
from scipy.special import ndtri

from focuskit.verdict.profile import FocusProfile


class Verdict(IntEnum):
    """Where a sample's focus lies against the profile."""

    UNDER = -1
    IN = 0
    OVER = 1


class SigmaRule(BaseModel):
    """The paper's rule.

    Focus is too high from `alpha` standard deviations above the clean mean, and too low from `beta` below it.
    """

    model_config = ConfigDict(extra="forbid")

    alpha: float = Field(default=1.0, gt=0)
    beta: float = Field(default=1.0, gt=0)

    def verdict(self, profile: FocusProfile, focus: ArrayLike, sizes: ArrayLike) -> np.ndarray:
        """Give a `Verdict` value for each sample."""
        z = profile.z_score(focus, sizes)
        return (z >= self.alpha).astype(np.int8) - (z <= -self.beta)

    def bounds(self, profile: FocusProfile, size: float) -> tuple[float, float]:
        """Give the focus at which under-focus ends and that at which over-focus starts, at this size."""
        (mean,), (sd,) = profile.moments([size])
        return float(mean - self.beta * sd), float(mean + self.alpha * sd)


class CalibratedRule(BaseModel):
    """Flags this share of clean samples. As many are called out of focus, half of them on each side."""

    model_config = ConfigDict(extra="forbid")

    false_alarm: float = Field(default=0.05, gt=0, lt=1)

    def verdict(self, profile: FocusProfile, focus: ArrayLike, sizes: ArrayLike) -> np.ndarray:
        """Give a `Verdict` value for each sample."""
        score = profile.normal_score(focus, sizes)
        return (np.sign(score) * (np.abs(score) >= -ndtri(self.false_alarm / 2))).astype(np.int8)

    def bounds(self, profile: FocusProfile, size: float) -> tuple[float, float]:
        """Give the focus at which under-focus ends and that at which over-focus starts, at this size."""
        under, over = profile.focus_at(ndtri([self.false_alarm / 2, 1 - self.false_alarm / 2]), size)
        return float(under), float(over)


Rule = SigmaRule | CalibratedRule
