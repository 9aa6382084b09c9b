"""Point clouds as a focuskit modality."""

from dataclasses import replace
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor, nn

from focuskit.data.dataset import Dataset
from focuskit.data.samples import Samples
from focuskit.inputs import Input
from focuskit.modality import Modality, Model, measures
from focuskit.modality.checkpoint import ModelCard
from focuskit.modality.factory import Made
from focuskit.modality.recipe import NEW_CLASSES, Recipe
from focuskit.view import Cloud
from focuskit_pointcloud import augment, io, methods, opening
from focuskit_pointcloud.augment.heading import any_heading
from focuskit_pointcloud.data import SOURCES, open_clouds, suite
from focuskit_pointcloud.data.base import CloudDataset
from focuskit_pointcloud.data.folder import ClassFolders
from focuskit_pointcloud.data.published import PUBLISHED
from focuskit_pointcloud.io.conform import conform
from focuskit_pointcloud.io.convention import Convention, to_input
from focuskit_pointcloud.io.up_axis import Familiarity, find_up
from focuskit_pointcloud.methods.familiarity import familiarity
from focuskit_pointcloud.methods.recipes import RECIPES, compose
from focuskit_pointcloud.models import ARCHITECTURES
from focuskit_pointcloud.models.channels import with_channels
from focuskit_pointcloud.models.linear_head import with_linear_head

_SHIPPED = {path.stem: path for path in (Path(__file__).parent / "weights").glob("*.safetensors")}
_SHIPPED |= {point.name: point.load() for point in entry_points(group="focuskit.pointcloud.checkpoints")}
_UPRIGHT = ("ModelNet", "ScanObjectNN", "ShapeNet", "demo shapes")  # how the titles of y-up data sets begin
_NEW_CLASSES = RECIPES["default"].changed(
    epochs=10,
    learning_rate=5e-4,
    smoothing=0.1,
    head="linear",
    steps=("any-heading", "refocus-mixed"),
    policy="gated:2",
)


class PointClouds(Modality):
    """An element is a point `(x, y, z)`."""

    name = "pointcloud"
    architectures = ARCHITECTURES
    shipped = _SHIPPED
    recipes = RECIPES | {NEW_CLASSES: _NEW_CLASSES}
    steps = augment.STEPS | methods.STEPS | {"any-heading": lambda: any_heading}
    sources = SOURCES
    published = PUBLISHED

    def open_data(self, name: str) -> Dataset | None:
        data = open_clouds(name)
        if isinstance(data, CloudDataset) and self.card is not None:
            data.channels = Convention.of(self.card.convention).channels
        if isinstance(data, ClassFolders) and self.card is not None:
            data.expected, data.familiarity = _convention(self.card), self._familiarity()
        return data

    def recipe(self, name: str) -> Recipe:
        return _NEW_CLASSES if name == NEW_CLASSES else compose(name)

    def build(self, architecture: str, classes: int, recipe: Recipe | None = None, **arguments: Any) -> nn.Module:
        bare = partial(super().build, architecture, classes, **arguments)

        def single() -> nn.Module:
            return with_linear_head(bare(), classes) if recipe and recipe.head == "linear" else bare()

        return methods.network_for(recipe.steps if recipe else (), single)

    def open_foreign(self, name: str, layer: str | None) -> Model | None:
        return opening.open_foreign(name, layer, self)

    def adopt(self, made: Made) -> Model | None:
        return opening.adopt(made, self)

    def read_input(self, path: Any, card: ModelCard, seed: int = 0, up: str | None = None) -> Input | list[Input]:
        scans = io.read_array(path) if isinstance(path, np.ndarray) else io.read_all(path)
        inputs = [self._input(scan, card, seed, up) for scan in scans]
        return inputs[0] if len(inputs) == 1 else [replace(each, name=str(at)) for at, each in enumerate(inputs)]

    def _input(self, scan: io.Scan, card: ModelCard, seed: int, up: str | None) -> Input:
        convention = _convention(card)
        fixed = up or convention.fixed_up(scan)
        up = fixed or find_up([scan], convention, self._familiarity(), seed)
        sample = with_channels(to_input(scan, convention, up, seed), scan, convention, up)
        notes = [f"{up} is up" if fixed else f"{up} is up, judging by the shape", *sample.notes]
        prior = None
        if measures.KEY in card.convention and sample.measures is not None:
            [prior], [known] = measures.MeasurePrior(**card.convention[measures.KEY])(sample.measures[None])
            if not known:
                notes.append("its size is unlike that of any class, so only its shape counted")
        return replace(sample, notes=tuple(notes), prior=prior)

    def _familiarity(self) -> Familiarity | None:
        if self.model is None or self.model.card.convention.get("channels"):  # it is shown coordinates alone
            return None
        return partial(familiarity, self.model)

    def convention(self, samples: Samples) -> dict[str, Any]:
        return Convention.measured(samples).stored()

    def conform(self, elements: Tensor, mask: Tensor) -> Tensor:
        if self.card is None or "normalisation" not in self.card.convention:  # nothing is known of a user's own module
            return elements
        return conform(elements, mask, Convention.of(self.card.convention))

    def view(self, elements: Tensor, mask: Tensor, model: Model) -> Cloud:
        return Cloud.of(elements[mask][:, :3].numpy(), model.card.convention.get("up", "y"))

    def write_set(self, folder: Path, samples: Samples, corruption: str | None, level: int, data: Dataset) -> Path:
        return suite.write_set(folder, samples, corruption, level, data)


def _convention(card: ModelCard) -> Convention:
    """The card's. Its up axis is only assumed for a user's own module, and for one trained on a user's own arrays."""
    upright = card.trained_on is None or card.trained_on.startswith(_UPRIGHT) or "files_up" in card.convention
    return Convention.of(card.convention | {"up_assumed": not (upright and "up" in card.convention)})
