"""The report of a monitored stream."""

from typing import Self

import numpy as np
from pydantic import model_validator

from focuskit.report import words
from focuskit.report.terms import terms
from focuskit.results.base import Reportable
from focuskit.results.document import Cell, Figure, Panel, Records, Report, Series, Stat, Table
from focuskit.verdict.monitor import MonitorState

_MOST_POSITIONS = 200
_WINDOW = 50  # samples


class Stream(MonitorState, Reportable):
    """A monitor's state, as a result that has a page."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not len(self.flags) == len(self.evidence) <= self.seen:
            raise ValueError("the history does not have a flag and an evidence for each sample")
        return self

    @property
    def numbers(self) -> np.ndarray:
        """The number, counted from 1, of each sample that the state remembers."""
        return np.arange(self.seen - len(self.evidence), self.seen) + 1

    def report(self) -> Report:
        counts = {"samples": self.seen, "flagged": self.flagged, "alarm at sample": self.alarm_at}
        return Report(
            title="a monitored stream",
            headline=_headline(self),
            findings=_findings(self),
            stats=[Stat(name=name, value="none" if count is None else f"{count:,}") for name, count in counts.items()],
            settings={"calibration samples": f"{self.calibration_samples:,}"},
            terms=terms("flagged", "drift", "evidence", "focus", "element"),
            figures=[_evidence(self), _flags(self)] if self.evidence else [],
            tables=[_reasons(self)] if self.reasons else [],
        )

    def records(self) -> Records:
        for number, flagged, evidence in zip(self.numbers.tolist(), self.flags, self.evidence, strict=True):
            alarm = self.alarm_at is not None and number >= self.alarm_at
            yield {"sample": number, "flagged": flagged, "evidence": evidence, "alarm": alarm}


def _headline(stream: Stream) -> str:
    if stream.alarm_at is None:
        return f"No drift was found in {words.counted(stream.seen, 'sample')}."
    return f"The stream has drifted: the alarm was raised at sample {stream.alarm_at:,} of {stream.seen:,}."


def _findings(stream: Stream) -> list[str]:
    lines = []
    if stream.seen:
        share, usual = words.percent(stream.flagged / stream.seen), words.percent(stream.flag_rate)
        lines.append(f"{share} of the samples are flagged, where a clean stream has about {usual}.")
    if len(stream.flags) > _WINDOW:
        lines.append(f"Of the last {_WINDOW} samples, {sum(stream.flags[-_WINDOW:])} are flagged.")
    lines.append(
        f"A clean stream raises the alarm with a chance of at most {100 * stream.false_alarm:g}%, however long it runs."
    )
    if len(stream.evidence) < stream.seen:
        lines.append(f"The figures show the last {len(stream.evidence):,} samples.")
    return lines


def _panel(stream: Stream, name: str, values: np.ndarray, reference: float) -> Panel:
    """Draw a value for each sample as a curve, thinned but for the alarm's own sample."""
    alarms = np.flatnonzero(stream.numbers == stream.alarm_at)
    rows = np.union1d(np.linspace(0, len(values) - 1, _MOST_POSITIONS).round().astype(int), alarms)
    curve = Series(name=name, mark="curve", x=stream.numbers[rows].tolist(), y=values[rows].tolist(), colour=0)
    return Panel(series=[curve], thresholds=stream.numbers[alarms].tolist(), reference=reference)


def _evidence(stream: Stream) -> Figure:
    return Figure(
        name="evidence",
        title="Evidence of drift",
        caption="The alarm is raised when the evidence first reaches the dotted line. A dashed line marks that sample.",
        x_label="sample",
        y_label="evidence",
        x_format=",.0f",
        y_format=".1f",
        panels=[_panel(stream, "evidence", np.array(stream.evidence), stream.threshold)],
    )


def _flags(stream: Stream) -> Figure:
    counts = np.convolve(stream.flags, np.ones(_WINDOW))[: len(stream.flags)]
    return Figure(
        name="flagged",
        title="Flagged samples",
        caption=f"How many of the last {_WINDOW} samples were flagged. The dotted line is the mean for clean data.",
        x_label="sample",
        y_label=f"flagged of the last {_WINDOW}",
        x_format=",.0f",
        y_format=".0f",
        panels=[_panel(stream, "flagged", counts, _WINDOW * stream.flag_rate)],
    )


def _reasons(stream: Stream) -> Table:
    rows: list[list[Cell]] = [
        [reason, count, count / max(stream.seen, 1)]
        for reason, count in sorted(stream.reasons.items(), key=lambda item: -item[1])
    ]
    return Table(
        name="reasons",
        title="Why samples were flagged",
        columns={"reason": "", "samples": ",", "share of the stream": ".1%"},
        rows=rows,
        note="A sample may have several reasons.",
    )
