"""Opening `--model`, `--data` and `--device`."""

import os
from contextlib import suppress
from pathlib import Path

import torch

from focuskit.data.batch import usable
from focuskit.data.dataset import Dataset
from focuskit.modality import Modality, Model, installed
from focuskit.modality.arrays import Arrays
from focuskit.modality.checkpoint import load_weights, read_checkpoint
from focuskit.modality.factory import Declined, Made, foreign_card, make
from focuskit.network import Network
from focuskit.support.errors import FocuskitError
from focuskit.support.hints import install_hint
from focuskit.support.registry import choose


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """The named device; `auto` is CUDA if there is one, else the CPU."""
    if name == "auto":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu"
    try:
        trial = torch.zeros(1, device=name)
        trial.item()
    except (AssertionError, RuntimeError, NotImplementedError, ImportError):
        raise FocuskitError(f"device {str(name)!r} is not available") from None
    device = usable(trial.device)
    if device.type == "cuda":
        torch.cuda.set_device(device)  # Triton launches on the current device
    return device


def open_model(name: str | Path | Model, device: str | torch.device = "auto", layer: str | None = None) -> Model:
    """Open a model in eval mode, from anything that `--model` takes.

    That is the name of a shipped model, the path of a checkpoint, or your own `module:factory`. A model that is
    open already is given back as it is, and stays on its device.
    """
    if isinstance(name, Model):
        return name
    target = pick_device(device)
    made = make(str(name), layer)
    if made is not None:
        made.module.to(target)  # some modules make their tensors on one device, and are about to be tried
    model = _find_model(str(name), layer) if made is None else _adopted(made)
    with suppress(NotImplementedError):  # an exported program has no modes
        model.network.module.to(target).eval()
    return model


def model_around(network: Network, name: str, classes: int) -> Model:
    """A model for a network that has seen an input, of the point-cloud modality if that fits."""
    modality = (installed().get("pointcloud") if network.kind == "points" else None) or Arrays()
    card = foreign_card(modality.name, name, list(map(str, range(classes))), influence=network.default_influence)
    return Model(name, network, card, modality)


def _adopted(made: Made) -> Model:
    """The model of the first modality whose inputs the module takes, or else one that takes arrays."""
    declined = {}
    if made.settings.get("input") != Arrays.name:
        for modality in installed().values():
            try:
                wanted = made.stored is None or made.stored.modality == modality.name
                model = modality.adopt(made) if wanted else None
            except Declined as error:
                declined[modality.name], model = str(error), None
            if model is not None:
                return model
        if "input" in made.settings:
            raise FocuskitError(
                f"no installed modality takes input={made.settings['input']}; see the settings of --model"
            )
    return Arrays(declined).adopt(made)


def _find_model(name: str, layer: str | None) -> Model:
    shipped = {short: path for modality in installed().values() for short, path in modality.shipped.items()}
    path = shipped.get(name, Path(name))
    stored = read_checkpoint(path) if path.is_file() else None
    if stored is not None:
        weights, card = stored
        if ":" in card.architecture:
            raise FocuskitError(f"a checkpoint never runs code; open it as --model {card.architecture},weights={name}")
        modality = choose("modality", card.modality, installed())
        module = modality.build(card.architecture, len(card.classes), card.recipe, **card.arguments)
        load_weights(module, weights, name)
        return Model(name, Network(module, card.use_layer(layer)), card, modality)
    for modality in installed().values():
        model = modality.open_foreign(name, layer)
        if model is not None:
            return model
    if path.exists():
        raise FocuskitError(f"{name} is not a checkpoint that focuskit can read")
    raise FocuskitError(
        f"no model {name!r}: it is neither a file nor one of {', '.join(sorted(shipped))}" + install_hint(name)
    )


def open_data(name: str | Path | Dataset, modality: Modality) -> Dataset:
    """Open the data set with this name or path. The modality is usually an opened model's, `model.modality`."""
    if isinstance(name, Dataset):
        return name
    data = modality.open_data(str(name))
    if data is not None:
        return data
    if Path(name).exists():
        raise FocuskitError(
            f"{name} holds no {modality.name} data in a layout that focuskit knows" + install_hint(str(name))
        )
    known = ", ".join(sorted(modality.sources)) or "your own functions, as package:name"
    raise FocuskitError(
        f"no {modality.name} data {str(name)!r}: it is neither a path nor one of {known}" + install_hint(str(name))
    )


def find_data(name: str | Path) -> tuple[Dataset, Modality]:
    """A data set and the modality that can open it."""
    for modality in installed().values():
        data = modality.open_data(str(name))
        if data is not None:
            return data, modality
    known = ", ".join(sorted(source for modality in installed().values() for source in modality.sources))
    raise FocuskitError(
        f"no data {str(name)!r}: it is neither a path in a known layout nor one of {known}" + install_hint(str(name))
    )
