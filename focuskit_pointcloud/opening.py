"""`--model` for point networks that focuskit did not train: a public checkpoint, or a user's own module.

Settings follow the name after commas: `model.t7,components=128` or `my.nets:make,weights=model.pth`.
"""

import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from focuskit.modality import Modality, Model
from focuskit.modality.checkpoint import read_checkpoint
from focuskit.modality.factory import Declined, Made, foreign_card, split_settings, with_class_names
from focuskit.modality.recipe import Recipe
from focuskit.network import Network
from focuskit.network.runner import ModelFailed
from focuskit.network.weights import read_weights
from focuskit.support.errors import FocuskitError
from focuskit.support.registry import choose
from focuskit_pointcloud.data import modelnet40, scanobjectnn, shapenet
from focuskit_pointcloud.data.base import POINTS
from focuskit_pointcloud.io.convention import DEFAULTS
from focuskit_pointcloud.methods.recipes import RECIPES
from focuskit_pointcloud.models.channels import COLUMNS
from focuskit_pointcloud.models.foreign import convert

_USUAL_CLASSES = {len(known.CLASSES): known.CLASSES for known in (modelnet40, scanobjectnn, shapenet)}
_LAYOUTS = {"bn3": "last", "b3n": "first"}
_MOST_CHANNELS = 12

# Forks of one network store the same keys but compute differently. These are their differences, and their files' names.
_CODES: dict[str, dict[str, dict[str, int]]] = {
    "authors": {},
    "refocusing": {"gdanet": {"components": 128}, "rpc": {"keep": 600}},
    "epic": {"gdanet": {"components": 128}, "rpc": {"components": 128}},
}
_FILE_NAMES = {"refocusing": r"_(importance|critical)_\d+_\d+", "epic": r"^(gdanet|rpc)_(random|patches|curves)(_wm)?$"}


def open_foreign(name: str, layer: str | None, modality: Modality) -> Model | None:
    """A public checkpoint's model, or None if the name is no file. A fork that the file's name shows joins the name."""
    target, settings = split_settings(name)
    path, classes, code = Path(target), settings.pop("classes", None), settings.pop("code", None)
    if not path.is_file():
        return None
    if read_checkpoint(path):
        raise FocuskitError(f"{path} is a focuskit checkpoint, which holds its own settings")
    state = read_weights(path)
    try:
        architecture, arguments, weights = convert(state)
    except FocuskitError as error:
        raise FocuskitError(f"{path}: {error}") from None
    if code is None:
        code = next((fork for fork, pattern in _FILE_NAMES.items() if re.search(pattern, path.stem.lower())), "authors")
        name = f"{name},code={code}" if architecture in _CODES[code] else name
    arguments |= choose("code", code, _CODES).get(architecture, {})
    takes = inspect.signature(modality.architectures[architecture]).parameters.keys() & {"k", "components"}
    for key, value in settings.items():
        choose(f"setting of {architecture}", key, dict.fromkeys([*takes, "classes", "code"]))
        arguments[key] = _whole(key, value, POINTS)
    count, keep = arguments.pop("num_classes"), arguments.pop("keep", None)
    recipe = None if keep is None else Recipe(steps=(f"refocus-features:{keep}",))
    module = modality.build(architecture, count, recipe, **arguments)
    (module if keep is None else module.get_submodule("network")).load_state_dict(weights)
    fields = {"arguments": arguments, "convention": DEFAULTS, "layer": layer, "recipe": recipe}
    card = foreign_card(modality.name, architecture, _class_names(count), influence=_influence(), **fields)
    return Model(name, Network(module, layer), with_class_names(card, classes), modality)


def adopt(made: Made, modality: Modality) -> Model | None:
    """A model around the module, if trial clouds show that it takes points. It raises `Declined` if they do not."""
    said = made.settings.get("input")
    if said not in (None, "points", *_LAYOUTS):
        return None
    convention = dict(made.stored.convention) if made.stored else {}
    if "points" in made.settings:
        convention["points"] = _whole("points", made.settings["points"], 2**20)
    if "channels" in made.settings:
        convention["attributes"] = made.settings["channels"].split("+")
        convention["channels"] = sum(len(choose("channels", each, COLUMNS)) for each in convention["attributes"])
    layouts = [said] if said in _LAYOUTS else [convention["input"]] if "input" in convention else list(_LAYOUTS)
    size = convention.get("points", POINTS)
    faults: list[str] = []
    for extra in [convention["channels"]] if "channels" in convention else range(_MOST_CHANNELS - 2):
        fitting = dict(_fitting(made, _trial_clouds(size, extra), layouts, faults))
        if len(fitting) > 1:
            raise FocuskitError(
                "the model runs on (B, 3, N) and on (B, N, 3); add ,input=b3n or ,input=bn3 to its name"
            )
        for layout, network in fitting.items():
            convention |= ({"channels": extra} if extra else {}) | ({"input": layout} if said in _LAYOUTS else {})
            classes = _class_names(network.classes or _count(network, _trial_clouds(size, extra)))
            influence = _influence() if network.default_influence == "argmax" else network.default_influence
            card = made.card(modality.name, classes, influence=influence)
            card.convention = convention
            return Model(made.name, network, card, modality)
    refusal = Declined if said is None and not convention else FocuskitError
    raise refusal(f"the model does not run on clouds of {size} points: {faults[0]}")


def _fitting(made: Made, clouds: Tensor, layouts: list[str], faults: list[str]) -> Iterator[tuple[str, Network]]:
    """A network for each layout in which the module takes these clouds as points. Why it does not goes to `faults`."""
    for layout in layouts:
        exact = layout == "bn3" and len(layouts) == 1
        network = made.network(input_channels=_LAYOUTS[layout], element_axis=1 if layout == "bn3" else None)
        try:
            network.split(clouds)
        except ModelFailed as error:
            faults.append(str(error))
            continue
        if layout == "bn3" and network.transposes:  # it is found again as b3n
            faults.append("it takes (B, 3, N)" if exact else "it fails on (B, N, 3)")
        elif network.kind == "points" or "input" in made.settings or network.classes is None:
            yield layout, network
        else:
            faults.append("the order of its input matters, as in a series; add ,input=points if it does take points")


def _trial_clouds(size: int, extra: int) -> Tensor:
    """Two ellipsoids, with values from 0 to 1 in any further channels."""
    generator = torch.Generator().manual_seed(0)
    points = functional.normalize(torch.randn(2, size, 3, generator=generator), dim=2) * torch.tensor([1, 0.7, 0.5])
    return torch.cat([points, torch.rand(2, size, extra, generator=generator)], dim=2)


def _count(network: Network, clouds: Tensor) -> int:
    with network.running():
        return network.logits(*network.split(clouds)).shape[-1]


def _whole(key: str, value: str, most: int) -> Any:
    if not value.isdecimal() or not 1 <= int(value) <= most:
        raise FocuskitError(f"{key} must be a whole number from 1 to {most}, got {value!r}")
    return int(value)


def _class_names(count: int) -> list[str]:
    return list(_USUAL_CLASSES.get(count) or map(str, range(count)))


def _influence() -> str:
    return RECIPES["default"].influence
