"""What a report derives from an analysis's per-sample columns."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from focuskit.results.analysis import CLEAN, Analysis, SetResult, Side, Summary
from focuskit.results.document import Estimate
from focuskit.results.metrics import Interval, paired
from focuskit.verdict.rules import SigmaRule

CORRUPTED = None
"""In place of a corruption's name: all sets but the clean one."""
SIDES: tuple[Side, Side] = ("plain", "refocused")
PLAIN_MODEL = "the plain model"


def estimate(values: np.ndarray) -> Estimate:
    """Give the mean of a value for each sample, with Student's interval."""
    mean, freedom = values.mean(), max(len(values) - 1, 1)
    half = stdtrit(freedom, 0.975) * values.std() / np.sqrt(freedom)
    return Estimate(value=mean, interval=(mean - half, mean + half))


def change(changes: np.ndarray) -> Estimate:
    """Give the change of a rate from `changes` `(sets, samples)`, each 1 for a win, -1 for a loss or else 0."""
    return tested(changes.mean(), paired(changes))


def tested(value: float, interval: Interval) -> Estimate:
    """Describe a difference, which is significant if its interval excludes zero."""
    difference = Estimate(value=value, interval=interval)
    difference.significant = direction(difference) != 0
    return difference


def direction(difference: Estimate) -> int:
    """Give 1 or -1 if the whole interval is on that side of zero, and else 0."""
    return (difference.interval[0] > 1e-12) - (difference.interval[1] < -1e-12)


class Measures:
    """Values for each sample of an analysis, by corruption.

    Attributes:
        size: the number of elements of a clean sample, at which clean focus has this `mean` and `sd`.
        thresholds: where under-focus ends and over-focus starts, at that size.
        partial: whether an answer has several parts, such as a class for each element.
    """

    def __init__(self, analysis: Analysis) -> None:
        self.analysis = analysis
        self.corruptions = [row.name for row in analysis.corruptions if row.name != CLEAN]
        self.names = [CLEAN, *self.corruptions]
        self.size = int(np.median(analysis.sets[0].size))
        self.mean, self.sd = (float(moment[0]) for moment in analysis.profile.moments([self.size]))
        self.thresholds = list(analysis.rule.bounds(analysis.profile, self.size))
        self.partial = bool(analysis.sets[0].partial)

    def sets(self, name: str | None) -> list[SetResult]:
        """List the levels of one corruption."""
        return [each for each in self.analysis.sets if (each.corruption == name if name else each.corruption != CLEAN)]

    def correct(self, name: str | None, side: Side) -> np.ndarray:
        """Say how right each plain or each refocused answer is, from 0 to 1, `(sets, samples)`."""
        return np.array([each.right(side) for each in self.sets(name)])

    def harm(self, name: str) -> Estimate:
        """Give plain accuracy under the corruption less that on the same samples clean."""
        return change(self.correct(name, "plain") - self.correct(CLEAN, "plain"))

    def gain(self, name: str | None) -> Estimate:
        """Give refocused less plain accuracy."""
        return change(self.correct(name, "refocused") - self.correct(name, "plain"))

    def shift(self, name: str) -> Estimate:
        """Give mean focus, in standard deviations from that of clean inputs of the same size."""
        return estimate(self._z(name).mean(axis=0))

    def move(self, name: str) -> Estimate:
        """Give `shift`, less that of the same samples clean."""
        return estimate((self._z(name) - self._z(CLEAN)).mean(axis=0))

    def focus(self, name: str | None) -> np.ndarray:
        """Give the `equivalent_focus` of each sample of a corruption, `(sets, samples)`."""
        return np.array([self.equivalent_focus(each) for each in self.sets(name)])

    def equivalent_focus(self, each: SetResult) -> np.ndarray:
        """Give the focus `(samples,)` that is as unusual at the clean size as each sample's is at its own.

        One profile and one pair of thresholds then fit samples of all sizes.
        """
        profile = self.analysis.profile
        if isinstance(self.analysis.rule, SigmaRule):
            moved = self.mean + self.sd * profile.z_score(each.focus, each.size)
        else:
            moved = profile.focus_at(profile.normal_score(each.focus, each.size), self.size)
        return np.where(np.equal(each.size, self.size), each.focus, moved)

    def flagged(self, name: str | None) -> float:
        """Give the share of the samples that is flagged."""
        return float(np.mean([each.flagged for each in self.sets(name)]))

    def _z(self, name: str) -> np.ndarray:
        return np.array([self.analysis.profile.z_score(each.focus, each.size) for each in self.sets(name)])


Runs = Mapping[str, Measures]


class Answers(NamedTuple):
    """The plain or the refocused answers of a run."""

    run: Measures
    side: Side

    @property
    def summary(self) -> Summary:
        """The overall figures of these answers."""
        return getattr(self.run.analysis, self.side)

    def correct(self, names: Sequence[str], weights: Sequence[float] | None = None) -> np.ndarray:
        """Say whether each answer under these corruptions is right, `(sets, samples)`, times the weights."""
        pairs = zip(names, weights or [1] * len(names), strict=True)
        return np.concatenate([weight * self.run.correct(name, self.side) for name, weight in pairs])


def sides(runs: Runs) -> dict[str, Answers]:
    """Name the plain and the refocused side of each run. Runs with the same plain answers share one plain side."""
    first, *others = runs.values()
    if not others:
        return {name: Answers(first, name) for name in SIDES}
    if all(_plain_answers(run) == _plain_answers(first) for run in others):
        return {PLAIN_MODEL: Answers(first, "plain")} | {
            label: Answers(run, "refocused") for label, run in runs.items()
        }
    return {f"{label}, {name}": Answers(run, name) for label, run in runs.items() for name in SIDES}


def _plain_answers(run: Measures) -> tuple:
    analysis = run.analysis
    return (
        analysis.data,
        analysis.indices,
        [(each.corruption, each.level, each.right("plain").tolist()) for each in analysis.sets],
    )
