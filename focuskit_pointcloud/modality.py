"""Point clouds as a focuskit modality."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from focuskit.attack_result import AttackResult
from focuskit.checkpoint import ModelCard
from focuskit.cleaning import Cleaning
from focuskit.dataset import Dataset
from focuskit.inputs import Input
from focuskit.modality import Modality
from focuskit.model import Model
from focuskit.samples import Samples
from focuskit.training.recipe import Recipe
from focuskit.view import Cloud
from focuskit_pointcloud import augment, io, methods, opening
from focuskit_pointcloud.convention import DEFAULTS, to_input
from focuskit_pointcloud.data import SOURCES, open_clouds, suite
from focuskit_pointcloud.models import ARCHITECTURES
from focuskit_pointcloud.published import PUBLISHED
from focuskit_pointcloud.recipes import RECIPES, compose
from focuskit_pointcloud.upright import Upright

_SHIPPED = {path.stem: path for path in (Path(__file__).parent / "weights").glob("*.safetensors")}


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

    def clean(self, file: Path, out: Path, **options: Any) -> Cleaning:
        from focuskit_pointcloud.outliers import clean

        return clean(file, out, **options)

    def attack(self, model: Model, data: str, **options: Any) -> AttackResult:
        from focuskit_pointcloud.attacks.run import run_attack

        return run_attack(model, data, **options)

    def convention(self, samples: Samples) -> dict[str, Any]:
        return DEFAULTS | {"points": samples.elements.shape[1]}

    def view(self, elements: Tensor, mask: Tensor, model: Model) -> Cloud:
        return Cloud.of(elements[mask].numpy(), model.card.convention.get("up", "y"))

    def write_set(self, folder: Path, samples: Samples, corruption: str | None, level: int, data: Dataset) -> Path:
        return suite.write_set(folder, samples, corruption, level, data)
