"""The files that a command writes about its result."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from focuskit.cli.options import writable, write_json
from focuskit.support.errors import FocuskitError

if TYPE_CHECKING:
    from focuskit.results.base import Reportable

Html = Annotated[
    Path | None, Option("--html", metavar="FILE", callback=writable, help="Write a page that works offline.")
]
Csv = Annotated[Path | None, Option("--csv", metavar="FILE", callback=writable, help="Write a row for each sample.")]


def check_apart(others: Iterable[str | Path], **outputs: Path | None) -> None:
    """Refuse outputs that would overwrite each other or the command's `others` files."""
    taken = {Path(path).resolve(): str(path) for path in others}
    for option, path in outputs.items():
        if path is not None:
            if path.resolve() in taken:
                raise FocuskitError(f"--{option} would overwrite {taken[path.resolve()]}")
            taken[path.resolve()] = f"the file of --{option}, {path}"


def write(result: "Reportable", json: Path | None, html: Path | None, csv: Path | None = None) -> None:
    """Write whichever were asked for."""
    write_json(json, result)
    if csv is not None:
        result.write_csv(csv)
    if html is not None:
        result.report().write_html(html)
