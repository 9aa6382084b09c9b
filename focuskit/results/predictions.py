"""The stored form of predictions on users' files."""

from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from focuskit.results.base import Reportable
from focuskit.results.document import Records, Report
from focuskit.verdict.rules import Rule
from focuskit.view import View

_COLUMNS = (
    "file", "plain", "plain_probability", "refocused", "probability", "changed", "focus", "verdict", "p_value",
    "size", "kept", "error", "flagged", "reasons", "edits",
)  # fmt: skip


class Answer(BaseModel):
    """The most probable class, and in `top` the probabilities of the first few."""

    label: str
    probability: float
    top: dict[str, float]


class Prediction(BaseModel):
    """The result for one file. Element numbers count from 0 in the file's own order, invalid elements included.

    Attributes:
        verdict: None if the model has no focus profile, as are `p_value` and `expected_focus`.
        flagged: whether it is unlike clean input in any way that is measured; None without a profile.
        reasons: why it is flagged, in plain words.
        joint_p_value: the share of clean inputs that are at least as odd. `Monitor.add` takes it.
        edits: what was done to it, such as `dropped` or `turned`; empty if nothing was.
        changed: whether refocusing changed the class.
        total: the elements in the file, of which `invalid` are NaN or infinite.
        indices: the elements that the model saw; `influence` has a value for each.
        kept: those of them that the refocused answer used; `dropped` are the others.
        labels: an answer of several parts: the class of each element in `indices`, or all labels that apply.
        view: what a page needs to draw the sample, if `views=True` asked for it.
    """

    file: str
    plain: Answer
    refocused: Answer
    changed: bool
    focus: float
    expected_focus: float | None
    verdict: Literal["under", "in", "over"] | None
    p_value: float | None
    flagged: bool | None = None
    reasons: list[str] = []
    joint_p_value: float | None = None
    edits: list[str] = []
    total: int
    invalid: int
    notes: list[str]
    indices: list[int]
    influence: list[float]
    kept: list[int]
    dropped: list[int]
    labels: list[str] | None = None
    view: View | None = None

    @model_validator(mode="after")
    def _from_focus(self) -> Self:
        """A file without `flagged` was judged by focus alone."""
        if self.flagged is None and self.verdict is not None:
            self.flagged = self.verdict != "in"
            self.reasons = [f"{self.verdict}-focused"] if self.flagged else []
        if self.dropped and not self.edits:
            self.edits = ["dropped"]
        return self


class Failure(BaseModel):
    """A file that gave no prediction, and the one line that says why."""

    file: str
    error: str


class Predictions(Reportable):
    """The result of `predict`.

    Attributes:
        classes: the model's, if it gives a class for each element. Views number them in this order.
        network: what was found out about the model, in plain words.
    """

    format: Literal["focuskit-predictions"] = "focuskit-predictions"
    version: Literal[1] = 1
    model: str
    modality: str
    influence: str
    policy: str
    rule: Rule
    seed: int
    classes: list[str] = Field(default=[])
    network: str | None = None
    predictions: list[Prediction]
    failures: list[Failure]

    def report(self) -> Report:
        from focuskit.report.predictions import predictions_report

        return predictions_report(self)

    def records(self) -> Records:
        for each in self.predictions:
            answers = each.plain.label, each.plain.probability, each.refocused.label, each.refocused.probability
            judged = each.changed, each.focus, each.verdict, each.p_value, len(each.indices), len(each.kept)
            words = each.flagged, "; ".join(each.reasons), " ".join(each.edits)
            yield dict(zip(_COLUMNS, (each.file, *answers, *judged, None, *words), strict=True))
        for failure in self.failures:
            yield dict.fromkeys(_COLUMNS) | {"file": failure.file, "error": failure.error}
