"""The one reader of users' tables, as spreadsheets, pandas, R and people save them."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from focuskit.support.errors import FocuskitError
from focuskit.support.files import read_text

_DELIMITERS = "\t;,|"
_MOST_TITLE_LINES = 100
_TOTAL = re.compile(r"((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|count)( rows)?:?", re.IGNORECASE)
_FIGURE = re.compile(r"[-+\d.,%\s]*(rows?|files?|samples?|items?)?|=.*", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    """A row that is not blank.

    Attributes:
        number: counts from 1, as in a spreadsheet.
        cells: without the spaces around them.
        lines: if quotation marks join several lines into this row, the cells of each line by itself.
    """

    number: int
    cells: list[str]
    lines: Sequence[list[str]] = ()

    def __getitem__(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def is_total(self) -> bool:
        """Whether the row is a word such as "Total", followed by nothing but figures."""
        first, *others = filter(None, self.cells)
        return bool(_TOTAL.fullmatch(first)) and all(map(_FIGURE.fullmatch, others))


@dataclass(frozen=True)
class Table:
    """A table, cut at the row where its reader knew it.

    Attributes:
        above: the rows before that one, such as titles.
        rows: that row and all after it.
    """

    path: Path
    above: list[Row]
    rows: list[Row]

    def fault(self, row: Row, cause: str) -> FocuskitError:
        """The error for a row."""
        return FocuskitError(f"{self.path}, row {row.number}: {cause}")

    def check_width(self, row: Row, header: Row) -> None:
        """Refuse a row with more cells than the header, as an unquoted delimiter makes them."""
        if any(row.cells[len(header.cells) :]):
            raise self.fault(row, f"{len(row.cells)} columns under a header of {len(header.cells)}")

    def check_quotes(self, row: Row, is_row: Callable[[list[str]], bool]) -> None:
        """Refuse a row whose quotation marks, though they pair up, hold what are rows in their own right."""
        if sum(map(is_row, row.lines)) > max(1, len(row.lines) / 2):
            raise self.fault(row, f"a stray quotation mark joins {len(row.lines)} rows into one")


def column_name(cell: str) -> str:
    """A heading in the form in which headings are compared."""
    return re.sub(r"[\W_]", "", cell.casefold())


def read_table(path: Path, starts: Callable[[list[str]], bool]) -> Table | None:
    """The table, or None if `starts` accepts none of its first lines.

    The delimiter is the tab, semicolon, comma or bar by which the first such line is accepted.
    """
    lines = [f"{line}\n" for line in read_text(path).split("\n")]
    tabbed = path.suffix.lower() == ".tsv"
    for at, line in enumerate(lines[:_MOST_TITLE_LINES]):
        present = [each for each in _DELIMITERS if each in line] or ["\t" if tabbed else ","]
        for delimiter in present:
            if starts(_cells(line, delimiter)):
                above = [Row(number, _cells(each, delimiter)) for number, each in enumerate(lines[:at], 1)]
                read = _tabbed_rows if tabbed and delimiter == "\t" else _quoted_rows
                return Table(path, _filled(above), _filled(list(read(path, lines[at:], delimiter, at + 1))))
    return None


def _filled(rows: list[Row]) -> list[Row]:
    return [row for row in rows if any(row.cells)]


def _cells(line: str, delimiter: str) -> list[str]:
    """The cells of one line, whatever its quotation marks."""
    try:
        return [cell.strip() for cell in next(_reader([line], delimiter, strict=True))]
    except csv.Error:
        return _unquoted_cells(line, delimiter)


def _unquoted_cells(line: str, delimiter: str) -> list[str]:
    return _bare_cells(line.replace('"', ""), delimiter)


def _bare_cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in line.split(delimiter)]


def _reader(lines: list[str], delimiter: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _quoted_rows(path: Path, lines: list[str], delimiter: str, number: int, strict: bool = False) -> Iterator[Row]:
    """Rows as CSV has them. One that runs over a line end must be quoted to the letter, or it would eat others."""
    reader, start = _reader(lines, delimiter, strict), 0
    try:
        for cells in reader:
            joined = lines[start : reader.line_num] if reader.line_num > start + 1 else []
            list(_reader(joined, delimiter, strict=True))
            apart = [_unquoted_cells(line, delimiter) for line in joined if line.strip()]
            yield Row(number, [cell.strip() for cell in cells], apart)
            start, number = reader.line_num, number + 1
    except csv.Error as error:
        raise FocuskitError(f"{path}, row {number}: a quotation mark is not closed ({error})") from None


def _tabbed_rows(path: Path, lines: list[str], delimiter: str, number: int) -> Iterator[Row]:
    """Rows of a `.tsv` file, where quotation marks are ordinary text unless all are placed as CSV places them."""
    try:
        rows = list(_quoted_rows(path, lines, delimiter, number, strict=True))
    except FocuskitError:
        if lines[0].startswith('"'):
            raise
    else:
        width = len(rows[0].cells)
        if not any(row.lines and all(len(line) == width for line in row.lines) for row in rows):
            return iter(rows)
    return (Row(at, _bare_cells(line, delimiter)) for at, line in enumerate(lines, number))
