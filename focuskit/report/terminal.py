"""Results on the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table

from focuskit.report.draw.tables import shown_rows
from focuskit.report.words import VERDICTS
from focuskit.results.analysis import Analysis
from focuskit.results.document import Report
from focuskit.results.metrics import Interval
from focuskit.results.predictions import Prediction


def print_analysis(analysis: Analysis) -> None:
    """A row per corruption, then the overall figures with their intervals."""
    console = plain_console()
    console.print(f"{analysis.model} on {analysis.data}", style="bold", soft_wrap=True)
    console.print(
        f"{analysis.samples:,} samples, {len(analysis.indices):,} a set; "
        f"influence {analysis.influence}, policy {analysis.policy}"
    )
    rows = plain_table("corruption", "accuracy\nplain", "accuracy\nrefocused", "CE\nplain", "CE\nrefocused")
    for heading in ("mean\nfocus", "over", "under"):
        rows.add_column(heading, justify="right")
    for row in analysis.corruptions:
        rows.add_row(
            row.name,
            *(_figure(score.accuracy, ".1%") for score in (row.plain, row.refocused)),
            *(_figure(score.ce, ".3f") for score in (row.plain, row.refocused)),
            _figure(row.mean_focus, ".3f"),
            *(_figure(share, ".1%") for share in (row.over_focused, row.under_focused)),
        )
    overall = plain_table("[95% interval]", "plain", "refocused")
    for title, field, style in (
        ("OA clean", "clean_accuracy", ".1%"),
        ("OA corrupted", "corrupted_accuracy", ".1%"),
        ("mCE", "mce", ".3f"),
        ("RmCE", "rmce", ".3f"),
    ):
        if getattr(analysis.plain, field) is not None:
            sides = analysis.plain, analysis.refocused
            cells = (_figure(getattr(side, field), style, getattr(side, f"{field}_interval")) for side in sides)
            overall.add_row(title, *cells)
    console.print(rows, overall)
    if analysis.baseline is not None and len(analysis.corruptions) > 1:
        console.print(f"CE is relative to {analysis.baseline.name}.", soft_wrap=True)


def print_prediction(prediction: Prediction) -> None:
    """A file's class, its verdict, and what refocusing did."""
    before, after = (
        f"{answer.label} ({answer.probability:.0%})" for answer in (prediction.plain, prediction.refocused)
    )
    judged = "no verdict without a profile; run `focuskit calibrate`"
    if prediction.verdict is not None:
        state = VERDICTS[prediction.verdict]
        judged = f"{state} (p = {prediction.p_value:.2g}; clean inputs have {prediction.expected_focus:.3f})"
    seen, effect = len(prediction.indices), "nothing dropped"
    if prediction.dropped or before != after:
        outcome = "changed the class from" if prediction.changed else "kept the class, before"
        step = f"dropped {len(prediction.dropped):,} of {seen:,} elements" if prediction.dropped else "looked again"
        effect = f"{step} and {outcome} {before}"
    facts = [f"{seen:,} of {prediction.total:,} elements sampled"] * (seen < prediction.total - prediction.invalid)
    facts += [f"{prediction.invalid:,} NaN or infinite left out"] * bool(prediction.invalid) + prediction.notes
    lines = [f"{prediction.file}: {after}", f"focus {prediction.focus:.3f}: {judged}", f"refocusing: {effect}"]
    print(*lines, *[f"input: {'; '.join(facts)}"] * bool(facts), sep="\n  ")


def print_report(report: Report) -> None:
    """The findings and the first table."""
    console = plain_console()
    console.print(report.headline, style="bold", soft_wrap=True)
    for finding in report.findings:
        console.print(f"- {finding}", soft_wrap=True)
    for table in report.tables[:1]:
        shown = plain_table(*table.columns)
        for row in shown_rows(table):
            shown.add_row(*row)
        console.print(shown)


def plain_console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def plain_table(first: str, *others: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column(first, no_wrap=True)
    for heading in others:
        table.add_column(heading, justify="right")
    return table


def _figure(value: float | None, style: str, interval: Interval | None = None) -> str:
    if value is None:
        return "-"
    return f"{value:{style}}" + (f" [{interval[0]:{style}}, {interval[1]:{style}}]" if interval else "")
