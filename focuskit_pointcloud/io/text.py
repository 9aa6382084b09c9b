"""XYZ, PTS, CSV and TXT. A rewrite copies the kept lines, so every digit and column stays."""

import codecs
import csv
import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit.support.text import inert
from focuskit_pointcloud.io.scan import AXES, MARK, Columns, Scan, check_complete, check_count

_DELIMITERS = (";", "\t", "|", ",", None)
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_NO_ROW = re.compile(r'[\s,;|"]*($|#(?!N/A)|//|\x1a)')
_MISSING = {"", "na", "n/a", "#n/a", "null", "none"}
_NAMES = {"x": ("x", "easting", "east"), "y": ("y", "northing", "north"), "z": ("z", "elevation", "height", "altitude")}
_PTS_NAMES = {4: ["intensity"], 6: ["red", "green", "blue"], 7: ["intensity", "red", "green", "blue"]}


class Text(Scan):
    """Rows of numbers under optional titles, comments, a header of names and PTS count lines."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
            if "\0" in file.read(4096):
                raise FocuskitError("is binary or UTF-16, expected UTF-8 text")
            file.seek(0)
            self.lines = file.readlines()
        with path.open("rb") as raw:  # spreadsheets need their byte-order mark back
            self.encoding = "utf-8-sig" if raw.read(3) == codecs.BOM_UTF8 else "utf-8"
        filled = [at for at, line in enumerate(self.lines) if not _NO_ROW.match(line)]
        first = self._find_first_row(filled)
        self.width = len(self._fields(self.lines[first]))
        self.header, self.names, self.axes = self._find_header(first)
        faulty = [at for at in filled[:200] if at < first and at != self.header and self._looks_like_row(at)]
        first = min([first, *faulty])  # no title, so it must be reported
        self.counts = [at for at in filled if self.lines[at].strip().isdecimal() and self._is_count(at, first)]
        counts = set(self.counts)
        self.rows = np.array([at for at in filled if at >= first and at not in counts])
        check_count(len(self.rows))
        for at, found in zip(self.counts, self._per_count(self.rows), strict=True):
            check_complete(found, int(self.lines[at]))
        self.points = self._coordinates()
        if len(self._fields(self.lines[self.rows[-1]])) < self.width and self.lines[self.rows[-1]][-1] not in "\r\n":
            raise FocuskitError(f"truncated, within line {self.rows[-1] + 1}")
        if self.header is None and self.width > 3 and len(self.rows) > 9 and (np.diff(self.points[:, 0]) == 1).all():
            raise FocuskitError("its first column counts the rows; add a header line that names x, y and z")

    def _fields(self, line: str) -> list[str]:
        if self.delimiter is None and '"' not in line:
            return line.split()
        line = line.strip("\r\n") if self.delimiter else " ".join(line.split())
        return [cell.strip() for cell in next(csv.reader([line], delimiter=self.delimiter or " "), [])]

    def _find_first_row(self, filled: list[int]) -> int:
        """The first line that some delimiter splits into three numbers, or two and a gap."""
        for at in filled[:200]:
            for self.delimiter in _DELIMITERS:
                fields = self._fields(self.lines[at])
                numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in fields)
                words = sum(cell.lower() not in _MISSING for cell in fields) - numbers
                if len(fields) >= 3 and (numbers >= 3 or (numbers and not words)) and (self.delimiter or words < 2):
                    return at
        raise FocuskitError("has no line with three numbers for x, y and z")

    def _looks_like_row(self, at: int) -> bool:
        fields = self._fields(self.lines[at])
        return len(fields) == self.width and sum(bool(_NUMBER.fullmatch(cell)) for cell in fields) >= 2

    def _find_header(self, first: int) -> tuple[int | None, list[str], list[int]]:
        """The header's line, the names of all columns, and the columns of x, y and z."""
        for at in reversed(range(first)):
            names = self._fields(self.lines[at].lstrip("#/ "))
            if (axes := _axes(names)) and max(axes) < self.width:
                return at, names, axes
        for line in self.lines[:first]:
            names = self._fields(line)
            if not _NO_ROW.match(line) and self.delimiter and self.width > 3 and sum(map(bool, names)) == self.width:
                raise FocuskitError(f"cannot tell x, y and z among the columns {', '.join(names[:8])}; name them so")
        fields = self._fields(self.lines[first])
        start = next(at for at, cell in enumerate(fields) if _NUMBER.fullmatch(cell)) if self.width > 3 else 0
        start = min(start, self.width - 3)
        known = _PTS_NAMES.get(self.width, []) if self.suffix == ".pts" and not start else []
        return None, [*[""] * start, *AXES, *known], [start, start + 1, start + 2]

    def _is_count(self, at: int, first: int) -> bool:
        """PTS puts the number of points above each scan."""
        return at == first - 1 or (self.suffix == ".pts" and at < len(self.lines) - 1)

    def _per_count(self, rows: np.ndarray) -> list[int]:
        return np.diff(np.searchsorted(rows, [*self.counts, len(self.lines)])).tolist()

    def _coordinates(self) -> np.ndarray:
        with suppress(ValueError):
            lines = (self.lines[at] for at in self.rows)
            points = np.loadtxt(lines, delimiter=self.delimiter, usecols=self.axes, quotechar='"', ndmin=2)
            if len(points) == len(self.rows):
                return points
        # Decimal commas, gaps, a quotation mark that swallows lines, or a fault: go line by line.
        points, seen = np.empty((len(self.rows), 3)), set()
        for row, at in enumerate(self.rows):
            fields = self._fields(self.lines[at])
            if len(fields) <= max(self.axes):
                raise FocuskitError(
                    f"line {at + 1} has {len(fields)} of {self.width} columns; "
                    "is the file truncated, or a cell broken over lines?"
                )
            for axis, column in enumerate(self.axes):
                cell = fields[column]
                if cell.lower() not in _MISSING and not _NUMBER.fullmatch(cell):
                    raise FocuskitError(f"line {at + 1} has {cell[:30]!r} for {AXES[axis]}, expected a plain number")
                seen |= {".", ","} & set(cell)
                if len(seen) == 2:
                    raise FocuskitError(f"line {at + 1} has {cell!r} after another decimal mark; use only . or only ,")
                points[row, axis] = _number(cell)
        return points

    def columns(self) -> Columns:
        columns, table = super().columns(), [self._fields(self.lines[at]) for at in self.rows]
        for at in sorted(set(range(max(map(len, table)))) - set(self.axes)):
            name = self.names[at] if at < len(self.names) else ""
            cells = [fields[at] if at < len(fields) else "" for fields in table]
            if name or any(cells):
                columns[name if name and name not in columns else f"column_{at + 1}"] = _typed(cells)
        return columns

    def rewrite(self, path: Path, keep: np.ndarray, marks: np.ndarray | None) -> None:
        lines = list(self.lines)
        for at, count in zip(self.counts, self._per_count(self.rows[keep]), strict=True):
            lines[at] = re.sub(r"\d+", str(count), lines[at])
        if marks is not None:
            again = self.names[-1] == MARK
            added = zip(self.rows, marks, strict=True)
            for at, value in added if self.header is None else [(self.header, MARK), *added]:
                line = lines[at].rstrip("\r\n")
                start = re.sub(r"[^\w]\w*$", "", line) if again else line
                lines[at] = f"{start}{self.delimiter or ' '}{value}{lines[at][len(line) :]}"
        for at in self.rows[~keep]:
            lines[at] = ""
        with path.open("w", encoding=self.encoding, errors="surrogateescape", newline="") as file:
            file.writelines(lines)

    @staticmethod
    def create(path: Path, columns: Columns) -> None:
        suffix, count = path.suffix.lower(), len(columns["x"])
        with path.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file:
            writer = csv.writer(file, delimiter={".csv": ",", ".tsv": "\t"}.get(suffix, " "), lineterminator="\n")
            if suffix != ".xyz":
                writer.writerow([count] if suffix == ".pts" else map(inert, columns))
            for at in range(0, count, 2**16):
                parts = [values[at : at + 2**16].tolist() for values in columns.values()]
                writer.writerows(zip(*(map(inert, p) if isinstance(p[0], str) else p for p in parts), strict=True))


