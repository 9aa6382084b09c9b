"""The comparison of runs that are not analyses, sample by sample where they saw the same samples."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from focuskit.report import words
from focuskit.report.joined import joined_browser
from focuskit.report.measures import change
from focuskit.results.document import Cell, Estimate, Figure, Panel, Report, Series, Stat, Table, Trials
from focuskit.results.metrics import wilson

Runs = Mapping[str, Trials]
Differences = Mapping[tuple[str, str], Mapping[str, Estimate]]


def side_by_side(reports: Mapping[str, Report]) -> Report:
    """Compare the reports of one command by their trials, or by their headlines if some have none."""
    report = Report(
        title=words.listed(reports),
        headline=f"{len(reports)} runs side by side.",
        findings=[f"{label}: {each.headline}" for label, each in reports.items()],
        terms={term: meaning for each in reports.values() for term, meaning in each.terms.items()},
        tables=[_settings(reports)],
        browser=joined_browser({label: each.browser for label, each in reports.items()}, "Run"),
    )
    runs = {label: each.trials for label, each in reports.items() if each.trials and each.trials.samples}
    if len(runs) < len(reports):
        return report
    first = next(iter(runs.values()))
    names = [name for name in first.rates if all(name in run.rates for run in runs.values())]
    rates = {label: {name: _rate(run.rates[name]) for name in names} for label, run in runs.items()}
    ranked = sorted(runs, key=lambda label: rates[label][names[0]].value)
    pairs = _pairs(runs, ranked)
    differences = {pair: _differences(runs[pair[0]], runs[pair[1]], names) for pair in pairs}
    tables = [_rate_table(rates, names), _difference_table(differences, names)]
    if first.answers:
        report.headline, disputed = _agreement(runs)
        tables.insert(0, disputed)
    else:
        report.headline = _headline(runs, rates, ranked, names[0])
        report.stats = [
            Stat(name=label, value=words.percent(rates[label][names[0]].value), note=names[0]) for label in ranked
        ]
    report.findings = [_finding(runs, pair, differences[pair]) for pair in pairs] + _caveats(runs)
    report.figures = [_figure(rates, names)]
    report.tables = [table for table in tables if table.rows] + report.tables
    return report


def _rate(flags: list[bool]) -> Estimate:
    return Estimate(value=sum(flags) / len(flags), interval=wilson(sum(flags), len(flags)))


def _pairs(runs: Runs, ranked: list[str]) -> list[tuple[str, str]]:
    """List the pairs that differ in one condition at most, and every pair of a run that has no such partner."""
    pairs = list(combinations(ranked, 2))
    alike = [
        (one, other) for one, other in pairs if len(runs[one].conditions.items() - runs[other].conditions.items()) <= 1
    ]
    partnered = {label for pair in alike for label in pair}
    return [pair for pair in pairs if pair in alike or not partnered.issuperset(pair)]


def _shared(*runs: Trials) -> list[list[int]]:
    """Give the rows in each run of the samples that all of them saw."""
    rows = [{sample: row for row, sample in enumerate(run.samples)} for run in runs]
    shared = [sample for sample in rows[0] if all(sample in own for own in rows)]
    return [[own[sample] for sample in shared] for own in rows]


def _differences(one: Trials, other: Trials, names: list[str]) -> dict[str, Estimate]:
    ours, theirs = _shared(one, other)
    if not ours:
        return {}
    return {
        name: change(np.array([one.rates[name]], float)[:, ours] - np.array([other.rates[name]], float)[:, theirs])
        for name in names
    }


def _headline(runs: Runs, rates: Mapping[str, Mapping[str, Estimate]], ranked: list[str], name: str) -> str:
    best, second = ranked[:2]
    lead = _differences(runs[best], runs[second], [name]).get(name)
    if lead is None:
        return f"{best} and {second} ran on different samples, so their {name} is not compared."
    figures = " against ".join(words.percent(rates[label][name].value) for label in (best, second))
    if lead.significant and lead.value < 0:
        return f"{best} has the lowest {name}: {figures} for {second}, a significant gap of {words.gap(lead)}."
    return f"{best} and {second} do not differ significantly in {name}: {figures}, a gap of {words.gap(lead)}."


def _agreement(runs: Runs) -> tuple[str, Table]:
    """Say how often the runs give the same answer, and list the samples on which they do not."""
    shared, first = _shared(*runs.values()), next(iter(runs.values()))
    samples = [first.samples[row] for row in shared[0]]
    answers = [[run.answers[row] for row in rows] for run, rows in zip(runs.values(), shared, strict=True)]
    names = words.short_names(samples)
    rows: list[list[Cell]] = [
        [names[sample], *given] for sample, *given in zip(samples, *answers, strict=True) if len(set(given)) > 1
    ]
    columns = dict.fromkeys(["", *runs], "")
    table = Table(name="disagreements", title="Where the runs disagree", columns=columns, rows=rows, main=True)
    if not samples:
        return "These runs have no input in common.", table
    return (
        f"{words.listed(runs)} agree on {len(samples) - len(rows):,} of {words.counted(len(samples), 'input')}.",
        table,
    )


def _finding(runs: Runs, pair: tuple[str, str], differences: Mapping[str, Estimate]) -> str:
    one, other = pair
    if not differences:
        return f"{one} and {other} have no sample in common, so they are not compared."
    clear = [f"{name} ({words.points(each.value)})" for name, each in differences.items() if each.significant]
    how = (
        f"differs significantly in {words.listed(clear)}, in percentage points"
        if clear
        else "shows no significant difference"
    )
    count = len(_shared(runs[one], runs[other])[0])
    whole = count == len(set(runs[one].samples)) == len(set(runs[other].samples))
    scope = "" if whole else f" Only the {words.counted(count, 'sample')} in both runs count here."
    return f"Against {other}, {one} {how}.{scope}"


def _caveats(runs: Runs) -> list[str]:
    caveats = dict.fromkeys(run.caveat for run in runs.values() if run.caveat)
    return [f"In {words.listed(label for label in runs if runs[label].caveat == each)}, {each}" for each in caveats]


def _rate_table(rates: Mapping[str, Mapping[str, Estimate]], names: list[str]) -> Table:
    rows: list[list[Cell]] = [[label, *own.values()] for label, own in rates.items()]
    return Table(name="rates", title="Rates", columns={"run": ""} | dict.fromkeys(names, ".1%"), rows=rows, main=True)


def _difference_table(differences: Differences, names: list[str]) -> Table:
    rows: list[list[Cell]] = [[*pair, *own.values()] for pair, own in differences.items() if own]
    columns = {"run": "", "against": ""} | dict.fromkeys(names, "+.1%")
    return Table(name="differences", title="Differences", columns=columns, rows=rows, note=words.STARS, main=True)


def _figure(rates: Mapping[str, Mapping[str, Estimate]], names: list[str]) -> Figure:
    series = [
        Series(
            name=name,
            mark="dots",
            x=list(range(len(rates))),
            y=[own[name].value for own in rates.values()],
            intervals=[own[name].interval for own in rates.values()],
            colour=at,
        )
        for at, name in enumerate(names)
    ]
    return Figure(
        name="rates",
        title="The runs side by side",
        caption="Two whiskers may overlap where the difference, which is paired by sample, is significant.",
        y_label="share of samples",
        panels=[Panel(series=series, categories=list(rates), x_tag="Run")],
    )


def _settings(reports: Mapping[str, Report]) -> Table:
    facts = {label: {stat.name: stat.value for stat in each.stats} | each.settings for label, each in reports.items()}
    names = list(dict.fromkeys(name for each in facts.values() for name in each))
    rows: list[list[Cell]] = [[name, *(each.get(name) for each in facts.values())] for name in names]
    return Table(name="runs", title="Runs", columns=dict.fromkeys(["", *reports], ""), rows=rows)
