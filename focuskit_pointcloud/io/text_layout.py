"""How a text table of points is laid out: its delimiter, its header, its rows and its columns of x, y and z."""

import csv
import re

import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.io import text_names
from focuskit_pointcloud.io.attributes import numbers_the_points

NUMBER = re.compile(r"[-+\u2212]?((\d+[.,]?\d*|[.,]\d+)([ed][-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
MISSING = {"", "na", "n/a", "#n/a", "null", "none", "1.#qnan", "-1.#ind", "-nan(ind)"}
GROUPED = re.compile(r"[-+\u2212]?\d{1,3}([\s,.'\u2019]\d{3})+([.,]\d+)?")
_DELIMITERS = (";", "\t", "|", ",", None)
_NO_ROW = re.compile(r'[\s,;|"\0]*($|#(?!N/A|[A-Z/0]+[!?])|```|//|%|\x1a)')
_SUMMARY = re.compile(
    r'[\s,;|"]*((grand |sub-?)?totals?|sum|summe|gesamt|mean|average|avg|median|count|min(imum)?|max(imum)?)'
    r'(\s*[:(,;|\t"]|\s*$|\s+[-\d])',
    re.IGNORECASE,
)
_ROW_START = set("0123456789-")
_SEARCHED = 200


class Layout:
    """Rows of numbers under optional titles, comments, a header of names and PTS count lines.

    Attributes:
        delimiter: what parts the cells, or None for any white space.
        header: the line of the header, if there is one.
        names: the name of each column, if there is a header.
        axes: the columns of x, y and z.
        rows: the lines that hold a point, `(N,)`.
        counts: the lines that hold the number of points below them.
        summaries: the lines among and below the points that hold totals or means.
    """

    def __init__(self, lines: list[str], suffix: str) -> None:
        self.lines = lines
        # Nearly every line is a row that starts with a digit, and only the others need a closer look.
        odd = [at for at, line in enumerate(lines) if line[0] not in _ROW_START or len(line) < 14]
        filled = np.ones(len(lines), bool)
        filled[[at for at in odd if _NO_ROW.match(lines[at])]] = False
        top = np.flatnonzero(filled)[:_SEARCHED].tolist()
        if top and re.match(r"\s*ncols\s+\d", lines[top[0]], re.IGNORECASE):
            raise FocuskitError("is a raster of heights in ESRI's format, expected rows of x, y and z")
        first = self._find_first_row(top)
        self.width = len(self.cells(first))
        self.header, self.names, axes = self._find_header(first, max(len(self.cells(at)) for at in top if at >= first))
        first = min([first, *(at for at in top if at < first and at != self.header and self._looks_like_row(at))])
        lone = [at for at in odd if lines[at].strip(" \t\r\n,;").isdecimal()]
        above = max((at for at in top if at < first), default=-1)
        self.counts = [at for at in lone if at == above or (suffix == ".pts" and at < len(lines) - 1)]
        filled[:first], filled[self.counts] = False, False
        if self.header is not None:  # files that were joined repeat it
            filled[[at for at in odd if lines[at].strip() == lines[self.header].strip()]] = False
        self.summaries = self._find_summaries(np.flatnonzero(filled))
        self.summaries += [
            at for at in odd if filled[at] and "total" in lines[at][:16].lower() and _SUMMARY.match(lines[at])
        ]
        filled[self.summaries] = False
        self.rows = np.flatnonzero(filled)
        self.axes = self._find_axes(axes)

    def cells(self, at: int) -> list[str]:
        """The cells of a line."""
        return self._split(self.lines[at])

    def _split(self, line: str) -> list[str]:
        if '"' not in line:
            return [cell.strip() for cell in line.split(self.delimiter)]
        line = line.strip("\r\n") if self.delimiter else " ".join(line.split())
        cells = next(csv.reader([line], delimiter=self.delimiter or " ", skipinitialspace=True), [])
        return [cell.strip() for cell in cells]

    def _find_first_row(self, top: list[int]) -> int:
        """The first line that some delimiter splits into three numbers, or into numbers and gaps."""
        for at in top:
            for self.delimiter in _DELIMITERS:
                cells = self.cells(at)
                numbers = sum(map(self._looks_like_number, cells))
                words = sum(cell.lower() not in MISSING for cell in cells) - numbers
                if len(cells) < 3 or (numbers < 3 and (words or not numbers)):
                    continue
                if _counts_columns(cells) and self._is_index_header(at, top):
                    continue
                if self.delimiter or words < 2 or re.search(r"\s[-\d.]+\s+[-\d.]+\s+-?\d+\.\d", f" {self.lines[at]}"):
                    return at
        raise FocuskitError("has no line with three numbers for x, y and z")

    def _looks_like_number(self, cell: str) -> bool:
        """A number with thousands separators counts, so that it is reported and not split."""
        if self.delimiter == "," and " " in cell and "." not in cell:  # decimal commas, parted by spaces
            return False
        return bool(NUMBER.fullmatch(cell) or (self.delimiter and GROUPED.fullmatch(cell)))

    def _is_index_header(self, at: int, top: list[int]) -> bool:
        """pandas names unnamed columns 0, 1, 2, above rows that have decimals."""
        below = [line for line in top if line > at][:3]
        return bool(self.delimiter and below) and all(self.lines[line].count(".") >= 3 for line in below)

    def _looks_like_row(self, at: int) -> bool:
        """A faulty first row is no title, and must be reported."""
        cells = self.cells(at)
        if _counts_columns(cells):
            return False
        return len(cells) == self.width and sum(bool(NUMBER.fullmatch(cell)) for cell in cells) >= 2

    def _names(self, at: int, widest: int) -> list[str]:
        line = self.lines[at]
        if not re.match(r"#[,;|\t]", line):  # `#` may name the point numbers
            line = line.lstrip("#/% ")
        if self.delimiter is None:  # white space may also stand within a name
            line = re.sub(r"\s+(?=[(\[])", "", line)
            apart = re.split(r"\s{2,}|\t", line.strip())
            if len(line.split()) > widest == len(apart):
                return apart
        return self._split(line)

    def _find_header(self, first: int, widest: int) -> tuple[int | None, list[str], list[int] | None]:
        """The header's line, its names and the columns that it calls x, y and z."""
        for at in reversed(range(max(first - _SEARCHED, 0), first)):
            names = self._names(at, widest)
            axes = text_names.find_axes(names)
            if axes and (max(axes) < widest or self.delimiter is None):
                return at, names, axes
        for at in reversed(range(first)):
            names = self._names(at, widest)
            are_words = all(names[1:]) and not any(NUMBER.fullmatch(name) for name in names)
            if are_words and len(names) == self.width and not _NO_ROW.match(self.lines[at]):
                return at, names, None
        return None, [], None

    def _find_summaries(self, rows: np.ndarray) -> list[int]:
        """The last lines, as long as they are labelled as totals or are a remark without coordinates."""
        found = []
        for at in rows[:0:-1][:_SEARCHED].tolist():
            cells = [cell for cell in self.cells(at) if cell]
            numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in cells)
            remark = numbers < 2 and re.match(r'"?[^\W\d]{2,}:? \w|[-=_*]{3}', self.lines[at])
            if not _SUMMARY.match(self.lines[at]) and not remark:
                break
            found.append(at)
        return found

    def _find_axes(self, named: list[int] | None) -> list[int]:
        """The header's columns if its names line up with the cells, and else the first three that hold measures."""
        spread = self.rows[:: 1 + len(self.rows) // 500]
        table = [self.cells(at) for at in np.union1d(self.rows[:500], spread)]
        widest = max(map(len, table))
        if named and (len(self.names) == widest or (len(self.names) > widest and self.delimiter)):
            return named
        if named and len(self.names) < widest:
            if min(named) == 0 and all(row[-1] for row in table) and self._start(table) == 1:
                self.names = ["", *self.names]  # R gives the names of its rows no header
                return [axis + 1 for axis in named]
            return named
        start = self._start(table)
        if named:
            if max(named) - min(named) > 2:
                raise FocuskitError(f"its header has {len(self.names)} names for {widest} columns; use one word each")
            shift = start - min(named)
            self.names = [""] * start + self.names[min(named) :]
            return [axis + shift for axis in named]
        numbered = bool(self.names) and text_names.numbers_points(self.names[0])
        if numbered and self.width == 4:
            start = 1
        elif self.names and self.delimiter and self.width > 3:
            raise FocuskitError(f"cannot tell x, y and z among the columns {', '.join(self.names[:8])}; name them so")
        elif not numbered:  # the line may be a title
            self.header, self.names = None, []
        return [start, start + 1, start + 2]

    def _start(self, table: list[list[str]]) -> int:
        """The column of x among unnamed columns, which comes after any labels and point numbers."""
        if self.width == 3:
            return 0
        values = np.full((len(table), self.width), np.nan)
        for row, cells in zip(values, table, strict=True):
            row[: len(cells)] = [number(cell) if NUMBER.fullmatch(cell) else np.nan for cell in cells[: self.width]]
        filled = [
            [row[at] for row in table if at < len(row) and row[at].lower() not in MISSING] for at in range(self.width)
        ]
        numeric = [
            at for at in range(self.width) if 2 * sum(map(self._looks_like_number, filled[at])) > len(filled[at])
        ]
        start = min([*numeric[:1], self.width - 3])
        if start + 3 >= self.width or (start + 3 not in numeric and filled[start + 3]):
            return start
        if not filled[start + 3]:  # a z that is missing throughout must not turn point numbers into x
            values[:, start + 3] = 0
        return start + 1 if numbers_the_points(values[:, start : start + 4]) else start


def _counts_columns(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return len(filled) >= 3 and filled == [str(column) for column in range(len(filled))]


def number(cell: str) -> float:
    """The value of a cell, with a decimal point or comma. A missing value is NaN."""
    cell = cell.lower()
    if cell in MISSING:
        return np.nan
    return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-").replace("d", "e"))
