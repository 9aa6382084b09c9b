"""Tables as CSV, Markdown and LaTeX. In each, users' text stays text."""

import re
from collections.abc import Callable, Iterator, Sequence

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
    """A cell for people to read."""
    if isinstance(cell, Estimate):
        return f"{cell.value:{style}} [{cell.interval[0]:{style}}, {cell.interval[1]:{style}}]"
    if isinstance(cell, str):
        return cell
    return "-" if cell is None else f"{cell:{style}}"


def shown_rows(table: Table) -> list[list[str]]:
    """All cells for people to read."""
    return [[shown(cell, style) for cell, style in zip(row, table.columns.values(), strict=True)] for row in table.rows]


def as_csv(table: Table) -> str:
    """Unrounded numbers, with two more columns for an interval."""
    return records_csv(_records(table))


def as_markdown(table: Table) -> str:
    """A GitHub table."""
    heading, *rows = _escaped(table, lambda text: _MARKDOWN.sub(r"\\\g<0>", text))
    rule = ["--:" if style else "---" for style in table.columns.values()]
    return "".join(f"| {' | '.join(row)} |\n" for row in (heading, rule, *rows))


def as_latex(table: Table) -> str:
    """A `tabular` for the booktabs package."""
    cells = _escaped(table, lambda text: re.sub("-(?=-)", "-{}", text.translate(_LATEX)))  # or -- becomes a dash
    heading, *rows = (" & ".join(row) + r" \\" for row in cells)
    alignment = "".join("r" if style else "l" for style in table.columns.values())
    body = [r"\toprule", heading, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", *body, r"\end{tabular}", ""])


def _escaped(table: Table, escape: Callable[[str], str]) -> list[list[str]]:
    rows: list[Sequence[str]] = [list(table.columns), *shown_rows(table)]
    return [[escape(" ".join(cell.split())) for cell in row] for row in rows]


def _records(table: Table) -> Iterator[dict[str, object]]:
    estimated = [any(isinstance(cell, Estimate) for cell in column) for column in zip(*table.rows, strict=True)]
    for row in table.rows:
        record: dict[str, object] = {}
        for heading, cell, wide in zip(table.columns, row, estimated, strict=True):
            value, low, high = (cell.value, *cell.interval) if isinstance(cell, Estimate) else (cell, None, None)
            record |= {heading: value, f"{heading} low": low, f"{heading} high": high} if wide else {heading: value}
        yield record
