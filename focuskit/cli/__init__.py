"""The `focuskit` command.

Other packages add subcommands through the entry-point group `focuskit.commands`. Every subcommand
imports torch inside its function, so that `--help` is quick.
"""

import io
import os
import re
import sys
from importlib.metadata import entry_points
from typing import Annotated

import typer

import focuskit
from focuskit.cli import analyze, calibrate, certify, corrupt, data, predict, refocus_train, report
from focuskit.support.errors import FocuskitError, first_fault

_COMMANDS = {
    "analyze": analyze,
    "calibrate": calibrate,
    "certify": certify,
    "corrupt": corrupt,
    "predict": predict,
    "refocus-train": refocus_train,
    "report": report,
}
_NO_MEMORY = re.compile("out of memory|can't allocate memory|not enough memory|bad_alloc")  # as torch words it

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"focuskit {focuskit.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Flag damaged, foreign or hostile input to a PyTorch model, and repair its answer."""


for _name, _module in _COMMANDS.items():
    app.command(_name)(_module.command)
for _point in entry_points(group="focuskit.commands"):
    app.command(_point.name)(_point.load())
app.add_typer(data.app, name="data")


def main() -> None:
    """Run the command line. Bad input ends it with one line on standard error."""
    if os.environ.get("RANK", "0") != "0":  # under torchrun all hold the same result, and the first prints it
        sys.stdout = io.StringIO()
    elif isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a name that the terminal's encoding lacks
    try:
        app(prog_name="focuskit")
    except Exception as error:
        message = _one_line(error)
        if message is None:
            raise
        print(f"error: {' '.join(message.split())}", file=sys.stderr)
        sys.exit(1)


def _one_line(error: Exception) -> str | None:
    """What to tell the user, or None if the error is a fault of focuskit's own."""
    from pydantic import ValidationError

    if isinstance(error, ValidationError):
        return first_fault(error)
    if isinstance(error, FocuskitError | OSError | NotImplementedError):
        return str(error)
    if isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and _NO_MEMORY.search(str(error))):
        return "out of memory; use a smaller input, --limit or --batch-size, or free some memory"
    return None
