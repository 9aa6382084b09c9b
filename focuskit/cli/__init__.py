"""The `focuskit` command.

Other packages add subcommands through the entry-point group `focuskit.commands`. Every subcommand
imports torch inside its function, so that `--help` is quick.
"""

import io
import os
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

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"focuskit {focuskit.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Measure, flag and repair over- and under-focus in neural networks."""


for _name, _module in _COMMANDS.items():
    app.command(_name)(_module.command)
for _point in entry_points(group="focuskit.commands"):
    app.command(_point.name)(_point.load())
app.add_typer(data.app, name="data")


def main() -> None:
    """Run the command line. Bad input ends it with one line on standard error."""
    if os.environ.get("RANK", "0") != "0":  # under torchrun all hold the same result, and the first prints it
        sys.stdout = io.StringIO()
    try:
        app(prog_name="focuskit")
    except (ValueError, OSError, NotImplementedError) as error:
        from pydantic import ValidationError

        message = str(error)
        if isinstance(error, ValidationError):
            message = first_fault(error)
        elif isinstance(error, ValueError) and not isinstance(error, FocuskitError):
            raise
        print(f"error: {' '.join(message.split())}", file=sys.stderr)
        sys.exit(1)
