"""The report of several analyses: each against the others, and against the published results."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from focuskit.report import plots, samples, scores, words
from focuskit.report.analysis import analysis_terms, settings
from focuskit.report.findings import FEW, by_edit
from focuskit.report.measures import PLAIN_MODEL, Answers, Measures, change, direction, sides, tested
from focuskit.results.analysis import CLEAN, Analysis
from focuskit.results.document import Cell, Estimate, Report, Stat, Table
from focuskit.view import MOST_BYTES

Changes = Mapping[str, Mapping[str, Estimate]]


def comparison_report(analyses: Mapping[str, Analysis]) -> Report:
    """Compare refocused accuracy on the corruptions that all runs share, and set their figures side by side."""
    runs = {label: Measures(each) for label, each in analyses.items()}
    rivals = {label: Answers(run, "refocused") for label, run in runs.items()}
    (base, first), *others = rivals.items()
    shared = [name for name in first.run.corruptions if all(name in run.corruptions for run in runs.values())]
    judged, what = (shared, "accuracy under corruption") if shared else ([CLEAN], "clean accuracy")
    if PLAIN_MODEL in sides(runs):
        rivals[PLAIN_MODEL] = Answers(first.run, "plain")
    accuracy = {label: side.correct(judged).mean() for label, side in rivals.items()}
    ranked = {label: rivals[label] for label in sorted(rivals, key=lambda label: -accuracy[label])}
    best, second = [label for label in ranked if label in runs][:2]
    lead = _difference(rivals[best], rivals[second], judged)
    figures = f"{words.percent(accuracy[best])} against {words.percent(accuracy[second])}"
    if len({each.data for each in analyses.values()}) > 1:
        headline = f"These runs are on different data, so their {what} does not rank the models."
    elif lead.significant:
        headline = f"{best} has the best {what}: {figures} for {second}, a significant gap of {words.gap(lead)}."
    else:
        headline = f"{best} and {second} do not differ significantly in {what}: {figures}, a gap of {words.gap(lead)}."

    changes = {label: {name: _difference(side, first, [name]) for name in (CLEAN, *shared)} for label, side in others}
    findings = [_finding(label, base, changes[label], _paired(side, first)) for label, side in others]
    if PLAIN_MODEL in rivals:
        findings.append(_against_plain(rivals, judged, what))
    findings += [line for label, run in runs.items() for line in by_edit(run, label)]
    if any(len(run.corruptions) > len(shared) for run in runs.values()):
        findings.append(f"Only the corruptions that all runs share are compared: {words.listed(shared or ['none'])}.")
    published = _against_published(analyses)
    findings += [_published_finding(label, analyses[label], each) for label, each in published.items()]
    if published:
        findings.append(
            "The published figures are from their authors' own models and test files. "
            f"They rank these runs only as far as {first.run.analysis.data} is like those files."
        )
    fewest = min(len(each.indices) for each in analyses.values())
    if fewest < FEW:
        findings.append(f"With {words.counted(fewest, 'sample')} a set, all of this is a rough guide.")
    stored = sum(example.view.size for run in analyses.values() for each in run.sets for example in each.examples)
    drawn = plots.accuracy(runs), plots.errors(runs), plots.shifts(runs), plots.levels(runs)
    tables = [
        scores.overall_by_run(runs),
        _pair_table(ranked, shared),
        _published_table(published),
        _change_table(base, changes),
        scores.errors(runs),
        _runs(analyses),
    ]
    return Report(
        title=words.listed(runs),
        headline=headline,
        findings=findings,
        stats=[Stat(name=label, value=words.percent(accuracy[label]), note=what) for label in ranked],
        terms=analysis_terms(first.run.analysis),
        figures=[figure for figure in drawn if figure],
        tables=[table for table in tables if table],
        browser=samples.browser(runs, min(1, MOST_BYTES / max(stored, 1))),
    )


def _paired(one: Answers, other: Answers) -> bool:
    ours, theirs = one.run.analysis, other.run.analysis
    return (ours.data, ours.indices) == (theirs.data, theirs.indices)


def _difference(one: Answers, other: Answers, names: list[str], weights: list[float] | None = None) -> Estimate:
    """Give the accuracy of one side less the other's, paired if they saw the same samples."""
    ours, theirs = one.correct(names, weights), other.correct(names, weights)
    if _paired(one, other) and ours.shape == theirs.shape:
        return change(ours - theirs)
    value = ours.mean() - theirs.mean()
    half = np.hypot(*(np.ptp(change(each - each.mean()).interval) / 2 for each in (ours, theirs)))
    return tested(value, (value - half, value + half))


