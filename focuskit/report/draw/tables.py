"""Tables as CSV, Markdown and LaTeX. In each, users' text stays text."""

import re
from collections.abc import Callable, Iterator, Sequence

from focuskit.report.words import percent
from focuskit.results.document import Cell, Estimate, Table
from focuskit.support.text import records_csv

_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "#$%&_{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*"}  # a line break takes these as its arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\textasciigrave{}"}
)


def shown(cell: Cell, style: str) -> str:
    """Write a cell for people to read. A significant difference gets a star."""
    signed = style.replace("+.", "+z.")  # so that a tiny loss is not written as -0.0
    if isinstance(cell, Estimate):
        low, high = cell.interval
        star = "*" if cell.significant else ""
        return f"{shown(cell.value, style)}{star} [{low:{signed}}, {high:{signed}}]"
    if isinstance(cell, str):
        return cell
    if cell is None:
        return "-"
    return percent(cell, int(style[1])) if style in (".0%", ".1%") else f"{cell:{signed}}"


def shown_rows(table: Table) -> list[list[str]]:
    """Write all cells for people to read."""
    if table.row_formats:
        return [[shown(cell, style) for cell in row] for row, style in zip(table.rows, table.row_formats, strict=True)]
    return [[shown(cell, style) for cell, style in zip(row, table.columns.values(), strict=True)] for row in table.rows]


def as_csv(table: Table) -> str:
    """Write unrounded numbers, with two more columns for an interval and one for significance."""
    return records_csv(_records(table))


def as_markdown(table: Table) -> str:
    """Write a GitHub table."""
    heading, *rows = _escaped(table, lambda text: _MARKDOWN.sub(r"\\\g<0>", text))
    rule = ["--:" if style else "---" for style in table.columns.values()]
    return "".join(f"| {' | '.join(row)} |\n" for row in (heading, rule, *rows))


def as_latex(table: Table) -> str:
    """Write a `tabular` for the booktabs package."""
    cells = _escaped(table, lambda text: re.sub("-(?=-)", "-{}", text.translate(_LATEX)))  # or -- becomes a dash
    heading, *rows = (" & ".join(row) + r" \\" for row in cells)
    alignment = "".join("r" if style else "l" for style in table.columns.values())
    body = [r"\toprule", heading, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", *body, r"\end{tabular}", ""])


def _escaped(table: Table, escape: Callable[[str], str]) -> list[list[str]]:
    rows: list[Sequence[str]] = [list(table.columns), *shown_rows(table)]
    return [[escape(" ".join(cell.split())) for cell in row] for row in rows]


def _records(table: Table) -> Iterator[dict[str, object]]:
    estimates = [[cell for cell in column if isinstance(cell, Estimate)] for column in zip(*table.rows, strict=True)]
    for row in table.rows:
        record: dict[str, object] = {}
        for heading, cell, column in zip(table.columns, row, estimates, strict=True):
            own = cell if isinstance(cell, Estimate) else None
            record[heading] = own.value if own else cell
            if column:
                record[f"{heading} low"], record[f"{heading} high"] = own.interval if own else (None, None)
            if any(each.significant is not None for each in column):
                record[f"{heading} significant"] = own.significant if own else None
        yield record
