"""The stored form of an analysis. Rates are fractions and intervals are 95%."""

from collections.abc import Mapping
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from focuskit.data.dataset import Baseline
from focuskit.results.base import Reportable
from focuskit.results.document import Records, Report
from focuskit.results.metrics import Interval
from focuskit.verdict.profile import FocusProfile
from focuskit.verdict.rules import Rule, Verdict
from focuskit.view import View

CLEAN = "clean"
OUTCOMES = ("broken", "wrong", "fixed", "right")
"""What refocusing did to an answer, worst first. `wrong` and `right` are so both before and after."""


class Example(BaseModel):
    """A row of a set that the report's browser shows.

    `plain` and `refocused` are the probabilities of the predicted classes, and `truth` that of the
    right class after refocusing.
    """

    row: int
    plain: float
    refocused: float
    truth: float
    view: View


class SetResult(BaseModel):
    """One corruption at one level (clean is level 0), as a list per column with a row per sample.

    `plain` and `refocused` are predicted labels, `size` and `kept` are counts of elements, and
    `verdict` is -1 for under-focus, 0 for in focus and 1 for over-focus.
    """

    corruption: str
    level: int
    label: list[int]
    plain: list[int]
    refocused: list[int]
    focus: list[float]
    p_value: list[float]
    verdict: list[int]
    size: list[int]
    kept: list[int]
    examples: list[Example] = []

    def outcomes(self) -> np.ndarray:
        """Each sample's place in `OUTCOMES`."""
        before, after = np.equal(self.plain, self.label), np.equal(self.refocused, self.label)
        return 2 * after + (before == after)


class Score(BaseModel):
    """Accuracy on one corruption over all its levels, and its errors against the baseline."""

    accuracy: float
    accuracy_interval: Interval
    ce: float | None = None
    rce: float | None = None


class CorruptionResult(BaseModel):
    """One row of the table. `gain_interval` is for refocused less plain accuracy."""

    name: str
    samples: int
    plain: Score
    refocused: Score
    gain_interval: Interval
    mean_focus: float
    over_focused: float
    under_focused: float


class Summary(BaseModel):
    """All corruptions together. The errors are None unless the baseline's whole suite was run."""

    clean_accuracy: float
    clean_accuracy_interval: Interval
    corrupted_accuracy: float | None = None
    corrupted_accuracy_interval: Interval | None = None
    mce: float | None = None
    mce_interval: Interval | None = None
    rmce: float | None = None
    rmce_interval: Interval | None = None


class Analysis(Reportable):
    """The result of `analyze`.

    Attributes:
        samples: in all sets together.
        indices: the place of each set's samples in the test split.
        corruptions: the clean row first.
        published: others' corruption errors against the same baseline, by method.
    """

    format: Literal["focuskit-analysis"] = "focuskit-analysis"
    version: Literal[1] = 1
    model: str
    modality: str
    data: str
    classes: list[str]
    influence: str
    policy: str
    rule: Rule
    seed: int
    samples: int
    baseline: Baseline | None
    plain: Summary
    refocused: Summary
    corruptions: list[CorruptionResult]
    published: Mapping[str, Mapping[str, float]] = Field(default={}, repr=False)
    profile: FocusProfile = Field(repr=False)
    indices: list[int] = Field(repr=False)
    sets: list[SetResult] = Field(min_length=1, repr=False)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        count, labels = len(self.indices), set(range(len(self.classes)))
        for each in self.sets:
            columns = (
                each.label,
                each.plain,
                each.refocused,
                each.focus,
                each.p_value,
                each.verdict,
                each.size,
                each.kept,
            )
            if any(len(column) != count for column in columns) or any(one.row >= count for one in each.examples):
                raise ValueError(f"{each.corruption} {each.level} does not have a row for each index")
            if not labels.issuperset(each.label + each.plain + each.refocused):
                raise ValueError(f"{each.corruption} {each.level} has a label without a class")
        return self

    def report(self) -> Report:
        from focuskit.report.analysis import analysis_report

        return analysis_report(self)

    def records(self) -> Records:
        for each in self.sets:
            for row, outcome in enumerate(each.outcomes()):
                yield {
                    "corruption": each.corruption,
                    "level": each.level,
                    "index": self.indices[row],
                    "label": self.classes[each.label[row]],
                    "plain": self.classes[each.plain[row]],
                    "refocused": self.classes[each.refocused[row]],
                    "outcome": OUTCOMES[outcome],
                    "focus": each.focus[row],
                    "verdict": Verdict(each.verdict[row]).name.lower(),
                    "p_value": each.p_value[row],
                    "size": each.size[row],
                    "kept": each.kept[row],
                }