def _mce_difference(one: Answers, other: Answers) -> Estimate | None:
    """Give the mCE of one side less the other's. An mCE is an error rate with a weight for each corruption."""
    baseline = one.run.analysis.baseline
    if baseline is None or baseline != other.run.analysis.baseline or None in (one.summary.mce, other.summary.mce):
        return None
    weights = 1 / (1 - np.array(list(baseline.corruptions.values())))
    errors = _difference(other, one, list(baseline.corruptions), (weights / weights.mean()).tolist())
    low, high = weights.mean() * np.array(errors.interval)
    return tested(weights.mean() * errors.value, (low, high))


def _by_direction(changes: Mapping[str, Estimate], sign: int) -> list[str]:
    return [f"{name} ({words.points(each.value)})" for name, each in changes.items() if direction(each) == sign]


def _finding(label: str, base: str, changes: Mapping[str, Estimate], paired: bool) -> str:
    groups = {"better": _by_direction(changes, 1), "worse": _by_direction(changes, -1)}
    parts = [f"{word} on {words.listed(names)}" for word, names in groups.items() if names]
    how = (
        f"significantly {', and '.join(parts)}, in percentage points"
        if parts
        else "not significantly different on any set"
    )
    return f"Against {base}, {label} is {how}." + ("" if paired else " The two ran on different samples.")


def _against_plain(rivals: Mapping[str, Answers], names: list[str], what: str) -> str:
    plain = rivals[PLAIN_MODEL]
    changes = {label: _difference(side, plain, names) for label, side in rivals.items() if side is not plain}
    groups = {"rises significantly": 1, "falls significantly": -1, "does not change significantly": 0}
    named = {verb: _by_direction(changes, sign) for verb, sign in groups.items()}
    parts = [f"{verb} with {words.listed(labels)}" for verb, labels in named.items() if labels]
    return f"Against {PLAIN_MODEL}, {what} {'. It '.join(parts)}."


def _against_published(analyses: Mapping[str, Analysis]) -> Changes:
    """Give each run's mCE less each published one. A small run is left out: its interval is too narrow."""
    changes: dict[str, dict[str, Estimate]] = {}
    for label, each in analyses.items():
        mce, interval = each.refocused.mce, each.refocused.mce_interval
        if mce is not None and interval is not None and len(each.indices) >= FEW:
            for method, row in each.published.items():
                theirs = plots.with_mean(row)["mCE"]
                changes.setdefault(label, {})[method] = tested(
                    mce - theirs, (interval[0] - theirs, interval[1] - theirs)
                )
    return changes


def _published_finding(label: str, analysis: Analysis, changes: Mapping[str, Estimate]) -> str:
    groups = {"significantly better than": -1, "significantly worse than": 1, "not significantly different from": 0}
    named = {how: [name for name in changes if direction(changes[name]) == sign] for how, sign in groups.items()}
    parts = [f"{how} {words.listed(names)}" for how, names in named.items() if names]
    return f"Against the published mCEs, {label} ({analysis.refocused.mce:.3f}) is {'; '.join(parts)}."


def _pair_table(ranked: Mapping[str, Answers], shared: list[str]) -> Table:
    rows: list[list[Cell]] = []
    for (label, one), (rival, other) in combinations(ranked.items(), 2):
        corrupted = _difference(one, other, shared) if shared else None
        rows.append([label, rival, _difference(one, other, [CLEAN]), corrupted, _mce_difference(one, other)])
    columns = {"run": "", "against": "", "clean accuracy": "+.1%", "corrupted accuracy": "+.1%", "mCE": "+.3f"}
    table = Table(name="pairs", title="Differences", columns=columns, rows=rows, note=words.STARS, main=True)
    return scores.without_empty_columns(table)


def _published_table(changes: Changes) -> Table | None:
    methods = dict.fromkeys(method for each in changes.values() for method in each)
    if not methods:
        return None
    return Table(
        name="against-published",
        title="mCE less the published mCE",
        columns={"": ""} | dict.fromkeys(changes, "+.3f"),
        rows=[[method, *(each.get(method) for each in changes.values())] for method in methods],
        note="Below zero is better. The published figures have no intervals, so a star allows only for chance "
        "in the runs here, and not for a difference in the data.",
        main=True,
    )


def _change_table(base: str, changes: Changes) -> Table:
    names = next(iter(changes.values()))
    return Table(
        name="differences",
        title=f"Accuracy by corruption, less that of {base}",
        columns={"corruption": ""} | {f"{label} - {base}": "+.1%" for label in changes},
        rows=[[name, *(each[name] for each in changes.values())] for name in names],
        note=words.STARS,
    )


def _runs(analyses: Mapping[str, Analysis]) -> Table:
    made = [{"run": label} | settings(each) for label, each in analyses.items()]
    rows: list[list[Cell]] = [list(each.values()) for each in made]
    return Table(name="runs", title="Runs", columns=dict.fromkeys(made[0], ""), rows=rows)
