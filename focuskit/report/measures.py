"""What a report derives from an analysis's per-sample columns."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from focuskit.results.analysis import CLEAN, Analysis, SetResult
from focuskit.results.document import Estimate
from focuskit.verdict.rules import SigmaRule, Verdict

CORRUPTED = None
"""In place of a corruption's name: all sets but the clean one."""
SIDES = ("plain", "refocused")


def estimate(values: np.ndarray) -> Estimate:
    """The mean of a value for each sample, with Student's interval."""
    mean, freedom = values.mean(), max(len(values) - 1, 1)
    half = stdtrit(freedom, 0.975) * values.std() / np.sqrt(freedom)
    return Estimate(value=mean, interval=(mean - half, mean + half))


def direction(change: Estimate) -> int:
    """1 or -1 if the whole interval is on that side of zero, else 0."""
    return (change.interval[0] > 1e-12) - (change.interval[1] < -1e-12)


class Measures:
    """Values for each sample of an analysis, by corruption."""

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.corruptions = [row.name for row in analysis.corruptions if row.name != CLEAN]
        self.names = [CLEAN, *self.corruptions]
        self.size = int(np.median(analysis.sets[0].size))
        self.mean, self.sd = (float(moment[0]) for moment in analysis.profile.moments([self.size]))
        self._grid = self.mean + self.sd * np.linspace(-8, 8, 3201)

    def sets(self, name: str | None) -> list[SetResult]:
        """The levels of one corruption."""
        return [each for each in self.analysis.sets if (each.corruption == name if name else each.corruption != CLEAN)]

    def correct(self, name: str | None, side: str) -> np.ndarray:
        """`(sets, samples)`: whether the plain or the refocused answer is right."""
        return np.array([np.equal(getattr(each, side), each.label) for each in self.sets(name)], float)

    def harm(self, name: str) -> Estimate:
        """Plain accuracy under the corruption less that on the same samples clean."""
        return estimate((self.correct(name, "plain") - self.correct(CLEAN, "plain")).mean(axis=0))

    def gain(self, name: str | None) -> Estimate:
        """Refocused less plain accuracy."""
        for row in self.analysis.corruptions:
            if row.name == name:
                return Estimate(value=row.refocused.accuracy - row.plain.accuracy, interval=row.gain_interval)
        return estimate((self.correct(name, "refocused") - self.correct(name, "plain")).mean(axis=0))

    def shift(self, name: str) -> Estimate:
        """Mean focus, in standard deviations from that of training inputs of the same size."""
        return estimate(self._z(name).mean(axis=0))

    def move(self, name: str) -> Estimate:
        """`shift`, less that of the same samples clean."""
        return estimate((self._z(name) - self._z(CLEAN)).mean(axis=0))

    def focus(self, name: str | None) -> np.ndarray:
        """`(sets, samples)`: the focus that is as unusual at the clean size as each sample's is at its own.

        One profile and one pair of thresholds then fit samples of all sizes.
        """
        scale, rows = self._score(self._grid, self.size), []
        for each in self.sets(name):
            score = self._score(each.focus, each.size)
            moved = np.interp(score, scale, self._grid) + self.sd * (score - score.clip(scale[0], scale[-1]))
            rows.append(np.where(np.equal(each.size, self.size), each.focus, moved))
        return np.array(rows)

    @cached_property
    def thresholds(self) -> list[float]:
        """Where under-focus ends and over-focus starts, at the clean size."""
        verdicts = self.analysis.rule.verdict(self.analysis.profile, self._grid, np.full(len(self._grid), self.size))
        under, over = self._grid[verdicts == Verdict.UNDER], self._grid[verdicts == Verdict.OVER]
        return [*under[-1:].tolist(), *over[:1].tolist()]

    def _z(self, name: str) -> np.ndarray:
        return np.array([self.analysis.profile.z_score(each.focus, each.size) for each in self.sets(name)])

    def _score(self, focus: ArrayLike, sizes: ArrayLike) -> np.ndarray:
        profile = self.analysis.profile
        judged_by = profile.z_score if isinstance(self.analysis.rule, SigmaRule) else profile.normal_score
        return judged_by(focus, np.broadcast_to(sizes, np.shape(focus)))
