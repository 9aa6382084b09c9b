"""Point clouds as a focuskit modality."""

from dataclasses import replace
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from focuskit.data.dataset import Dataset
from focuskit.data.samples import Samples
from focuskit.inputs import Input
from focuskit.modality import Modality, Model
from focuskit.modality.checkpoint import ModelCard
from focuskit.modality.recipe import Recipe
from focuskit.view import Cloud
from focuskit_pointcloud import augment, io, methods, opening
from focuskit_pointcloud.data import SOURCES, open_clouds, suite
from focuskit_pointcloud.data.published import PUBLISHED
from focuskit_pointcloud.io.convention import DEFAULTS, to_input
from focuskit_pointcloud.methods.recipes import RECIPES, compose
from focuskit_pointcloud.methods.upright import Upright
from focuskit_pointcloud.models import ARCHITECTURES

_SHIPPED = {path.stem: path for path in (Path(__file__).parent / "weights").glob("*.safetensors")}
_SHIPPED |= {point.name: point.load() for point in entry_points(group="focuskit.pointcloud.checkpoints")}


class PointClouds(Modality):
    """An element is a point `(x, y, z)`."""

    name = "pointcloud"
    architectures = ARCHITECTURES
    shipped = _SHIPPED
    recipes = RECIPES
    steps = augment.STEPS | methods.STEPS
    policies = methods.POLICIES | {"upright": Upright}
    sources = SOURCES
    published = PUBLISHED

    def open_data(self, name: str) -> Dataset | None:
        return open_clouds(name)

    def recipe(self, name: str) -> Recipe:
        return compose(name)

    def build(self, architecture: str, classes: int, recipe: Recipe | None = None, **arguments: Any) -> nn.Module:
        single = partial(super().build, architecture, classes, **arguments)
        return methods.network_for(recipe.steps if recipe else (), single)

    def open_foreign(self, name: str, layer: str | None) -> Model | None:
        return opening.open_foreign(name, layer, self)

    def read_input(self, path: Path, card: ModelCard, seed: int = 0, up: str | None = None) -> Input | list[Input]:
        inputs = [to_input(scan, card.convention, seed, up) for scan in io.read_all(path)]
        return inputs[0] if len(inputs) == 1 else [replace(each, name=str(at)) for at, each in enumerate(inputs)]

    def convention(self, samples: Samples) -> dict[str, Any]:
        return DEFAULTS | {"points": samples.elements.shape[1]}

    def view(self, elements: Tensor, mask: Tensor, model: Model) -> Cloud:
        return Cloud.of(elements[mask].numpy(), model.card.convention.get("up", "y"))

    def write_set(self, folder: Path, samples: Samples, corruption: str | None, level: int, data: Dataset) -> Path:
        return suite.write_set(folder, samples, corruption, level, data)
