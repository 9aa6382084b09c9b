"""The stored form of an analysis. Rates are fractions and intervals are 95%."""

from collections.abc import Iterable, Mapping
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
"""What refocusing did to an answer, worst first. A `wrong` or `right` answer was that before refocusing too."""


class Example(BaseModel):
    """One sample that the report draws. `row` is its place in its set.

    `plain` and `refocused` are the probabilities of the predicted classes, and `truth` that of the
    right class after refocusing.
    """

    row: int
    plain: float
    refocused: float
    truth: float
    view: View


Side = Literal["plain", "refocused"]


class StepResult(BaseModel):
    """The rows of a set that one step of the policy changed, and how right each answer is after it, from 0 to 1."""

    name: str
    action: str
    rows: list[int]
    right: list[float]


class Partial(BaseModel):
    """The scores of answers that have several parts, such as a class for each element. Each list has a row a sample.

    Attributes:
        right: the share of the parts that are right.
        intersection: for each class, the parts that have it in both the answer and the truth.
        union: those that have it in either.
    """

    right: list[float]
    intersection: list[list[int]]
    union: list[list[int]]


class SetResult(BaseModel):
    """One corruption at one level (clean is level 0), as a list per column with a row per sample.

    `plain` and `refocused` are predicted labels, `size` and `kept` are counts of elements, and
    `verdict` is -1 for under-focus, 0 for in focus and 1 for over-focus.

    Attributes:
        flagged: whether each sample is flagged. A file without it has those that are out of focus.
        reasons: the rows that are flagged for each reason.
        steps: what each step of the policy did.
        partial: by side, if an answer has several parts. The labels are then the most frequent ones.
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
    flagged: list[bool] = []
    reasons: dict[str, list[int]] = {}
    steps: list[StepResult] = []
    partial: dict[Side, Partial] = {}
    examples: list[Example] = []

    @model_validator(mode="after")
    def _flagged_by_focus(self) -> Self:
        self.flagged = self.flagged or [each != Verdict.IN for each in self.verdict]
        return self

    def right(self, side: Side) -> np.ndarray:
        """Score each sample's answer with 0 or 1, or with the share that is right if it has several parts."""
        if self.partial:
            return np.array(self.partial[side].right)
        return np.equal(getattr(self, side), self.label).astype(float)

    def reasons_by_row(self) -> list[list[str]]:
        """List why each sample is flagged."""
        return self._by_row(self.reasons.items())

    def edits_by_row(self) -> list[list[str]]:
        """List what was done to each sample, such as `dropped` or `turned`."""
        if not self.steps:
            return [["dropped"] if kept < size else [] for kept, size in zip(self.kept, self.size, strict=True)]
        return self._by_row((step.action, step.rows) for step in self.steps)

    def _by_row(self, groups: Iterable[tuple[str, list[int]]]) -> list[list[str]]:
        words: list[list[str]] = [[] for _ in self.label]
        for word, rows in groups:
            for row in rows:
                if word not in words[row]:
                    words[row].append(word)
        return words

    def outcomes(self) -> np.ndarray:
        """Give each sample's place in `OUTCOMES`. An answer of several parts is right if most of them are."""
        before, after = self.right("plain"), self.right("refocused")
        return np.select([after < before, after > before, after > 0.5], [0, 2, 3], default=1)


class Score(BaseModel):
    """Accuracy on one corruption over all its levels, and its errors against the baseline.

    `miou` is the mean over the classes of intersection over union, for answers of several parts.
    """

    accuracy: float
    accuracy_interval: Interval
    ce: float | None = None
    rce: float | None = None
    miou: float | None = None
    miou_interval: Interval | None = None


class CorruptionResult(BaseModel):
    """One corruption over all its levels. `gain_interval` is the interval of refocused less plain accuracy."""

    name: str
    samples: int
    plain: Score
    refocused: Score
    gain_interval: Interval
    mean_focus: float
    over_focused: float
    under_focused: float
    flagged: float | None = None


class Gain(BaseModel):
    """What one step adds to accuracy, and the share of the samples that it changes."""

    gain: float
    interval: Interval
    edited: float


class StepGain(BaseModel):
    """One step of the policy. The gains of all steps add up to refocused less plain accuracy.

    Attributes:
        corruptions: by name, the clean set first.
        corrupted: over all corruptions, if any were run.
        mce: what it adds to mCE, if there is one.
    """

    name: str
    action: str
    corruptions: dict[str, Gain]
    corrupted: Gain | None = None
    mce: float | None = None


class Summary(BaseModel):
    """The figures over all corruptions. `mce` and `rmce` are None unless the baseline's whole suite was run."""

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
        samples: the number of samples in all sets together.
        indices: the place of each set's samples in the test split.
        corruptions: the clean row first.
        steps: the gain, split by the policy's steps.
        network: what was found out about the model, in plain words.
        notes: what was inferred about the data.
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
    steps: list[StepGain] = Field(default=[], repr=False)
    network: str | None = None
    notes: list[str] = Field(default=[])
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
                each.flagged,
            )
            named = [*each.reasons.values(), *(step.rows for step in each.steps), [one.row for one in each.examples]]
            if any(len(column) != count for column in columns) or any(max(rows) >= count for rows in named if rows):
                raise ValueError(f"{each.corruption} {each.level} does not have a row for each index")
            if not labels.issuperset(each.label + each.plain + each.refocused):
                raise ValueError(f"{each.corruption} {each.level} has a label without a class")
        return self

    def report(self) -> Report:
        from focuskit.report.analysis import analysis_report

        return analysis_report(self)

    def records(self) -> Records:
        for each in self.sets:
            reasons, edits = each.reasons_by_row(), each.edits_by_row()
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
                    "flagged": each.flagged[row],
                    "reasons": "; ".join(reasons[row]),
                    "edits": " ".join(edits[row]),
                }
