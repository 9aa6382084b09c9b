"""The `focuskit` command.

Each module here with a `command` function or an `app` is the subcommand of its name. They import
torch inside their functions, so that `--help` is quick.
"""

import importlib
import io
import os
import pkgutil
import sys
from typing import Annotated

import typer

import focuskit
from focuskit.errors import FocuskitError, first_fault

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


for _found in pkgutil.iter_modules(__path__):
    _module, _name = importlib.import_module(f"{__name__}.{_found.name}"), _found.name.replace("_", "-")
    if hasattr(_module, "command"):
        app.command(_name)(_module.command)
    elif hasattr(_module, "app"):
        app.add_typer(_module.app, name=_name)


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
