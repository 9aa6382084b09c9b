"""The stored form of an attack run. Rates are fractions and intervals are 95%."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from focuskit.results.base import Reportable
from focuskit.results.document import Records, Report
from focuskit.results.metrics import Interval, auroc, bootstrap, wilson
from focuskit.verdict.profile import either_side
from focuskit.verdict.rules import Verdict
from focuskit.view import View


class CloudResult(BaseModel):
    """One attacked cloud.

    Attributes:
        index: its place in the test split.
        before: the defended model's label for the clean cloud, and `after` for the adversarial one.
        success: whether the last answer that the attack saw was a success; `replayed` asks the model again. They differ
            only for a query attack on a random defense.
        chamfer: the Chamfer distance from the clean cloud. It is a squared distance, as is `hausdorff`.
        moved: points that were shifted or added.
        dropped: points that were removed; None in a file from before they were counted.
        focus_before: measured in the undefended model, as are `focus_after`, the verdicts, and the scores,
            which are standard normal on clean clouds.
        flagged_before: whether the undefended model's detectors flag the clean cloud.
        reasons: why the adversarial cloud is flagged.
    """

    index: int
    label: int
    target: int | None
    before: int
    after: int
    success: bool
    replayed: bool
    queries: int | None
    chamfer: float
    hausdorff: float
    l2: float
    moved: int
    dropped: int | None = None
    focus_before: float
    focus_after: float
    score_before: float
    score_after: float
    verdict_before: int
    verdict_after: int
    flagged_before: bool
    flagged_after: bool
    joint_p_value_before: float
    joint_p_value_after: float
    reasons: list[str] = []

    @model_validator(mode="before")
    @classmethod
    def _judged_by_focus_alone(cls, row: Any) -> Any:
        """Open a row that was stored when focus was the only detector."""
        if not isinstance(row, dict) or "flagged_after" in row:
            return row
        row = dict(row)
        for when in ("before", "after"):
            row[f"flagged_{when}"] = row.get(f"verdict_{when}") != 0
            row[f"joint_p_value_{when}"] = either_side(np.array(row.get(f"score_{when}"), float)).item()
        return row


class AttackFigures(BaseModel):
    """Figures over all attacked clouds; None where no cloud counts towards one.

    Attributes:
        success_rate: over all clouds, so that an untargeted attack is credited with clean errors.
        success_rate_correct: over the clouds that the defended model first classified correctly.
        replayed_success_rate: on a fresh draw of a random defense.
        chamfer: the mean over the clouds that the attack turned from right to wrong, as are
            `hausdorff`, `l2`, `moved` and `focus_shift`.
        detection_rate: the share of those clouds that are flagged; `false_alarm_rate` is the share
            of clean clouds, and `detection_auroc` is for telling the two apart.
        undetected_success_rate: successes that are not flagged, over all clouds.
    """

    samples: int
    clean_accuracy: float
    clean_accuracy_interval: Interval
    success_rate: float
    success_rate_interval: Interval
    success_rate_correct: float | None = None
    success_rate_correct_interval: Interval | None = None
    replayed_success_rate: float
    replayed_success_rate_interval: Interval
    undetected_success_rate: float
    undetected_success_rate_interval: Interval
    queries: float | None = None
    queries_interval: Interval | None = None
    chamfer: float | None = None
    chamfer_interval: Interval | None = None
    hausdorff: float | None = None
    hausdorff_interval: Interval | None = None
    l2: float | None = None
    l2_interval: Interval | None = None
    moved: float | None = None
    moved_interval: Interval | None = None
    focus_shift: float | None = None
    focus_shift_interval: Interval | None = None
    false_alarm_rate: float
    false_alarm_rate_interval: Interval
    detection_rate: float | None = None
    detection_rate_interval: Interval | None = None
    detection_auroc: float | None = None

    @classmethod
    def of(cls, rows: Sequence[CloudResult], /, **more: Any) -> Self:
        """Compute the figures for these clouds."""
        correct = [row for row in rows if row.before == row.label]
        turned = [row for row in correct if row.success]
        rates = {
            "clean_accuracy": [row.before == row.label for row in rows],
            "success_rate": [row.success for row in rows],
            "success_rate_correct": [row.success for row in correct],
            "replayed_success_rate": [row.replayed for row in rows],
            "undetected_success_rate": [row.success and not row.flagged_after for row in rows],
            "false_alarm_rate": [row.flagged_before for row in rows],
            "detection_rate": [row.flagged_after for row in turned],
        }
        means = {
            "queries": [row.queries for row in rows if row.queries is not None],
            **{name: [getattr(row, name) for row in turned] for name in ("chamfer", "hausdorff", "l2", "moved")},
            "focus_shift": [row.focus_after - row.focus_before for row in turned],
        }
        for name, values in {**rates, **means}.items():
            if values:
                more[name], column = float(np.mean(values)), np.array([values], float)
                more[f"{name}_interval"] = (
                    wilson(int(column.sum()), len(values)) if name in rates else bootstrap(column)
                )
        if turned:
            clean = [-row.joint_p_value_before for row in rows]
            more["detection_auroc"] = auroc(clean, [-row.joint_p_value_after for row in turned])
        return cls(samples=len(rows), **more)


class AttackResult(AttackFigures, Reportable):
    """The result of `run_attack`.

    Attributes:
        adaptive: whether gradients went through the defense.
        views: what a page needs to draw the first adversarial clouds, by their row in `clouds`.
    """

    format: Literal["focuskit-attack"] = "focuskit-attack"
    version: Literal[1] = 1
    model: str
    surrogate: str | None
    data: str
    classes: list[str]
    attack: str
    settings: dict[str, Any]
    defense: str
    adaptive: bool
    targeted: bool
    seed: int
    clouds: list[CloudResult]
    views: dict[int, View] = Field(default={}, repr=False)

    def report(self) -> Report:
        from focuskit_pointcloud.attacks.report import attack_report

        return attack_report(self)

    def records(self) -> Records:
        for cloud in self.clouds:
            row = cloud.model_dump()
            for name in ("label", "target", "before", "after"):
                row[name] = None if row[name] is None else self.classes[row[name]]
            for name in ("verdict_before", "verdict_after"):
                row[name] = Verdict(row[name]).name.lower()
            yield row | {"reasons": "; ".join(cloud.reasons)}
