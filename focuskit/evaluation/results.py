"""The stored form of an analysis. Rates are fractions and intervals are 95%."""

from typing import Literal

from pydantic import BaseModel

from focuskit.dataset import Baseline
from focuskit.evaluation.metrics import Interval
from focuskit.profile import FocusProfile, Rule

CLEAN = "clean"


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


class Analysis(BaseModel):
    """The result of `analyze`.

    Attributes:
        samples: in all sets together.
        indices: the place of each set's samples in the test split.
        corruptions: the clean row first.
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
    profile: FocusProfile
    indices: list[int]
    sets: list[SetResult]
