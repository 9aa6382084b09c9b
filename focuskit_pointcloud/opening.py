"""`--model` for networks that focuskit did not train: a public checkpoint, or a user's own module.

Settings follow the name after commas: `model.t7,components=128` or `my.nets:make,weights=model.pth`.
"""

import importlib.util
import inspect
import re
import sys
from pathlib import Path
from typing import Any

from torch import nn

from focuskit.modality import Modality, Model
from focuskit.modality.checkpoint import ModelCard, load_weights, read_checkpoint
from focuskit.network import Network
from focuskit.network.weights import read_weights
from focuskit.support.errors import FocuskitError
from focuskit.support.files import read_names
from focuskit.support.registry import choose
from focuskit_pointcloud.data import modelnet40, scanobjectnn, shapenet
from focuskit_pointcloud.data.base import POINTS
from focuskit_pointcloud.io.convention import DEFAULTS
from focuskit_pointcloud.methods.recipes import RECIPES
from focuskit_pointcloud.models.foreign import convert
from focuskit_pointcloud.models.wrapped import WrappedNetwork

_FACTORY = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_]\w*")
_USUAL_CLASSES = {len(known.CLASSES): known.CLASSES for known in (modelnet40, scanobjectnn, shapenet)}


def open_foreign(name: str, layer: str | None, modality: Modality) -> Model | None:
    """The model, or None if the name is neither a file nor a factory that can be imported."""
    target, *pairs = [name] if Path(name).is_file() else re.split(r",(?=\w+=)", name)
    settings = dict(pair.split("=", 1) for pair in pairs)
    classes = settings.pop("classes", None)
    if Path(target).is_file():
        network, card = _from_file(Path(target), settings, layer, modality)
    elif _FACTORY.fullmatch(target) and _importable(target.split(":")[0].split(".")[0]):
        network, card = _from_factory(target, settings, layer, modality)
    else:
        return None
    if classes is not None:
        names = read_names(Path(classes))
        if len(set(names)) != len(names) or len(names) != len(card.classes):
            raise FocuskitError(f"{classes} has to name {len(card.classes)} different classes, one a line")
        card.classes, card.classes_assumed = names, False
    return Model(name, network, card, modality)


def _from_file(
    path: Path, settings: dict[str, str], layer: str | None, modality: Modality
) -> tuple[Network, ModelCard]:
    if read_checkpoint(path):
        raise FocuskitError(f"{path} is a focuskit checkpoint, which holds its own settings")
    state = read_weights(path)
    try:
        architecture, arguments, weights = convert(state)
    except FocuskitError as error:
        raise FocuskitError(f"{path}: {error}") from None
    takes = inspect.signature(modality.architectures[architecture]).parameters.keys() & {"k", "components"}
    for key, value in settings.items():
        choose(f"setting of {architecture}", key, dict.fromkeys([*takes, "classes"]))
        if not value.isdecimal() or not 1 <= int(value) <= POINTS:
            raise FocuskitError(f"{key} must be a whole number from 1 to {POINTS}, got {value!r}")
        arguments[key] = int(value)
    count = arguments.pop("num_classes")
    module = modality.build(architecture, count, **arguments)
    module.load_state_dict(weights)
    return Network(module, layer), _card(modality, architecture, arguments, count, layer)


def _from_factory(
    target: str, settings: dict[str, str], layer: str | None, modality: Modality
) -> tuple[Network, ModelCard]:
    for key in settings:
        choose("setting", key, dict.fromkeys(["classes", "input", "weights"]))
    home, function = target.split(":")
    try:
        module = getattr(importlib.import_module(home), function)()
    except Exception as error:  # the user's own code
        raise FocuskitError(f"{target} failed: {type(error).__name__}: {error}") from error
    if not isinstance(module, nn.Module):
        raise FocuskitError(f"{target} gave {type(module).__name__}, expected a torch.nn.Module")
    module, card = module.module if isinstance(module, nn.DataParallel) else module, None
    if "weights" in settings:
        path = Path(settings["weights"])
        weights, card = (read_checkpoint(path) if path.is_file() else None) or (read_weights(path), None)
        load_weights(module, {key.removeprefix("module."): value for key, value in weights.items()}, path)
    layer = card.use_layer(layer) if card else layer
    network = WrappedNetwork(module, layer, settings.get("input"))
    return network, card or _card(modality, target, {}, network.classes, layer)


def _importable(package: str) -> bool:
    """Whether the package is installed or lies in the working folder, where `python -m` would look too."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    return package in sys.modules or importlib.util.find_spec(package) is not None


def _card(modality: Modality, architecture: str, arguments: dict[str, Any], count: int, layer: str | None) -> ModelCard:
    return ModelCard(
        modality=modality.name,
        architecture=architecture,
        arguments=arguments,
        classes=list(_USUAL_CLASSES.get(count) or map(str, range(count))),
        classes_assumed=True,
        convention=DEFAULTS,
        layer=layer,
        influence=RECIPES["default"].influence,
        policy=RECIPES["default"].policy,
    )
