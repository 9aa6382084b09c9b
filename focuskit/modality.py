"""What a modality supplies to the core. It is found in the entry-point group `focuskit.modalities`."""

import copy
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from torch import Tensor, nn

from focuskit.attack_result import AttackResult
from focuskit.checkpoint import ModelCard
from focuskit.cleaning import Cleaning
from focuskit.dataset import Dataset
from focuskit.inputs import Input
from focuskit.refocus.policy import Policy
from focuskit.refocus.refocuser import THINNED
from focuskit.registry import choose
from focuskit.samples import Samples
from focuskit.sources import Source
from focuskit.training.recipe import Recipe
from focuskit.training.steps import Step
from focuskit.view import Scene, Spectrogram

if TYPE_CHECKING:
    from focuskit.model import Model


class Modality(ABC):
    """One kind of input.

    Attributes:
        architectures: modules from elements and a `mask` to logits, made by `(num_classes, ...)`.
        shipped: checkpoints that open by name.
        recipes: for training, by name; one is `default`.
        steps: training steps beyond the core's, such as augmentations.
        policies: refocusing policies beyond the core's.
        sources: data sets that can be listed, fetched and verified.
        published: others' corruption errors for reports, by baseline name, method and corruption.
        calibration_shares: see `Refocuser.calibrate`.
        card: of the model that this instance serves, if any; see `for_model`.
    """

    name: str
    architectures: Mapping[str, Callable[..., nn.Module]] = {}
    shipped: Mapping[str, Path] = {}
    recipes: Mapping[str, Recipe] = {"default": Recipe()}
    steps: Mapping[str, Callable[..., Step]] = {}
    policies: Mapping[str, Callable[..., Policy]] = {}
    sources: Mapping[str, Source] = {}
    published: Mapping[str, Mapping[str, Mapping[str, float]]] = {}
    calibration_shares: Sequence[float] = THINNED
    card: "ModelCard | None" = None

    def for_model(self, card: "ModelCard") -> Self:
        """A copy that knows the model, so that it opens data with that model's tokenizer, size or classes."""
        bound = copy.copy(self)
        bound.card = card
        return bound

    @abstractmethod
    def open_data(self, name: str) -> Dataset | None:
        """The data set with this name or path, or None if it is not of this modality."""

    def recipe(self, name: str) -> Recipe:
        """The recipe that `--recipe` names."""
        return choose("recipe", name, self.recipes)

    def build(self, architecture: str, classes: int, recipe: Recipe | None = None, **arguments: Any) -> nn.Module:
        """A new module. A recipe may need more than the bare architecture, such as several copies of it."""
        return choose("architecture", architecture, self.architectures)(classes, **arguments)

    def open_foreign(self, name: str, layer: str | None) -> "Model | None":
        """A model that is not a focuskit checkpoint, or None if it is not of this modality."""
        return None

    def read_input(self, path: Path, card: ModelCard, seed: int = 0) -> Input | Sequence[Input]:
        """A user's file in the card's convention, for `focuskit predict`. A bad file raises `FocuskitError`."""
        raise NotImplementedError(f"{self.name} files cannot be read")

    def clean(self, file: Path, out: Path, **options: Any) -> Cleaning:
        """Write a file again without its outliers, for `focuskit clean`."""
        raise NotImplementedError(f"{self.name} files cannot be cleaned")

    def attack(self, model: "Model", data: str, **options: Any) -> AttackResult:
        """Run an adversarial attack, for `focuskit attack`."""
        raise NotImplementedError(f"there are no attacks on {self.name} models")

    def convention(self, samples: Samples) -> dict[str, Any]:
        """What a model trained on these samples expects of its input."""
        return {}

    def view(self, elements: Tensor, mask: Tensor, model: "Model") -> Scene:
        """How a report draws the valid elements of one sample `(N, ...)`; by default, as a column each."""
        return Spectrogram.of(elements[mask].reshape(int(mask.sum()), -1).numpy())

    def write_set(self, folder: Path, samples: Samples, corruption: str | None, level: int, data: Dataset) -> Path:
        """Store one set for `focuskit corrupt`; the clean one has no corruption."""
        raise NotImplementedError(f"{self.name} data cannot be written")


@functools.cache
def installed() -> dict[str, Modality]:
    """All modalities, by name."""
    return {point.name: point.load()() for point in entry_points(group="focuskit.modalities")}
