"""The state of a run after an epoch, from which a killed run goes on."""

import pickle
from pathlib import Path
from typing import Any

import torch

from focuskit.modality.recipe import Recipe
from focuskit.support.errors import FocuskitError
from focuskit.support.files import atomic

_VERSION = 1


def save_state(path: Path, identity: dict[str, Any], state: dict[str, Any]) -> None:
    """Store the state, with the settings that identify its run."""
    with atomic(path) as temporary, temporary.open("wb") as file:
        torch.save({"version": _VERSION, "identity": identity, "state": state}, file)


def load_state(path: Path, identity: dict[str, Any]) -> dict[str, Any]:
    """The stored state, if it belongs to a run with these settings."""
    stored = _read(path)
    for name, value in identity.items():
        if stored["identity"].get(name) != value:
            raise FocuskitError(f"cannot resume {path}: its {name} is {stored['identity'].get(name)}, not {value}")
    return stored["state"]


def stored_identity(path: Path) -> dict[str, Any]:
    """The settings of the run that a state belongs to."""
    return _read(path)["identity"]


def _read(path: Path) -> dict[str, Any]:
    """The file's content. A field of the recipe that it does not name has its default."""
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError):
        stored = None
    if not isinstance(stored, dict) or stored.get("version") != _VERSION:
        raise FocuskitError(f"{path} is not a training state that this release can resume")
    return stored | {"identity": Recipe().model_dump() | stored["identity"]}
