"""Results as tables on the terminal."""

from rich import box
from rich.console import Console
from rich.table import Table

from focuskit.evaluation.metrics import Interval
from focuskit.evaluation.results import Analysis
from focuskit.report.document import Report
from focuskit.report.tables import shown_rows


def print_analysis(analysis: Analysis) -> None:
    """A row per corruption, then the overall figures with their intervals."""
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(f"{analysis.model} on {analysis.data}", style="bold", soft_wrap=True)
    console.print(
        f"{analysis.samples:,} samples, {len(analysis.indices):,} a set; "
        f"influence {analysis.influence}, policy {analysis.policy}"
    )
    rows = _table("corruption", "accuracy\nplain", "accuracy\nrefocused", "CE\nplain", "CE\nrefocused")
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
    overall = _table("[95% interval]", "plain", "refocused")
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


def print_report(report: Report) -> None:
    """The findings and the first table."""
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(report.headline, style="bold", soft_wrap=True)
    for finding in report.findings:
        console.print(f"- {finding}", soft_wrap=True)
    for table in report.tables[:1]:
        shown = _table(*table.columns)
        for row in shown_rows(table):
            shown.add_row(*row)
        console.print(shown)


def _table(first: str, *others: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    table.add_column(first, no_wrap=True)
    for heading in others:
        table.add_column(heading, justify="right")
    return table


def _figure(value: float | None, style: str, interval: Interval | None = None) -> str:
    if value is None:
        return "-"
    return f"{value:{style}}" + (f" [{interval[0]:{style}}, {interval[1]:{style}}]" if interval else "")
