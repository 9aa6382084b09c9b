"""Tables that give each file its label."""

import re
from collections.abc import Collection
from pathlib import Path

from focuskit.data.spelling import one_spelling
from focuskit.data.tables import Row, Table, column_name, read_table

_FILE_NAME = re.compile(r".+\.[A-Za-z][A-Za-z\d]{1,4}")
_FILE_HEADINGS = ("file", "filename", "filepath", "path")
# The headings of a label column, the surest first.
_LABEL_HEADINGS = ("labels?", "class", "(label|class)(name|index|id|idx)", "category|target")


def has_suffix(name: str, suffixes: Collection[str]) -> bool:
    """Whether a file's name ends in one of the suffixes, in any case."""
    return name.lower().endswith(tuple(suffixes))


def read_labels(path: Path, suffixes: Collection[str]) -> list[tuple[Path, str]]:
    """The file and label of every row, or nothing if the table names no file with these suffixes.

    Only titles, headers, blank rows, comments and totals are passed over. Any other row that is
    not a file and its label is refused.
    """

    def names_file(cells: list[str]) -> bool:
        return len(cells) > 1 and any(has_suffix(cell, suffixes) for cell in cells)

    table = read_table(path, names_file)
    if table is None:
        return []
    file_column = next(at for at, cell in enumerate(table.rows[0].cells) if has_suffix(cell, suffixes))
    header = _header(table, file_column, suffixes)
    label_column = _label_column(table, header, file_column)
    _check_titles(table, header, label_column)
    spelt = one_spelling(row[label_column] for row in table.rows if has_suffix(row[file_column], suffixes))
    found: list[tuple[Path, str]] = []
    earlier: dict[Path, Row] = {}
    for row in [*(row for row in table.above if header and row.number > header.number), *table.rows]:
        name, label = row[file_column], row[label_column]
        if not has_suffix(name, suffixes):
            if row.is_total or row[0].startswith("#") or (header and row.cells == header.cells):
                continue
            if _FILE_NAME.fullmatch(name):
                raise table.fault(row, f"{name} is not one of the formats {' '.join(sorted(suffixes))}")
        if not has_suffix(name, suffixes) or not spelt.get(label):
            raise table.fault(row, "expected a file and then its label")
        table.check_quotes(row, names_file)
        if "\n" in name + label:
            raise table.fault(row, "a stray quotation mark joins it to the next row")
        if header:
            table.check_width(row, header)
        file = path.parent / name
        if "\\" in name and not file.exists():
            file = path.parent / name.replace("\\", "/")
        first = earlier.setdefault(file, row)
        if spelt[first[label_column]] != spelt[label]:
            raise table.fault(row, f"{name} is {label!r} here and {first[label_column]!r} in row {first.number}")
        found.append((file, spelt[label]))
    return found


def _header(table: Table, file_column: int, suffixes: Collection[str]) -> Row | None:
    """The row with a known heading, or else the first one above the files that has several cells."""
    wide = [row for row in table.above if sum(map(bool, row.cells)) > 1]
    named = [row for row in wide if _headed_column(row) is not None or column_name(row[file_column]) in _FILE_HEADINGS]
    if named:
        return named[-1]
    for row in table.above:
        name = row[file_column]
        if has_suffix(name, suffixes) and not row[0].startswith("#"):
            raise table.fault(row, "expected a file and then its label")
        if _FILE_NAME.fullmatch(name) and row in wide:
            raise table.fault(row, f"{name} is not one of the formats {' '.join(sorted(suffixes))}")
    return wide[0] if wide else None


def _headed_column(row: Row) -> int | None:
    names = [column_name(cell) for cell in row.cells]
    return next(
        (at for heading in _LABEL_HEADINGS for at, name in enumerate(names) if re.fullmatch(heading, name)), None
    )


def _label_column(table: Table, header: Row | None, file_column: int) -> int:
    headed = None if header is None else _headed_column(header)
    if headed is not None:
        return headed
    first = table.rows[0]
    others = [at for at, cell in enumerate(first.cells) if cell and at != file_column]
    if len(others) == 1 and (header is None or not any(header.cells[others[0] + 1 :]) or file_column > others[0]):
        return others[0]
    if any(first.cells[:file_column]):
        raise table.fault(first, "cannot tell which column holds the label; give it the heading `label`")
    return file_column + 1


def _check_titles(table: Table, header: Row | None, column: int) -> None:
    """Refuse a row that was taken for a title though it has a label."""
    labels = {row[column] for row in table.rows if header is None or row.cells != header.cells}
    if header is None or _headed_column(header) is None:
        for row in table.above:
            if row[column] and row[column] in labels:
                raise table.fault(row, "expected a file and then its label")
