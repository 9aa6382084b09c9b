"""From per-sample results to the table."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from focuskit.data.dataset import Baseline
from focuskit.results.analysis import CLEAN, CorruptionResult, Score, SetResult, Summary
from focuskit.results.metrics import bootstrap, corruption_error, relative_corruption_error, wilson
from focuskit.verdict.rules import Verdict

Side = Literal["plain", "refocused"]


def corruption_rows(sets: Sequence[SetResult], baseline: Baseline | None) -> list[CorruptionResult]:
    """A row for the clean set and for each corruption."""
    plain, refocused = _correct(sets, "plain"), _correct(sets, "refocused")
    rows = []
    for name in plain:
        own = [each for each in sets if each.corruption == name]
        verdicts = np.concatenate([each.verdict for each in own])
        rows.append(
            CorruptionResult(
                name=name,
                samples=len(verdicts),
                plain=_score(plain, name, baseline),
                refocused=_score(refocused, name, baseline),
                gain_interval=bootstrap((refocused[name] - plain[name])[None]),
                mean_focus=float(np.mean([each.focus for each in own])),
                over_focused=(verdicts == Verdict.OVER).mean(),
                under_focused=(verdicts == Verdict.UNDER).mean(),
            )
        )
    return rows


def summarise(sets: Sequence[SetResult], prediction: Side, baseline: Baseline | None) -> Summary:
    """Overall accuracy, mCE and RmCE of one kind of prediction."""
    correct = _correct(sets, prediction)
    clean = _score(correct, CLEAN, None)
    summary = Summary(clean_accuracy=clean.accuracy, clean_accuracy_interval=clean.accuracy_interval)
    if corrupted := [row for name, row in correct.items() if name != CLEAN]:
        summary.corrupted_accuracy = float(np.mean(corrupted))
        summary.corrupted_accuracy_interval = bootstrap(np.mean(corrupted, axis=0)[None])
    if baseline is None or not baseline.corruptions.keys() <= correct.keys():
        return summary
    table = np.stack([correct[name] for name in (CLEAN, *baseline.corruptions)])
    reference, means = np.array(list(baseline.corruptions.values()))[:, None], table.mean(axis=1, keepdims=True)

    def mce(accuracy: np.ndarray) -> np.ndarray:
        return corruption_error(accuracy[1:], reference).mean(axis=0).round(3)

    def rmce(accuracy: np.ndarray) -> np.ndarray:
        return relative_corruption_error(accuracy[1:], accuracy[0], reference, baseline.clean).mean(axis=0).round(3)

    summary.mce, summary.mce_interval = mce(means).item(), bootstrap(table, mce)
    summary.rmce, summary.rmce_interval = rmce(means).item(), bootstrap(table, rmce)
    return summary


def _correct(sets: Sequence[SetResult], prediction: Side) -> dict[str, np.ndarray]:
    """For each corruption, the share of its levels at which each sample is classified rightly."""
    levels: dict[str, list[np.ndarray]] = {}
    for each in sets:
        levels.setdefault(each.corruption, []).append(np.equal(getattr(each, prediction), each.label))
    return {name: np.mean(rows, axis=0) for name, rows in levels.items()}


def _score(correct: dict[str, np.ndarray], name: str, baseline: Baseline | None) -> Score:
    own = correct[name]
    interval = wilson(int(own.sum()), len(own)) if name == CLEAN else bootstrap(own[None])
    score = Score(accuracy=own.mean(), accuracy_interval=interval)
    if baseline is not None and name in baseline.corruptions:
        reference = baseline.corruptions[name]
        score.ce = float(corruption_error(own.mean(), reference))
        score.rce = float(relative_corruption_error(own.mean(), correct[CLEAN].mean(), reference, baseline.clean))
    return score
