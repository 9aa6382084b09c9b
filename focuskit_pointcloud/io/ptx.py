"""Leica's PTX: scans on the grid of their scanner, each under a header with its transform."""

from pathlib import Path

import numpy as np

from focuskit.support.errors import FocuskitError
from focuskit_pointcloud.io import lines
from focuskit_pointcloud.io.attributes import COLOURS, NORMALS
from focuskit_pointcloud.io.draft import Draft
from focuskit_pointcloud.io.frame import Frame
from focuskit_pointcloud.io.scan import MARK, Columns, Rewritten, Scan, check_complete, check_count

_HEADER_LINES = 10
_NAMES = ("intensity", *COLOURS, *NORMALS)


class Ptx(Scan):
    """`points` holds all scans in their common frame, with NaN for a cell without a return."""

    frame = Frame("z")

    def __init__(self, path: Path, content: bytes) -> None:
        super().__init__(path)
        self.text = lines.Lines(content)
        self.lines = self.text.split()
        filled = [at for at, line in enumerate(self.lines) if line.strip(" \t\r\n\x1a")]
        self.rows: list[int] = []
        self.tables, points, origins, at = [], [], [], 0
        while at < len(filled):
            count, transform = _header([self.lines[line] for line in filled[at : at + _HEADER_LINES]])
            check_count(len(self.rows) + count)
            rows = filled[at + _HEADER_LINES : at + _HEADER_LINES + count]
            check_complete(len(rows), count)
            table = _table([self.lines[line] for line in rows])
            points.append(table[:, :3] @ transform[:3, :3] + transform[3, :3])
            points[-1][~table[:, :3].any(axis=1)] = np.nan
            origins.append(transform[3, :3])
            self.tables.append(table)
            self.rows += rows
            at += _HEADER_LINES + count
        self.points = np.concatenate([np.empty((0, 3)), *points])
        self.origin = origins[0] if len(origins) == 1 else None

    def columns(self) -> Columns:
        columns, width = super().columns(), max(table.shape[1] for table in self.tables)
        table = np.concatenate([np.pad(table, ((0, 0), (0, width - table.shape[1]))) for table in self.tables])
        names = _NAMES[1:] if width == 6 else _NAMES
        for at, values in enumerate(table.T[3:]):
            name = names[at] if at < len(names) else f"column_{at + 4}"
            is_byte = name in COLOURS and np.array_equal(values, values.clip(0, 255).round())
            columns[name] = values.astype(np.uint8) if is_byte else values
        if len(self.tables) > 1:
            columns["scan"] = np.repeat(np.arange(len(self.tables), dtype="u2"), [len(part) for part in self.tables])
        return columns

    def extras(self) -> list[str]:
        return ["the grid and the pose of each scan"]

    def rewrite(self, suffix: str, keep: np.ndarray, marks: np.ndarray | None) -> Rewritten:
        """A removed point becomes a cell without a return, so that the grid stays whole."""
        if marks is not None:
            raise FocuskitError(f"a .ptx file has no room for the attribute {MARK}; write .e57 or .ply")
        out = list(self.lines)
        for row in np.flatnonzero(self.valid & ~keep):
            line = out[self.rows[row]]
            empty = ["0"] * len(line.split())
            if len(empty) not in (3, 6):
                empty[3] = "0.5"
            out[self.rows[row]] = " ".join(empty) + line[len(line.rstrip("\r\n")) :]
        return self.text.encode(out), []

    @staticmethod
    def create(draft: Draft) -> bytes:
        raise FocuskitError("a .ptx file needs a scanner's grid, so only a .ptx file gives one; write .pts or .e57")


def _header(header: list[str]) -> tuple[int, np.ndarray]:
    """The number of cells, and the `(4, 4)` matrix that a row of a point multiplies from the left."""
    if not all(line.strip().isdecimal() for line in header[:2]):
        raise FocuskitError("not a PTX file, since a scan does not start with its numbers of columns and rows")
    check_complete(len(header), _HEADER_LINES, "header lines")
    check_complete(len(header[-1].split()), 4, "numbers in a row of the transform")
    transform = lines.table(header[6:], 4)
    if transform[:3, 3].any() and not transform[3, :3].any():  # some writers put the shift in the last column
        transform = transform.T
    return int(header[0]) * int(header[1]), transform


def _table(rows: list[str]) -> np.ndarray:
    """The numbers of each row. Some writers leave the colour out where there is no return."""
    try:
        return lines.table(rows) if rows else np.empty((0, 3))
    except ValueError:
        cells = [row.split() for row in rows]
        width = max(map(len, cells))
        table = lines.table([" ".join(row + ["0"] * (width - len(row))) for row in cells])
        if table[[len(row) < width for row in cells], :3].any():
            raise FocuskitError(f"truncated, with a point of fewer than {width} values") from None
        return table
