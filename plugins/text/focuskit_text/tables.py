"""Texts and their labels in a table: TSV, CSV or JSON Lines."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from focuskit.data.tables import Row, column_name, read_table
from focuskit.support.errors import FocuskitError
from focuskit.support.files import read_text

SUFFIXES = (".tsv", ".csv", ".jsonl")
_TEXT_COLUMNS = ("text", "sentence")
_NO_TEXT = f"expected text in a column named {' or '.join(_TEXT_COLUMNS)}"


@dataclass(frozen=True)
class Record:
    """One text. `label` is empty if its row has none."""

    number: int
    text: str
    label: str


def has_labels(path: Path) -> bool:
    """Whether the file is a table with a column of texts and one of labels."""
    if path.suffix.lower() == ".jsonl":
        return _is_labelled(next((list(fields) for _, fields in _objects(path)), []))
    return read_table(path, _is_labelled) is not None


def read_records(path: Path) -> list[Record]:
    """Every text of a table. Titles, blank rows, repeated headers and totals are not texts."""
    records = list(_from_json_lines(path) if path.suffix.lower() == ".jsonl" else _from_table(path))
    for record in records:
        if not record.text:
            raise FocuskitError(f"{path}, row {record.number}: {_NO_TEXT}")
    return [replace(record, text=record.text.replace("\N{NO-BREAK SPACE}", " ")) for record in records]


def _is_labelled(cells: list[str]) -> bool:
    return _has_text(cells) and "label" in map(column_name, cells)


def _has_text(cells: list[str]) -> bool:
    return any(column_name(cell) in _TEXT_COLUMNS for cell in cells)


def _from_table(path: Path) -> Iterator[Record]:
    table = read_table(path, _is_labelled) or read_table(path, _has_text)
    if table is None:
        raise FocuskitError(f"{path}: {_NO_TEXT}")
    header, *rows = table.rows
    names = [column_name(cell) for cell in header.cells]
    text = next(names.index(name) for name in _TEXT_COLUMNS if name in names)
    label = names.index("label") if "label" in names else len(names)
    for column in (text, label):
        if column < len(names) and names.count(names[column]) > 1:
            raise table.fault(header, f"two columns are named {names[column]}")
    if len(names) > 1:
        rows = [row for row in rows if row.cells != header.cells]
        rows = _without_totals(rows, label)
    labels = {row[label] for row in rows} - {""}

    def is_row(cells: list[str]) -> bool:
        return len(cells) >= len(names) > label and cells[label if label < text else label - len(names)] in labels

    for row in rows:
        table.check_width(row, header)
        table.check_quotes(row, is_row)
        yield Record(row.number, row[text], row[label])


def _without_totals(rows: list[Row], label: int) -> list[Row]:
    """The rows, less the totals. The text "total" is a sample if it has a class, unless that is the column's sum."""
    counts = Counter(row[label] for row in rows if row[label] and not row.is_total)
    summed = sum(int(name) * count for name, count in counts.items() if name.isdecimal())
    return [
        row
        for row in rows
        if not row.is_total or (row[label] in counts and not (row is rows[-1] and row[label] == str(summed)))
    ]


def _objects(path: Path) -> Iterator[tuple[int, dict[str, object]]]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            try:
                yield number, {column_name(name): value for name, value in json.loads(line).items()}
            except (AttributeError, ValueError, RecursionError):
                raise FocuskitError(f"{path}, row {number}: expected a JSON object") from None


def _from_json_lines(path: Path) -> Iterator[Record]:
    for number, fields in _objects(path):
        text = next((fields[name] for name in _TEXT_COLUMNS if name in fields), None)
        label = fields.get("label")
        known = isinstance(label, str | int | float)
        yield Record(number, text.strip() if isinstance(text, str) else "", str(label) if known else "")
