"""Saved results, opened alone or for comparison."""

import json
from collections.abc import Iterable, Mapping
from importlib.metadata import entry_points
from pathlib import Path

from pydantic import Field, ValidationError

from focuskit.report.comparison import comparison_report
from focuskit.report.joined import joined_report
from focuskit.report.stream import Stream
from focuskit.report.trials import side_by_side
from focuskit.results.analysis import Analysis
from focuskit.results.base import Reportable
from focuskit.results.document import Records, Report
from focuskit.support.errors import FocuskitError, unreadable
from focuskit.verdict.monitor import Monitor

Run = str | Path | Reportable | Monitor


class Comparison(Reportable):
    """Several results by name. Those of one command are compared with each other."""

    runs: dict[str, Reportable] = Field(repr=False)

    def report(self) -> Report:
        kinds: dict[str, dict[str, Reportable]] = {}
        for label, run in sorted(self.runs.items(), key=lambda item: not isinstance(item[1], Analysis)):
            kinds.setdefault(_kind(run), {})[label] = run
        reports = {kind: _compared(runs) for kind, runs in kinds.items()}
        return joined_report(reports) if len(reports) > 1 else next(iter(reports.values()))

    def records(self) -> Records:
        blank = {name: None for run in self.runs.values() for name in next(run.records(), {})}
        return ({"run": label, **blank, **record} for label, run in self.runs.items() for record in run.records())


def open_runs(runs: Run | Iterable[Run] | Mapping[str, Run]) -> Reportable:
    """Open one result, or the comparison of several, from results, monitors or their JSON files.

    Runs are named by their files unless they come as a mapping.
    """
    given = [runs] if isinstance(runs, Run) else list(runs.values() if isinstance(runs, Mapping) else runs)
    named = zip(map(str, runs) if isinstance(runs, Mapping) else _labels(given), given, strict=True)
    results = {label: _open(run) for label, run in named}
    if not results:
        raise FocuskitError("expected at least one result, got none")
    return Comparison(runs=results) if len(results) > 1 else next(iter(results.values()))


def _kind(run: Reportable) -> str:
    return type(run).__name__.removesuffix("Result").lower()


def _compared(runs: Mapping[str, Reportable]) -> Report:
    if len(runs) == 1:
        return next(iter(runs.values())).report()
    analyses = {label: run for label, run in runs.items() if isinstance(run, Analysis)}
    return (
        comparison_report(analyses) if analyses else side_by_side({label: run.report() for label, run in runs.items()})
    )


def _open(run: Run) -> Reportable:
    if isinstance(run, Monitor):
        return Stream(**run.state.model_dump())
    return run if isinstance(run, Reportable) else _read(Path(run))


def _read(path: Path) -> Reportable:
    try:
        stored = json.loads(path.read_bytes())
        kind = entry_points(group="focuskit.results")[stored["format"]]
    except (ValueError, KeyError, TypeError, RecursionError):
        raise FocuskitError(
            f"{path} is not the --json file of analyze, predict, clean or attack, nor a saved monitor"
        ) from None
    try:
        return kind.load().model_validate(stored)
    except ValidationError as error:
        raise unreadable(path, error) from None


def _labels(runs: list[Run]) -> list[str]:
    """Give the shortest kind of name that tells the runs apart."""
    paths = [Path(run if isinstance(run, str | Path) else getattr(run, "model", "run")) for run in runs]
    for labels in ([path.stem for path in paths], [str(path) for path in paths]):
        if len(set(labels)) == len(labels):
            return labels
    return [f"{path.stem} ({at})" for at, path in enumerate(paths, 1)]
