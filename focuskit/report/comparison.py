"""The report of several analyses. Each is compared with the first."""

from collections.abc import Mapping

import numpy as np

from focuskit.report import analysis, plots, words
from focuskit.report.measures import Measures, direction, estimate
from focuskit.results.analysis import CLEAN, Analysis
from focuskit.results.document import Cell, Estimate, Report, Stat, Table
from focuskit.view import MOST_BYTES


def comparison_report(analyses: Mapping[str, Analysis]) -> Report:
    """Refocused accuracy on the corruptions that all runs share, and each run's figures side by side."""
    runs = {label: Measures(each) for label, each in analyses.items()}
    (base, first), *others = runs.items()
    shared = [name for name in first.corruptions if all(name in run.corruptions for run in runs.values())]
    what = "accuracy under corruption" if shared else "clean accuracy"
    overall = {label: _correct(run, shared or [CLEAN]) for label, run in runs.items()}
    best, second = sorted(runs, key=lambda label: -overall[label].mean())[:2]
    lead = _difference(runs[best], runs[second], shared or [CLEAN])
    figures = f"{overall[best].mean():.1%} against {overall[second].mean():.1%}"
    if len({each.data for each in analyses.values()}) > 1:
        headline = f"These runs are on different data, so their {what} does not rank the models."
    elif direction(lead):
        headline = f"{best} has the best {what} after refocusing: {figures} for {second}."
    else:
        headline = f"{best} and {second} do not clearly differ in {what} after refocusing: {figures}."

    changes = {label: {name: _difference(run, first, [name]) for name in (CLEAN, *shared)} for label, run in others}
    findings = [_finding(label, base, changes[label], _paired(run, first)) for label, run in others]
    if any(len(run.corruptions) > len(shared) for run in runs.values()):
        findings.append(f"Only the corruptions that all runs share are compared: {words.listed(shared or ['none'])}.")
    stored = sum(example.view.size for run in analyses.values() for each in run.sets for example in each.examples)
    drawn = plots.accuracy(runs), plots.errors(runs), plots.shifts(runs), plots.levels(runs)
    return Report(
        title=words.listed(runs),
        headline=headline,
        findings=findings,
        stats=[Stat(name=f"{label}: {what}", value=f"{overall[label].mean():.1%}") for label in runs],
        figures=[figure for figure in drawn if figure],
        tables=[
            analysis.overall_table(runs),
            _change_table(base, changes),
            *analysis.error_tables(runs),
            _runs(analyses),
        ],
        browser=analysis.browser(analyses, min(1, MOST_BYTES / max(stored, 1))),
    )


def _correct(run: Measures, names: list[str]) -> np.ndarray:
    return np.mean([run.correct(name, "refocused").mean(axis=0) for name in names], axis=0)


def _paired(one: Measures, other: Measures) -> bool:
    return (one.analysis.data, one.analysis.indices) == (other.analysis.data, other.analysis.indices)


def _difference(one: Measures, other: Measures, names: list[str]) -> Estimate:
    """Refocused accuracy of one run less the other's: paired if they saw the same samples."""
    ours, theirs = _correct(one, names), _correct(other, names)
    if _paired(one, other):
        return estimate(ours - theirs)
    change, half = (
        ours.mean() - theirs.mean(),
        np.hypot(*(np.ptp(estimate(each).interval) / 2 for each in (ours, theirs))),
    )
    return Estimate(value=change, interval=(change - half, change + half))


def _finding(label: str, base: str, changes: Mapping[str, Estimate], paired: bool) -> str:
    parts = []
    for sign, word in ((1, "better"), (-1, "worse")):
        if clear := [
            f"{name} ({words.points(each.value)})" for name, each in changes.items() if direction(each) == sign
        ]:
            parts.append(f"{word} on {words.listed(clear)}")
    how = f"{', and '.join(parts)}, in percentage points" if parts else "not clearly different on any set"
    return f"Against {base}, {label} is {how}." + " The two ran on different samples." * (not paired)


def _change_table(base: str, changes: Mapping[str, Mapping[str, Estimate]]) -> Table:
    rows: list[list[Cell]] = [
        [name, *(each[name] for each in changes.values())] for name in next(iter(changes.values()))
    ]
    columns = {"corruption": ""} | {f"{label} - {base}": "+.1%" for label in changes}
    return Table(name="differences", title="Differences in refocused accuracy", columns=columns, rows=rows)


def _runs(analyses: Mapping[str, Analysis]) -> Table:
    settings = [{"run": label} | analysis.settings(each) for label, each in analyses.items()]
    rows: list[list[Cell]] = [list(each.values()) for each in settings]
    return Table(name="runs", title="Runs", columns=dict.fromkeys(settings[0], ""), rows=rows)
