"""XYZ, PTS, CSV and TXT. A rewrite copies the kept lines, so every digit and column stays."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit.support.text import inert
from focuskit_pointcloud.io import lines, text_names
from focuskit_pointcloud.io.attributes import COLOURS, standard_names, unnamed
from focuskit_pointcloud.io.draft import Draft
from focuskit_pointcloud.io.frame import Frame
from focuskit_pointcloud.io.scan import AXES, MARK, Columns, Rewritten, Scan, check_complete, check_count
from focuskit_pointcloud.io.text_layout import GROUPED, MISSING, NUMBER, Layout, number

_PTS_NAMES = {1: ["intensity"], 2: ["intensity"], 4: ["intensity", *COLOURS], 5: ["intensity", *COLOURS]}


class Text(Scan):
    def __init__(self, path: Path, content: bytes) -> None:
        super().__init__(path)
        self.text = lines.Lines(content)
        self.lines = self.text.split()
        self.layout = layout = Layout(self.lines, self.suffix)
        check_count(len(layout.rows))
        for at, found in zip(layout.counts, self._per_count(layout.rows), strict=True):
            check_complete(found, int(self.lines[at].strip(" \t\r\n,;")))
        self.points = self._coordinates()
        last = layout.rows[-1]
        if self.lines[last][-1] not in "\r\n" and len(layout.cells(last)) < self._narrowest():
            raise FocuskitError(f"truncated, within line {last + 1}")
        if len(layout.names) > max(layout.axes):
            self.frame = text_names.frame_of(*(layout.names[at] for at in layout.axes[::2]))

    def _narrowest(self) -> int:
        """The fewest cells in the rows above the last."""
        return min((len(self.layout.cells(at)) for at in self.layout.rows[-200:-1]), default=self.layout.width)

    def _per_count(self, rows: np.ndarray) -> list[int]:
        return np.diff(np.searchsorted(rows, [*self.layout.counts, len(self.lines)])).tolist()

    def _plain_numbers(self, columns: Sequence[int]) -> np.ndarray | None:
        """These columns `(N, len(columns))`, if NumPy reads all their cells as they are or with a decimal comma."""
        rows, delimiter = [self.lines[at] for at in self.layout.rows.tolist()], self.layout.delimiter
        if delimiter != "," and "," in rows[0] and not any("." in row for row in rows):
            rows = [row.replace(",", ".") for row in rows]
        with suppress(ValueError):
            table = np.loadtxt(rows, delimiter=delimiter, usecols=columns, quotechar='"', ndmin=2, comments=None)
            if len(table) == len(rows):  # an open quotation mark swallows lines
                return table
        return None

    def _coordinates(self) -> np.ndarray:
        layout = self.layout
        points = self._plain_numbers(layout.axes)
        if points is not None:
            return points
        points, seen = np.empty((len(layout.rows), 3)), set()
        for row, at in enumerate(layout.rows.tolist()):
            cells = layout.cells(at)
            if len(cells) <= max(layout.axes):
                raise FocuskitError(
                    f"line {at + 1} has {len(cells)} of {layout.width} columns; "
                    "is the file truncated, or a cell broken over lines?"
                )
            for axis, column in enumerate(layout.axes):
                cell = cells[column].partition(" #")[0]
                if cell.lower() not in MISSING and not NUMBER.fullmatch(cell):
                    expected = "a number without thousands separators" if GROUPED.fullmatch(cell) else "a plain number"
                    raise FocuskitError(f"line {at + 1} has {cell[:30]!r} for {AXES[axis]}, expected {expected}")
                seen |= {".", ","} & set(cell)
                if len(seen) == 2:
                    raise FocuskitError(f"line {at + 1} has {cell!r} after another decimal mark; use only . or only ,")
                points[row, axis] = number(cell)
        return points

    def _other_columns(self) -> dict[int, np.ndarray]:
        """The values of each column that is neither a coordinate nor empty and unnamed."""
        layout = self.layout
        widths = {len(self.lines[at].split(layout.delimiter)) for at in layout.rows.tolist()}
        others = [at for at in range(max(widths)) if at not in layout.axes]
        if not others:
            return {}
        table = self._plain_numbers(others) if len(widths) == 1 else None
        if table is not None and not (np.abs(table) > 2**53).any():
            first = layout.cells(layout.rows[0])
            return {at: _narrowed(values, first[at]) for at, values in zip(others, table.T, strict=True)}
        rows = [layout.cells(at) for at in layout.rows.tolist()]
        cells = {at: [row[at] if at < len(row) else "" for row in rows] for at in others}
        return {at: _typed(cells[at]) for at in others if any(cells[at]) or any(layout.names[at : at + 1])}

    def columns(self) -> Columns:
        columns, others, names = super().columns(), self._other_columns(), self.layout.names
        if not names:
            after = max(self.layout.axes) + 1
            rest = [values for at, values in others.items() if at >= after]
            known = _PTS_NAMES.get(len(rest)) if self.suffix == ".pts" and after == 3 else None
            names = [""] * after + (known or list(unnamed(rest, after + 1)))
        for at, values in others.items():
            name = names[at] if at < len(names) else ""
            columns[name if name and name not in columns else f"column_{at + 1}"] = values
        return columns

    def extras(self) -> list[str]:
        layout = self.layout
        table = {*layout.counts, layout.header}
        others = np.setdiff1d(np.arange(len(self.lines)), layout.rows, assume_unique=True).tolist()
        if any(at not in table and self.lines[at].strip(' \t\r\n,;|"\x1a') for at in others):
            return ["the titles, comments and totals"]
        return []

    def rewrite(self, suffix: str, keep: np.ndarray, marks: np.ndarray | None) -> Rewritten:
        layout, out = self.layout, list(self.lines)
        for at, count in zip(layout.counts, self._per_count(layout.rows[keep]), strict=True):
            out[at] = re.sub(r"\d+", str(count), out[at])
        if marks is not None:
            self._add_marks(out, marks)
        for at in layout.rows[~keep].tolist():
            out[at] = ""
        stale = not keep.all() and any(re.search(r"\d", out[at]) for at in layout.summaries)
        return self.text.encode(out), ["the truth of the totals, which still count the removed points"] if stale else []

    def _add_marks(self, out: list[str], marks: np.ndarray) -> None:
        """Short rows are filled up first, so that the marks stand in one column."""
        layout = self.layout
        again, delimiter = layout.names[-1:] == [MARK], layout.delimiter or " "
        cells: dict[int, object] = dict(zip(layout.rows.tolist(), marks.tolist(), strict=True))
        widths = {at: len(layout.cells(at) if '"' in out[at] else out[at].split(layout.delimiter)) for at in cells}
        if layout.header is not None:
            cells[layout.header], widths[layout.header] = MARK, len(layout.names)
        widest, gap = max(widths.values()), layout.delimiter or " n/a"
        for at, cell in cells.items():
            out[at] = lines.with_cell(out[at], gap * (widest - widths[at]) + delimiter, cell, again)

    @staticmethod
    def create(draft: Draft) -> bytes:
        file = io.StringIO()
        writer = csv.writer(file, delimiter={".csv": ",", ".tsv": "\t"}.get(draft.suffix, " "), lineterminator="\n")
        if draft.suffix == ".pts":
            _order_as_pts(draft)
            writer.writerow([len(draft.columns["x"])])
        elif draft.suffix == ".xyz":
            _order_as_xyz(draft)
        else:
            writer.writerow(map(inert, _header(draft)))
        numeric = all(values.dtype.kind in "biuf" for values in draft.columns.values())
        for at in range(0, len(draft.columns["x"]), 2**16):
            parts = [_cells(values[at : at + 2**16]) for values in draft.columns.values()]
            if numeric:
                file.write("\n".join(map(writer.dialect.delimiter.join, zip(*parts, strict=True))) + "\n")
            else:
                writer.writerows(zip(*parts, strict=True))
        return file.getvalue().encode("utf-8", "surrogateescape")


def _header(draft: Draft) -> list[str]:
    """The names of the columns. Those of degrees say so, and thereby that z is up."""
    degrees = draft.frame.degrees if draft.frame else "no"
    plan = {"no": ["x", "y"], "xy": ["longitude", "latitude"], "yx": ["latitude", "longitude"]}[degrees]
    draft.no_note(Frame() if degrees == "no" else Frame("z", degrees))
    return [*plan, *list(draft.columns)[2:]]


def _order_as_pts(draft: Draft) -> None:
    """PTS is x, y, z, intensity and then red, green and blue."""
    draft.numeric()
    if draft.colours(8):
        draft.columns.setdefault("intensity", np.zeros(len(draft.columns["x"]), np.uint8))
        draft.only(["intensity", *COLOURS, MARK])
    else:
        draft.only(["intensity", MARK])
    draft.no_names(["intensity", *COLOURS])
    draft.no_note(Frame())


def _order_as_xyz(draft: Draft) -> None:
    """Viewers take the three columns after z as red, green and blue."""
    draft.columns = standard_names(draft.columns)
    draft.colours(8)
    draft.colours_first()
    draft.no_names(unnamed(list(draft.columns.values())[3:]) if len(draft.columns["x"]) else [])
    draft.no_note(Frame())


def _cells(values: np.ndarray) -> list[str]:
    if values.dtype.kind in "biuf":
        return list(map(str, (values.view(np.uint8) if values.dtype == bool else values).tolist()))
    texts = [
        cell.decode("utf-8", "surrogateescape") if isinstance(cell, bytes) else str(cell) for cell in values.tolist()
    ]
    return [str(inert(re.sub(r"[\r\n]+", " ", text))) or "n/a" for text in texts]


def _narrowed(values: np.ndarray, first: str) -> np.ndarray:
    """Numbers that were written as whole numbers, in the narrowest type that holds them."""
    if not first.lstrip("-").isdecimal() or not (values == np.round(values)).all():
        return values
    low, high = int(values.min()), int(values.max())
    types = ("u1", "i1", "u2", "i2", "u4", "i4", "i8")
    return values.astype(next(kind for kind in types if np.iinfo(kind).min <= low and high <= np.iinfo(kind).max))


def _typed(cells: list[str]) -> np.ndarray:
    """The cells as the narrowest type that holds them: integers, floats or text."""
    try:
        if all(cell.lstrip("-").isdecimal() for cell in cells):
            return _narrowed(np.array(list(map(int, cells)), np.int64), cells[0])
        if all(cell.lower() in MISSING or NUMBER.fullmatch(cell) for cell in cells):
            return np.array([number(cell) for cell in cells])
    except OverflowError:
        pass
    return np.array(cells)
