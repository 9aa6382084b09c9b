"""The stored form of predictions on users' files."""

from typing import Literal

from pydantic import BaseModel

from focuskit.results.base import Reportable
from focuskit.results.document import Records, Report
from focuskit.verdict.rules import Rule
from focuskit.view import View


class Answer(BaseModel):
    """The most probable class, and in `top` the probabilities of the first few."""

    label: str
    probability: float
    top: dict[str, float]


class Prediction(BaseModel):
    """One file. Element numbers count from 0 in the file's own order, invalid elements included.

    Attributes:
        verdict: None if the model has no focus profile, as are `p_value` and `expected_focus`.
        changed: whether refocusing changed the class.
        total: the elements in the file, of which `invalid` are NaN or infinite.
        indices: the elements that the model saw; `influence` has a value for each.
        kept: those of them behind the refocused answer; `dropped` are the others.
        view: for a page, if asked for.
    """

    file: str
    plain: Answer
    refocused: Answer
    changed: bool
    focus: float
    expected_focus: float | None
    verdict: Literal["under", "in", "over"] | None
    p_value: float | None
    total: int
    invalid: int
    notes: list[str]
    indices: list[int]
    influence: list[float]
    kept: list[int]
    dropped: list[int]
    view: View | None = None


class Failure(BaseModel):
    """A file that gave no prediction, and the one line that says why."""

    file: str
    error: str


class Predictions(Reportable):
    """The result of `predict`."""

    format: Literal["focuskit-predictions"] = "focuskit-predictions"
    version: Literal[1] = 1
    model: str
    modality: str
    influence: str
    policy: str
    rule: Rule
    seed: int
    predictions: list[Prediction]
    failures: list[Failure]

    def report(self) -> Report:
        from focuskit.report.predictions import predictions_report

        return predictions_report(self)

    def records(self) -> Records:
        from focuskit.report.predictions import prediction_records

        return prediction_records(self)
