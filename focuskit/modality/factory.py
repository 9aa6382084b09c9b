"""`--model package:factory`: a user's own module, with settings after commas, as in `my.nets:make,weights=best.pth`."""

import importlib.util
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from torch import nn

from focuskit.modality.checkpoint import ModelCard, read_checkpoint
from focuskit.network import Network
from focuskit.network.twin import unwrapped
from focuskit.network.weights import load_foreign, read_weights
from focuskit.support.errors import FocuskitError
from focuskit.support.files import read_names
from focuskit.support.registry import choose, imported

_FACTORY = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*")
_OUTPUT = ("output", "output_key")
_SETTINGS = ("channels", "classes", "input", "mean", "points", "size", "std", "weights", *_OUTPUT)


class Declined(FocuskitError):
    """A module does not take the inputs of the modality that tried it. The message says why."""


@dataclass(frozen=True)
class Made:
    """A module from a factory, in eval mode and with its weights, before a modality has adopted it.

    Attributes:
        name: all that the user typed, of which `factory` is the part before the settings.
        stored: the card, if the weights came from a focuskit checkpoint.
    """

    name: str
    factory: str
    module: nn.Module
    settings: dict[str, str]
    layer: str | None
    stored: ModelCard | None = None

    def network(self, wrapper: nn.Module | None = None, layer: str | None = None, **options: Any) -> Network:
        """A new network around the module, or around a wrapper of it in which the layer has another name."""
        said: dict[str, Any] = {key: self.settings.get(key) for key in _OUTPUT}
        return Network(self.module if wrapper is None else wrapper, layer or self.layer, **said, **options)

    def card(self, modality: str, classes: Sequence[str], **fields: Any) -> ModelCard:
        """The stored card, or else a new one whose class names are a guess unless the settings give them."""
        card = self.stored or foreign_card(modality, self.factory, classes, layer=self.layer, **fields)
        card.arguments |= {key: self.settings[key] for key in _OUTPUT if key in self.settings}
        return with_class_names(card, self.settings.get("classes"))


def split_settings(name: str) -> tuple[str, dict[str, str]]:
    """What a name begins with, and the settings after it."""
    target, *pairs = [name] if Path(name).is_file() else re.split(r",(?=\w+=)", name)
    return target, {pair.partition("=")[0]: pair.partition("=")[2] for pair in pairs}


def make(name: str, layer: str | None) -> Made | None:
    """The module, or None if the name is no factory that can be imported."""
    target, settings = split_settings(name)
    if Path(target).exists() or not _FACTORY.fullmatch(target) or not importable(target):
        return None
    for key in settings:
        choose("setting", key, dict.fromkeys(_SETTINGS))
    module, card = imported(target), None
    if not isinstance(module, nn.Module):
        try:
            module = module()
        except Exception as error:  # the user's own code
            raise FocuskitError(f"{target} failed: {type(error).__name__}: {error}") from error
    if not isinstance(module, nn.Module):
        raise FocuskitError(f"{target} gave {type(module).__name__}, expected a torch.nn.Module")
    module = unwrapped(module)
    if "weights" in settings:
        path = Path(settings["weights"])
        weights, card = (read_checkpoint(path) if path.is_file() else None) or (read_weights(path), None)
        load_foreign(module, weights, path)
    if card is not None:
        settings = {key: card.arguments[key] for key in _OUTPUT if key in card.arguments} | settings
    return Made(name, target, module, settings, card.use_layer(layer) if card else layer, card)


def importable(target: str) -> bool:
    """Whether the package of `package:name` is installed or lies in the working folder, as `python -m` would look."""
    package = re.split("[.:]", target)[0]
    here = Path(package).is_dir() or Path(f"{package}.py").is_file()
    return here or package in sys.modules or importlib.util.find_spec(package) is not None


def foreign_card(modality: str, architecture: str, classes: Sequence[str], **fields: Any) -> ModelCard:
    """The card of a model that focuskit did not train. No answer is changed until `calibrate` finds what helps."""
    names = list(classes)
    return ModelCard(
        modality=modality, architecture=architecture, classes=names, classes_assumed=True, policy="auto", **fields
    )


def with_class_names(card: ModelCard, path: str | None) -> ModelCard:
    """The card with the names in this file, one a line, if there is one."""
    if path is not None:
        names = read_names(Path(path))
        if len(set(names)) != len(names) or len(names) != (len(card.classes) or len(names)):
            raise FocuskitError(f"{path} has to name {len(card.classes) or 'its'} different classes, one a line")
        card.classes, card.classes_assumed = names, False
    return card
