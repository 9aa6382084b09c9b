"""`focuskit data`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from focuskit.cli import options, outputs

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="List, fetch and verify data sets.")


@app.command("list")
def list_(json: options.Json = None) -> None:
    """Show the named data sets and whether they are here."""
    from focuskit.inventory import list_data

    outputs.check_apart([], json=json)
    _show(list_data(), json)


@app.command()
def fetch(name: str, json: options.Json = None) -> None:
    """Download a data set into FOCUSKIT_DATA."""
    from focuskit.inventory import fetch_data

    outputs.check_apart([], json=json)
    _show(fetch_data(name), json)


@app.command()
def verify(name: Annotated[str | None, typer.Argument()] = None, json: options.Json = None) -> None:
    """Check the files of one data set, or of all that are here."""
    from focuskit.inventory import verify_data

    outputs.check_apart([], json=json)
    _show(verify_data(name), json)


def _show(inventory: Any, json: Path | None) -> None:
    """Print an `Inventory`, whose module is too slow to import for `--help`."""
    options.write_json(json, inventory)
    print(f"Data folder: {inventory.folder}")
    for entry in inventory.entries:
        print(f"{entry.name:<22}{entry.state:<11}{entry.title}")
