"""Results on the terminal. Every table here is one of the report's own."""

from rich import box
from rich.console import Console
from rich.table import Table as Grid

from focuskit.report import judged, scores
from focuskit.report.analysis import inferred
from focuskit.report.draw.tables import shown_rows
from focuskit.report.measures import Measures
from focuskit.report.predictions import answer_text, focus_text, input_notes, label_counts
from focuskit.results.analysis import Analysis
from focuskit.results.document import Estimate, Report, Table
from focuskit.results.predictions import Prediction

_UNBOUNDED = 10_000  # columns, so that no cell is ever cut short
_MOST_UNCUT = 5  # columns; the first two of so narrow a table may both name the row


def print_analysis(analysis: Analysis) -> None:
    """Print a row for each corruption, what refocusing gains, and the overall figures with their intervals."""
    run = Measures(analysis)
    print_line(f"{analysis.model} on {analysis.data}", bold=True)
    print_line(
        f"{analysis.samples:,} samples, {len(analysis.indices):,} a set; "
        f"influence {analysis.influence}, policy {analysis.policy}"
    )
    for line in inferred(analysis).values():
        print_line(line)
    tables = _without_intervals(scores.corruptions(run)), scores.overlaps(run), scores.reasons(run), scores.gains(run)
    for table in filter(None, (*tables, scores.overall(run))):
        print_table(table)


def print_prediction(prediction: Prediction) -> None:
    """Print a file's class, why it is flagged, its focus, and what refocusing did."""
    lines = [
        f"{prediction.file}: {answer_text(prediction.refocused)}" + (", but flagged" if prediction.flagged else "")
    ]
    lines += prediction.reasons
    if prediction.labels is not None:
        lines.append(f"labels: {label_counts(prediction)}")
    lines += [f"focus {focus_text(prediction)}", f"refocusing: {_effect(prediction)}"]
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
    """Print a table with its title and note."""
    print_line(f"\n{table.title}", bold=True)
    first, *others = _fitted(table)
    _console(_UNBOUNDED).print(first)
    for grid in others:
        _console(_UNBOUNDED).print("", grid)
    if table.note:
        _console().print(table.note, style="dim")


def _fitted(table: Table) -> list[Grid]:
    """Fit a table to the terminal. Headings, and then intervals, take a second line, and last it is cut in two."""
    rows = shown_rows(table)
    broken = [heading.replace(" ", "\n", 1).replace("-focused", "-\nfocused") for heading in table.columns]
    stacked = [[cell.replace(" [", "\n[") for cell in row] for row in rows]
    layouts = (list(table.columns), rows, 1), (broken, rows, 1), (broken, stacked, 1), (broken, stacked, 0)
    for headings, cells, padding in layouts:
        grid = _grid(table, headings, cells, padding)
        if _console(_UNBOUNDED).measure(grid).maximum <= _console().width:
            return [grid]
    count = len(table.columns)
    if count <= _MOST_UNCUT:
        return [grid]
    halves = range(1 + count // 2), [0, *range(1 + count // 2, count)]
    return [part for half in halves for part in _fitted(scores.only_columns(table, half))]


def _effect(prediction: Prediction) -> str:
    """Say what refocusing did to a file, and what the answer was without it."""
    before = answer_text(prediction.plain)
    if not prediction.edits and before == answer_text(prediction.refocused):
        return "nothing dropped"
    done = judged.edit_text(prediction.edits, len(prediction.kept), len(prediction.indices), True)
    if prediction.labels is not None:
        return f"{done}, which changed {'some labels' if prediction.changed else 'no label'}"
    if prediction.changed:
        return f"{done}, which changed the answer from {before}"
    return f"{done}; without that, the answer is {before}"


def _grid(table: Table, headings: list[str], rows: list[list[str]], padding: int) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, padding=(0, padding), show_edge=False, pad_edge=False, collapse_padding=True)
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
