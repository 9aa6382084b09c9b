"""Users' text, made safe to store and to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Mapping

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")


def legible(text: object) -> str:
    """Text with the bytes of a file name that are not UTF-8 spelt out, as `\\xe9`, so that it can be stored."""
    return str(text).encode(errors="surrogateescape").decode(errors="backslashreplace")


def inert(cell: object) -> object:
    """A cell for a CSV file. Text that a spreadsheet would run as a formula gets a leading `'`."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def records_csv(records: Iterable[Mapping[str, object]]) -> str:
    """Rows with the same keys."""
    text = io.StringIO()
    writer = csv.writer(text)
    for at, record in enumerate(records):
        rows: list[Iterable[object]] = [record.values()] if at else [record.keys(), record.values()]
        for row in rows:
            writer.writerow(map(inert, row))
    return text.getvalue()
