"""A report's figures and tables as files for a paper."""

from collections.abc import Sequence
from pathlib import Path

from focuskit.report.draw import figures, tables
from focuskit.results.document import Report
from focuskit.support.files import atomic, write_text
from focuskit.support.registry import choose

_TABLES = {"csv": tables.as_csv, "md": tables.as_markdown, "tex": tables.as_latex}
_FORMATS = dict.fromkeys((*figures.FORMATS, *_TABLES))


def export(report: Report, folder: Path, formats: Sequence[str] | None = None) -> list[Path]:
    """Write `<name>.<format>` for each figure and table, and give the paths."""
    for suffix in formats or ():
        choose("format", suffix, _FORMATS)
    written = []
    for suffix in dict.fromkeys(formats or _FORMATS):
        if suffix in _TABLES:
            for table in report.tables:
                written.append(folder / f"{table.name}.{suffix}")
                write_text(written[-1], _TABLES[suffix](table))
        else:
            for figure in report.figures:
                written.append(folder / f"{figure.name}.{suffix}")
                with atomic(written[-1]) as temporary:
                    figures.save(figure, temporary)
    return written
