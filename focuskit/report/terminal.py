"""Results on the terminal. Every table here is one of the report's own."""

from rich import box
from rich.console import Console
from rich.table import Table as Grid

from focuskit.report import scores, words
from focuskit.report.draw.tables import shown_rows
from focuskit.report.measures import Measures
from focuskit.report.predictions import input_notes
from focuskit.results.analysis import Analysis
from focuskit.results.document import Estimate, Report, Table
from focuskit.results.predictions import Prediction

_UNBOUNDED = 10_000  # columns, so that no cell is ever cut short


def print_analysis(analysis: Analysis) -> None:
    """Print a row for each corruption, what refocusing gains, and the overall figures with their intervals."""
    run = Measures(analysis)
    print_line(f"{analysis.model} on {analysis.data}", bold=True)
    print_line(
        f"{analysis.samples:,} samples, {len(analysis.indices):,} a set; "
        f"influence {analysis.influence}, policy {analysis.policy}"
    )
    print_table(_without_intervals(scores.corruptions(run)))
    print_table(scores.gains(run))
    print_table(scores.overall(run))


def print_prediction(prediction: Prediction) -> None:
    """Print a file's class, its verdict, and what refocusing did."""
    before, after = (
        f"{answer.label} ({words.percent(answer.probability, 0)})"
        for answer in (prediction.plain, prediction.refocused)
    )
    judged = "no verdict without a profile; run `focuskit calibrate`"
    if prediction.verdict is not None:
        state = words.VERDICTS[prediction.verdict]
        judged = f"{state} (p = {prediction.p_value:.2g}; clean inputs have {prediction.expected_focus:.3f})"
    seen, effect = len(prediction.indices), "nothing dropped"
    if prediction.dropped or before != after:
        outcome = "changed the class from" if prediction.changed else "kept the class, before"
        step = f"dropped {len(prediction.dropped):,} of {seen:,} elements" if prediction.dropped else "looked again"
        effect = f"{step} and {outcome} {before}"
    lines = [f"{prediction.file}: {after}", f"focus {prediction.focus:.3f}: {judged}", f"refocusing: {effect}"]
    reading = input_notes(prediction)
    if reading:
        lines.append(f"input: {reading}")
    print(*lines, sep="\n  ")


def print_report(report: Report) -> None:
    """Print the findings and the main tables, or else the first table."""
    for headline, findings in ({report.headline: report.findings} | report.sections).items():
        print_line(headline, bold=True)
        for finding in findings:
            print_line(f"- {finding}")
    for table in [table for table in report.tables if table.main] or report.tables[:1]:
        print_table(table)


def print_line(text: str, bold: bool = False) -> None:
    """Print text as it is, with no markup and no line breaks of its own."""
    _console().print(text, style="bold" if bold else None, soft_wrap=True)


def print_table(table: Table) -> None:
    """Print a table with its title and note. Headings, and then intervals, take a second line if it is too wide."""
    console, rows = _console(_UNBOUNDED), shown_rows(table)
    broken = [heading.replace(" ", "\n", 1).replace("-focused", "-\nfocused") for heading in table.columns]
    stacked = [[cell.replace(" [", "\n[") for cell in row] for row in rows]
    for headings, cells in ((list(table.columns), rows), (broken, rows), (broken, stacked)):
        grid = _grid(table, headings, cells)
        if console.measure(grid).maximum <= _console().width:
            break
    print_line(f"\n{table.title}", bold=True)
    console.print(grid)
    if table.note:
        _console().print(table.note, style="dim")


def _grid(table: Table, headings: list[str], rows: list[list[str]]) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading, style in zip(headings, table.columns.values(), strict=True):
        grid.add_column(heading, justify="right" if style else "left")
    for row in rows:
        grid.add_row(*row)
    return grid


def _without_intervals(table: Table) -> Table:
    rows = [[cell.value if isinstance(cell, Estimate) else cell for cell in row] for row in table.rows]
    return table.model_copy(update={"rows": rows})


def _console(width: int | None = None) -> Console:
    return Console(markup=False, highlight=False, emoji=False, width=width)
