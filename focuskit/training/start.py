"""The network that a training run starts from."""

import copy
from collections.abc import Callable
from pathlib import Path

import torch
from torch import nn

from focuskit.data.dataset import Dataset
from focuskit.loading import find_data
from focuskit.modality import Modality, Model, installed
from focuskit.modality.checkpoint import load_weights
from focuskit.modality.recipe import Recipe
from focuskit.support.errors import FocuskitError
from focuskit.support.parts import import_name
from focuskit.support.registry import choose
from focuskit.training.head import last_layer

Architecture = str | nn.Module | Callable[[int], nn.Module]
"""A name, a module, or what makes a module from the number of classes."""


def name_and_modality(architecture: Architecture, data: str | Path | Dataset) -> tuple[str, Modality]:
    """The name that a checkpoint stores for an architecture, and the modality that it belongs to."""
    owners = {name: modality for modality in installed().values() for name in modality.architectures}
    if isinstance(architecture, str):
        return architecture, choose("architecture", architecture, owners)
    for name, modality in owners.items():
        if modality.architectures[name] in (architecture, type(architecture)):
            return name, modality
    if not isinstance(data, Dataset):
        return import_name(architecture), find_data(data)[1]
    packages = {kind.__module__.partition(".")[0] for kind in type(data).__mro__}
    for modality in installed().values():
        if type(modality).__module__.partition(".")[0] in packages:
            return import_name(architecture), modality
    raise FocuskitError(f"neither the module nor {data.title} belongs to a modality; train it with focuskit.train")


def first_module(
    architecture: Architecture, name: str, modality: Modality, classes: int, recipe: Recipe, init: Model | None
) -> nn.Module:
    """A seeded new module, or a copy of the given one. It is built as `init` is, if that has the same architecture."""
    if isinstance(architecture, nn.Module):
        return copy.deepcopy(architecture)
    arguments = init.card.arguments if init is not None and init.card.architecture == name else {}
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(recipe.seed)
        if callable(architecture) and name not in modality.architectures:
            return architecture(classes)
        return modality.build(name, classes, recipe, **arguments)


def take_weights(module: nn.Module, init: Model, new_classes: int | None) -> None:
    """Load the weights of `init`. For that many new classes, the module keeps its own last layer."""
    weights = init.network.module.state_dict()
    if new_classes is not None:
        last = f"{last_layer(module, new_classes)[0]}."
        own = module.state_dict()
        weights = {key: value for key, value in weights.items() if key in own}
        weights |= {key: value for key, value in own.items() if key.startswith(last)}
    load_weights(module, weights, init.name)
