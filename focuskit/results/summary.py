"""From per-sample results to the table."""

from collections.abc import Sequence

import numpy as np

from focuskit.data.dataset import Baseline
from focuskit.results.analysis import CLEAN, CorruptionResult, Gain, Score, SetResult, Side, StepGain, Summary
from focuskit.results.metrics import bootstrap, corruption_error, paired, relative_corruption_error, wilson
from focuskit.verdict.rules import Verdict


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
                plain=_with_miou(_score(plain, name, baseline), own, "plain"),
                refocused=_with_miou(_score(refocused, name, baseline), own, "refocused"),
                gain_interval=paired(np.array([each.right("refocused") - each.right("plain") for each in own])),
                mean_focus=float(np.mean([each.focus for each in own])),
                over_focused=(verdicts == Verdict.OVER).mean(),
                under_focused=(verdicts == Verdict.UNDER).mean(),
                flagged=float(np.mean([each.flagged for each in own])),
            )
        )
    return rows


def summarise(sets: Sequence[SetResult], prediction: Side, baseline: Baseline | None) -> Summary:
    """Overall accuracy, mCE and RmCE of one kind of prediction."""
    correct = _correct(sets, prediction)
    clean = _score(correct, CLEAN, None)
    summary = Summary(clean_accuracy=clean.accuracy, clean_accuracy_interval=clean.accuracy_interval)
    corrupted = [row for name, row in correct.items() if name != CLEAN]
    if corrupted:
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


def step_gains(sets: Sequence[SetResult], baseline: Baseline | None) -> list[StepGain]:
    """What each step of the policy adds, after the steps before it."""
    names = np.array([each.corruption for each in sets])
    before, gains = np.array([each.right("plain") for each in sets]), []
    for at, step in enumerate(sets[0].steps):
        after, edited = before.copy(), np.zeros_like(before)
        for row, each in enumerate(sets):
            after[row, each.steps[at].rows] = each.steps[at].right
            edited[row, each.steps[at].rows] = 1
        change, before = after - before, after
        by_name = {str(name): _gain(change, edited, names == name) for name in dict.fromkeys(names)}
        gain = StepGain(name=step.name, action=step.action, corruptions=by_name)
        if len(by_name) > 1:
            gain.corrupted = _gain(change, edited, names != CLEAN)
        if baseline is not None and baseline.corruptions.keys() <= by_name.keys():
            errors = [-by_name[name].gain / (1 - accuracy) for name, accuracy in baseline.corruptions.items()]
            gain.mce = round(float(np.mean(errors)), 3)
        gains.append(gain)
    return gains


def _gain(change: np.ndarray, edited: np.ndarray, chosen: np.ndarray) -> Gain:
    return Gain(gain=change[chosen].mean(), interval=paired(change[chosen]), edited=edited[chosen].mean())


def _with_miou(score: Score, sets: Sequence[SetResult], side: Side) -> Score:
    if not sets[0].partial:
        return score
    both = np.sum([each.partial[side].intersection for each in sets], axis=0).T
    either = np.sum([each.partial[side].union for each in sets], axis=0).T

    def miou(means: np.ndarray) -> np.ndarray:
        intersections, unions = np.split(means, 2)
        return (intersections / unions.clip(min=1e-12)).sum(axis=0) / (unions > 0).sum(axis=0).clip(min=1)

    table = np.concatenate([both, either])
    return score.model_copy(update={"miou": float(miou(table.mean(axis=1))), "miou_interval": bootstrap(table, miou)})


def _correct(sets: Sequence[SetResult], prediction: Side) -> dict[str, np.ndarray]:
    """For each corruption, the share of its levels at which each sample is classified rightly."""
    levels: dict[str, list[np.ndarray]] = {}
    for each in sets:
        levels.setdefault(each.corruption, []).append(each.right(prediction))
    return {name: np.mean(rows, axis=0) for name, rows in levels.items()}


def _score(correct: dict[str, np.ndarray], name: str, baseline: Baseline | None) -> Score:
    own = correct[name]
    interval = (
        wilson(int(own.sum()), len(own)) if name == CLEAN and np.isin(own, (0, 1)).all() else bootstrap(own[None])
    )
    score = Score(accuracy=own.mean(), accuracy_interval=interval)
    if baseline is not None and name in baseline.corruptions:
        reference = baseline.corruptions[name]
        score.ce = float(corruption_error(own.mean(), reference))
        score.rce = float(relative_corruption_error(own.mean(), correct[CLEAN].mean(), reference, baseline.clean))
    return score
