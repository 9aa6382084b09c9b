"""Opening `--model`, `--data` and `--device`."""

import os
from pathlib import Path

import torch

from focuskit.data.dataset import Dataset
from focuskit.modality import Modality, Model, installed
from focuskit.modality.checkpoint import load_weights, read_checkpoint
from focuskit.network import Network
from focuskit.support.errors import FocuskitError
from focuskit.support.hints import install_hint
from focuskit.support.registry import choose


def pick_device(name: str | torch.device = "auto") -> torch.device:
    """The named device; `auto` is CUDA if there is one, else the CPU."""
    if name == "auto":
        name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu"
    try:
        device = (trial := torch.zeros(1, device=name)).device
        trial.item()
    except (AssertionError, RuntimeError, NotImplementedError, ImportError):
        raise FocuskitError(f"device {str(name)!r} is not available") from None
    if device.type == "cuda":
        torch.cuda.set_device(device)  # Triton launches on the current device
    return device


def open_model(name: str | Path | Model, device: str | torch.device = "auto", layer: str | None = None) -> Model:
    """A shipped model, a checkpoint, or whatever else a modality can open; in eval mode.

    A model that is open already stays where it is.
    """
    if isinstance(name, Model):
        return name
    target = pick_device(device)
    model = _find_model(str(name), layer)
    model.network.module.to(target).eval()
    return model


def _find_model(name: str, layer: str | None) -> Model:
    shipped = {short: path for modality in installed().values() for short, path in modality.shipped.items()}
    path = shipped.get(name, Path(name))
    if path.is_file() and (stored := read_checkpoint(path)):
        weights, card = stored
        modality = choose("modality", card.modality, installed())
        if ":" in card.architecture:
            raise FocuskitError(f"a checkpoint never runs code; open it as --model {card.architecture},weights={name}")
        module = modality.build(card.architecture, len(card.classes), card.recipe, **card.arguments)
        load_weights(module, weights, name)
        return Model(name, Network(module, card.use_layer(layer)), card, modality)
    for modality in installed().values():
        if model := modality.open_foreign(name, layer):
            return model
    if path.exists():
        raise FocuskitError(f"{name} is not a checkpoint that focuskit can read")
    raise FocuskitError(
        f"no model {name!r}: it is neither a file nor one of {', '.join(sorted(shipped))}" + install_hint(name)
    )


def open_data(name: str | Path | Dataset, modality: Modality) -> Dataset:
    """The data set with this name or path."""
    if isinstance(name, Dataset):
        return name
    if data := modality.open_data(str(name)):
        return data
    if Path(name).exists():
        raise FocuskitError(
            f"{name} holds no {modality.name} data in a layout that focuskit knows" + install_hint(str(name))
        )
    known = ", ".join(sorted(modality.sources))
    raise FocuskitError(
        f"no {modality.name} data {str(name)!r}: it is neither a path nor one of {known}" + install_hint(str(name))
    )


def find_data(name: str | Path) -> tuple[Dataset, Modality]:
    """A data set and the modality that can open it."""
    for modality in installed().values():
        if data := modality.open_data(str(name)):
            return data, modality
    known = ", ".join(sorted(source for modality in installed().values() for source in modality.sources))
    raise FocuskitError(
        f"no data {str(name)!r}: it is neither a path in a known layout nor one of {known}" + install_hint(str(name))
    )
