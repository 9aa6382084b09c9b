"""The modality of every other model: its data is whatever the module itself takes."""

import math
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from focuskit.data.dataset import Dataset, Split
from focuskit.data.samples import Samples, sample_indices
from focuskit.inputs import Input
from focuskit.modality.base import Modality, Model, installed
from focuskit.modality.checkpoint import ModelCard
from focuskit.modality.factory import Made, importable
from focuskit.network import Network
from focuskit.network.forms.patches import Patches
from focuskit.refocus.trials import trials_for
from focuskit.support.errors import FocuskitError
from focuskit.support.registry import imported
from focuskit.view import Picture, Scene, Spectrogram

_SUFFIXES = (".npy", ".npz")
_MOST_CURVES = 12


class ArrayData(Dataset):
    """A user's samples in the core's form, with the corruptions of the model's kind of element."""

    def __init__(self, title: str, splits: Mapping[str, Samples], model: Model) -> None:
        self.title, self._splits, self.classes = title, splits, model.card.classes
        self.corruptions = trials_for(model.network).corruptions
        self.suite = list(self.corruptions)

    def split(self, name: Split) -> Samples:
        return self._splits[name]


class Arrays(Modality):
    """Data comes from a function `package:name` or an `.npz` file, and single inputs from `.npy` or `.npz` files.

    Attributes:
        declined: why each other modality did not take the model.
    """

    name = "arrays"

    def __init__(self, declined: Mapping[str, str] | None = None) -> None:
        self.declined = declined or {}

    def adopt(self, made: Made) -> Model:
        return Model(made.name, made.network(), made.card(self.name, []), self)

    def open_data(self, name: str) -> Dataset | None:
        given = self._data(name)
        if given is None:
            return None
        model = self._model
        if isinstance(given, Mapping) and {"train", "test"} <= given.keys():
            splits = {split: model.network.samples(given[split]) for split in ("train", "test")}
        else:
            samples = model.network.samples(given)
            held = sample_indices(len(samples), max(1, len(samples) // 2), seed=0)
            splits = {"train": samples[held], "test": samples[np.setdiff1d(np.arange(len(samples)), held)]}
        if not len(splits["test"]):
            raise FocuskitError(f"{name} has to give several samples and their labels")
        if (splits["test"].labels.long() < 0).all():
            raise FocuskitError(f"{name} has to give labels with its samples, as class numbers and not as names")
        self._name_classes(splits["test"])
        return ArrayData(name, {split: each.to(torch.device("cpu")) for split, each in splits.items()}, model)

    def read_input(self, path: Any, card: ModelCard, seed: int = 0) -> Input | list[Input]:
        """One sample without its batch axis, or a batch."""
        if isinstance(path, Path) and path.suffix not in _SUFFIXES:
            raise self._other_input(f"{path} is no .npy or .npz file (for photos, add ,input=image to the model)")
        samples = self._model.network.samples([_read(path) if isinstance(path, Path) else path])
        self._name_classes(samples)
        pairs = enumerate(zip(samples.elements.cpu(), samples.valid.cpu(), strict=True))
        inputs = [Input(each[valid], name=str(at) if len(samples) > 1 else None) for at, (each, valid) in pairs]
        return inputs[0] if len(inputs) == 1 else inputs

    def view(self, elements: Tensor, mask: Tensor, model: Model) -> Scene:
        """Draw an image as a picture, a series of a few channels as curves, and all else as columns."""
        form, valid = model.network.form, elements[mask][None]
        if isinstance(form, Patches) and math.prod(form.grid(valid)) == valid.shape[1]:
            dense, grid = form.dense(valid)[0].float().numpy(), form.grid(valid)
            if len(grid) == 1:
                return Spectrogram.of_series(dense) if len(dense) <= _MOST_CURVES else Spectrogram.of(dense.T)
            if len(grid) == 2:
                pixels = np.moveaxis(dense, 0, 2) if len(dense) == 3 else dense.mean(axis=0)
                return Picture.of((pixels - pixels.min()) / (np.ptp(pixels) or 1), (grid[0], grid[1]))
        return super().view(elements[:, : model.network.width] if elements.ndim == 2 else elements, mask, model)

    @property
    def _model(self) -> Model:
        assert self.model is not None
        return self.model

    def _data(self, name: str) -> Any:
        """What the file holds or the function gives, or None if the name is neither."""
        path = Path(name)
        if path.is_file() and path.suffix == ".npz":
            arrays = _read(path)
            splits = {split: _of_split(arrays, split) for split in ("train", "test")}
            return splits if all(splits.values()) else arrays
        if not path.exists() and ":" in name and importable(name):
            function = imported(name)
            try:
                return function() if callable(function) else function
            except Exception as error:  # the user's own code
                raise FocuskitError(f"{name} failed: {type(error).__name__}: {error}") from error
        if path.exists() or any(modality.open_data(name) for modality in installed().values()):
            raise self._other_input(f"{name} is neither an .npz file nor a function")
        return None

    def _other_input(self, fault: str) -> FocuskitError:
        """The error for data of a modality that did not take the model."""
        return FocuskitError("; ".join([fault, *self.declined.values()]))

    def _name_classes(self, samples: Samples) -> None:
        """The number of classes shows only once the model has seen an input."""
        card, count = self._model.card, count_classes(self._model.network, samples)
        if self._model.network.output.multi_label:  # perhaps only the labels showed it
            card.arguments["output"] = "multi-label"
        card.classes = card.classes or list(map(str, range(count)))
        if len(card.classes) != count:
            raise FocuskitError(f"the model has {count} classes, but {len(card.classes)} are named")


def count_classes(network: Network, samples: Samples) -> int:
    """The number of logits that the network gives for these samples."""
    first = samples[:1].to(network.device)
    with network.running():
        return network.classes or network.logits(first.elements, first.valid).shape[-1]


def _read(path: Path) -> Any:
    """An array, or arrays by name."""
    try:
        with path.open("rb") as file:
            stored = np.load(file)
            return stored if isinstance(stored, np.ndarray) else dict(stored)
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise FocuskitError(f"{path} does not hold plain NumPy arrays: {error}") from None


def _of_split(arrays: Mapping[str, np.ndarray], split: str) -> dict[str, np.ndarray]:
    """The arrays whose names begin or end with the split's, as `x_train` does, under the rest of their names."""
    named = {name.removeprefix(f"{split}_").removesuffix(f"_{split}"): name for name in arrays}
    return {short: arrays[name] for short, name in named.items() if short != name}
