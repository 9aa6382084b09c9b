"""The files that a command writes about its result."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from focuskit.cli.options import write_json
from focuskit.support import kinds
from focuskit.support.errors import FocuskitError
from focuskit.support.guard import guard, same_file

Html = Annotated[Path | None, Option("--html", metavar="FILE", help="Write a page that works offline.")]
Csv = Annotated[Path | None, Option("--csv", metavar="FILE", help="Write a row for each sample.")]

_KINDS = {"json": kinds.RESULT, "html": kinds.PAGE, "csv": kinds.ROWS}
_CHECKED_LATER = kinds.Kind("of any kind", lambda path: True)


def check_apart(others: Iterable[object], **outputs: Path | None) -> None:
    """Refuse outputs that would overwrite each other, the command's `others` files, or a file of another kind.

    The kind of an option other than `json`, `html` and `csv` is checked by the function that writes it.
    """
    others = list(others)
    earlier: dict[str, Path] = {}
    for option, path in outputs.items():
        if path is None:
            continue
        for name, taken in earlier.items():
            if same_file(path, taken):
                raise FocuskitError(f"--{option} would overwrite the file of --{name}, {taken}")
        earlier[option] = guard(path, _KINDS.get(option, _CHECKED_LATER), others, f"--{option}")


def write(result: Any, json: Path | None, html: Path | None, csv: Path | None = None) -> None:
    """Write whichever files of a `Reportable` were asked for."""
    write_json(json, result)
    if csv is not None:
        result.write_csv(csv)
    if html is not None:
        result.report().write_html(html)
