"""Saved results, opened alone or for comparison."""

import json
from collections.abc import Iterable, Mapping
from importlib.metadata import entry_points
from pathlib import Path

from pydantic import Field, ValidationError

from focuskit.report import words
from focuskit.report.comparison import comparison_report
from focuskit.results.analysis import Analysis
from focuskit.results.base import Reportable
from focuskit.results.document import Cell, Records, Report, Table
from focuskit.support.errors import FocuskitError, unreadable

Run = str | Path | Reportable


class Comparison(Reportable):
    """Results of one command, by name."""

    runs: dict[str, Reportable] = Field(repr=False)

    def report(self) -> Report:
        if analyses := {label: run for label, run in self.runs.items() if isinstance(run, Analysis)}:
            return comparison_report(analyses)
        return _side_by_side({label: run.report() for label, run in self.runs.items()})

    def records(self) -> Records:
        return ({"run": label, **record} for label, run in self.runs.items() for record in run.records())


def open_runs(runs: Run | Iterable[Run] | Mapping[str, Run]) -> Reportable:
    """One result, or the comparison of several, from results or their JSON files.

    Runs are named by their files unless they come as a mapping.
    """
    given = [runs] if isinstance(runs, Run) else list(runs.values() if isinstance(runs, Mapping) else runs)
    named = zip(map(str, runs) if isinstance(runs, Mapping) else _labels(given), given, strict=True)
    results = {label: run if isinstance(run, Reportable) else _read(Path(run)) for label, run in named}
    if len(kinds := sorted({type(result).__name__ for result in results.values()})) != 1:
        raise FocuskitError(f"expected results of one kind, got {words.listed(kinds or ['none'])}")
    return Comparison(runs=results) if len(results) > 1 else next(iter(results.values()))


def _read(path: Path) -> Reportable:
    try:
        stored = json.loads(path.read_bytes())
        kind = entry_points(group="focuskit.results")[stored["format"]]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise FocuskitError(f"{path} is not the --json file of analyze, predict, clean or attack") from None
    try:
        return kind.load().model_validate(stored)
    except ValidationError as error:
        raise unreadable(path, error) from None


def _labels(runs: list[Run]) -> list[str]:
    """The shortest kind of name that tells the runs apart."""
    paths = [Path(getattr(run, "model", "run")) if isinstance(run, Reportable) else Path(run) for run in runs]
    for labels in ([path.stem for path in paths], [str(path) for path in paths]):
        if len(set(labels)) == len(labels):
            return labels
    return [f"{path.stem} ({at})" for at, path in enumerate(paths, 1)]


def _side_by_side(reports: Mapping[str, Report]) -> Report:
    """Each run's headline, and a column of its headline figures and settings."""
    facts = {label: {stat.name: stat.value for stat in each.stats} | each.settings for label, each in reports.items()}
    names = list(dict.fromkeys(name for each in facts.values() for name in each))
    rows: list[list[Cell]] = [[name, *(each.get(name) for each in facts.values())] for name in names]
    return Report(
        title=words.listed(reports),
        headline=f"{len(reports)} runs side by side.",
        findings=[f"{label}: {each.headline}" for label, each in reports.items()],
        tables=[Table(name="runs", title="Runs", columns=dict.fromkeys(["", *reports], ""), rows=rows)],
    )