def _axes(names: list[str]) -> list[int] | None:
    """The columns of x, y and z, under names such as `X`, `x (m)`, `position.x`, `Easting` or `Points:0`."""
    words = [re.findall(r"[a-z]+|\d+", re.sub(r"[(\[].*", "", name.lower())) for name in names]
    filler = {"m", "mm", "cm", "ft", "pos", "position", "point", "points", "coord", "coordinate"}
    plain = [" ".join(word for word in parts if word not in filler) for parts in words]
    axes = []
    for number, axis in enumerate(AXES):
        found = [plain.index(name) for name in _NAMES[axis] if name in plain]
        axes += (found or [at for at, parts in enumerate(words) if parts == ["points", str(number)]])[:1]
    return axes if len(axes) == 3 else None


def _number(cell: str) -> float:
    return np.nan if cell.lower() in _MISSING else float(cell.replace(",", "."))


def _typed(cells: list[str]) -> np.ndarray:
    """The cells as the narrowest type that holds them: integers, floats or text."""
    try:
        if not all(cell.lstrip("-").isdecimal() for cell in cells):
            return np.array([_number(cell) for cell in cells])
        whole = np.array(list(map(int, cells)), np.int64)
        return whole.astype(np.result_type(np.min_scalar_type(whole.min()), np.min_scalar_type(whole.max())))
    except (ValueError, OverflowError):
        return np.array(cells)
