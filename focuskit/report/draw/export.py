"""A report's figures and tables as files for a paper."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from focuskit.report.draw import figures, tables
from focuskit.results.document import Figure, Report
from focuskit.support.files import atomic, write_text
from focuskit.support.guard import guard
from focuskit.support.kinds import Kind
from focuskit.support.registry import choose

_TABLES = {"csv": tables.as_csv, "md": tables.as_markdown, "tex": tables.as_latex}
_FORMATS = dict.fromkeys((*figures.FORMATS, *_TABLES))
_SEPARATORS = {".csv": ",", ".md": "|", ".tex": "&"}
_LATEX_FRAME = re.compile(r"\\(begin\{tabular\}.*|end\{tabular\}|(top|mid|bottom)rule)")
_CREATOR = re.compile(rb"/Creator \(focuskit|<dc:title>focuskit")


def export(report: Report, folder: Path, formats: Sequence[str] | None = None) -> list[Path]:
    """Write `<name>.<format>` for each figure and table, and give the paths.

    Nothing is written if one of these names belongs to a file that focuskit did not export.
    """
    for suffix in formats or ():
        choose("format", suffix, _FORMATS)
    texts: dict[Path, str] = {}
    drawings: dict[Path, Figure] = {}
    for suffix in formats or _FORMATS:
        if suffix in _TABLES:
            texts |= {folder / f"{table.name}.{suffix}": _TABLES[suffix](table) for table in report.tables}
        else:
            drawings |= {folder / f"{figure.name}.{suffix}": figure for figure in report.figures}
    for path in drawings:
        guard(path, Kind("a figure that focuskit exported", _is_figure), option="the export")
    for path, text in texts.items():
        guard(path, Kind("that table as focuskit exports it", partial(_is_table, text)), option="the export")
    for path, figure in drawings.items():
        with atomic(path) as temporary:
            figures.save(figure, temporary)
    for path, text in texts.items():
        write_text(path, text)
    return [*drawings, *texts]


def _is_figure(path: Path) -> bool:
    """Whether the figure names focuskit as its creator, or is matplotlib's without a date, as 0.2 exported them."""
    content = path.read_bytes()
    undated = b"/CreationDate" not in content and b"<metadata" not in content
    return bool(_CREATOR.search(content)) or (undated and (b"(Matplotlib" in content or b'id="figure_1"' in content))


def _is_table(new: str, path: Path) -> bool:
    """Whether the file is this table of some run: nothing but a table, with mostly the same headings.

    A table whose corner is blank has a run in each column, and is known by the names of its rows.
    """
    old = path.read_bytes().decode(errors="replace")
    if old == new:
        return True
    ours, theirs = _cells(new, path.suffix), _cells(old, path.suffix)
    if not ours or not theirs or (path.suffix != ".csv" and len({len(row) > 1 for row in theirs}) > 1):
        return False
    if ours[0][0] == theirs[0][0] == "":
        return _mostly_alike([row[0] for row in ours], [row[0] for row in theirs])
    return _mostly_alike(ours[0], theirs[0])


def _cells(text: str, suffix: str) -> list[list[str]]:
    lines = (line.strip("|\\") for line in text.splitlines() if not _LATEX_FRAME.fullmatch(line))
    return [[cell.strip() for cell in line.split(_SEPARATORS[suffix])] for line in lines]


def _mostly_alike(ours: list[str], theirs: list[str]) -> bool:
    return 2 * len(set(ours) & set(theirs)) > max(len(set(ours)), len(set(theirs)))
