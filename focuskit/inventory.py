"""Listing, fetching and verifying the named data sets."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from focuskit.data.sources import Source, data_folder
from focuskit.modality import installed
from focuskit.support.errors import FocuskitError
from focuskit.support.registry import choose


class Entry(BaseModel):
    """A named data set on this machine."""

    name: str
    title: str
    state: Literal["generated", "missing", "present", "verified"]
    path: Path | None


class Inventory(BaseModel):
    """The result of `list_data`, `fetch_data` and `verify_data`."""

    folder: Path
    entries: list[Entry]


def list_data(name: str | None = None) -> Inventory:
    """One named data set, or all."""
    entries = []
    for each, source in _sources(name).items():
        path = source.find()
        state: Literal["generated", "missing", "present"] = "present" if path else "missing"
        entries.append(Entry(name=each, title=source.title, state=state if source.folders else "generated", path=path))
    return Inventory(folder=data_folder(), entries=entries)


def fetch_data(name: str) -> Inventory:
    """Download a data set, unless it is here."""
    source = _sources(name)[name]
    if source.folders:
        source.locate()
    return list_data(name)


def verify_data(name: str | None = None) -> Inventory:
    """Read one data set whole, or all that are here, and raise at the first fault."""
    inventory = list_data(name)
    for entry in inventory.entries:
        if entry.path is not None:
            _sources(entry.name)[entry.name].verify(entry.path)
            entry.state = "verified"
        elif name is not None and entry.state == "missing":
            raise FocuskitError(f"{entry.title} is not in {inventory.folder}")
    return inventory


def _sources(name: str | None) -> dict[str, Source]:
    known = {each: source for modality in installed().values() for each, source in modality.sources.items()}
    return known if name is None else {name: choose("data set", name, known)}
