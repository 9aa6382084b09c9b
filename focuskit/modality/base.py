"""A modality and an opened model of it. Modalities are found in the entry-point group `focuskit.modalities`."""

import copy
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from focuskit.data.dataset import Dataset
from focuskit.data.samples import Samples
from focuskit.data.sources import Source
from focuskit.inputs import Input
from focuskit.modality.checkpoint import ModelCard, write_checkpoint
from focuskit.modality.recipe import Recipe
from focuskit.network import Network
from focuskit.refocus import policies
from focuskit.refocus.policy import Policy
from focuskit.refocus.refocuser import THINNED, Refocuser
from focuskit.refocus.steps import Step
from focuskit.support.errors import FocuskitError
from focuskit.support.progress import track
from focuskit.support.registry import choose
from focuskit.verdict.profile import FocusProfile
from focuskit.verdict.rules import Rule
from focuskit.view import Scene, Spectrogram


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
    card: ModelCard | None = None

    def for_model(self, card: ModelCard) -> Self:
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

    def convention(self, samples: Samples) -> dict[str, Any]:
        """What a model trained on these samples expects of its input."""
        return {}

    def view(self, elements: Tensor, mask: Tensor, model: "Model") -> Scene:
        """How a report draws the valid elements of one sample `(N, ...)`; by default, as a column each."""
        return Spectrogram.of(elements[mask].reshape(int(mask.sum()), -1).numpy())

    def write_set(self, folder: Path, samples: Samples, corruption: str | None, level: int, data: Dataset) -> Path:
        """Store one set for `focuskit corrupt`; the clean one has no corruption."""
        raise NotImplementedError(f"{self.name} data cannot be written")


@dataclass
class Model:
    """An opened model."""

    name: str
    network: Network
    card: ModelCard
    modality: Modality

    def __post_init__(self) -> None:
        self.modality = self.modality.for_model(self.card)

    def refocuser(self, influence: str | None = None, policy: str | None = None, rule: Rule | None = None) -> Refocuser:
        """A refocuser with the card's influence, policy and profile, unless others are named."""
        influence = influence or self.card.influence
        return Refocuser(
            self.network,
            influence=influence,
            policy=policies.policy(policy or self.card.policy, self.modality.policies),
            profile=self.card.profiles.get(influence),
            rule=rule,
        )

    def calibrate(self, training: Samples, influence: str | None = None, seed: int = 0) -> FocusProfile:
        """Fit a profile on clean training samples and put it on the card."""
        refocuser = self.refocuser(influence)
        batches = track(list(training.batches(128)), "calibrating")
        profile = refocuser.calibrate(batches, self.modality.calibration_shares, seed).profile
        assert profile is not None
        self.card.profiles[profile.influence] = profile
        return profile

    def labels_for(self, data: Dataset) -> torch.Tensor:
        """This model's label for each of the data's classes, matched by name.

        If the model's names are only assumed and do not match, data of as many classes supplies them.
        """
        if unknown := [name for name in data.classes if name not in self.card.classes]:
            if self.card.classes_assumed and len(data.classes) == len(self.card.classes):
                self.card.classes = list(data.classes)
                return torch.arange(len(data.classes))
            raise FocuskitError(f"{self.name} does not know these classes of {data.title}: {', '.join(unknown[:5])}")
        return torch.tensor([self.card.classes.index(name) for name in data.classes])

    def save(self, path: Path) -> None:
        """Write the checkpoint."""
        write_checkpoint(path, self.network.module, self.card)


@functools.cache
def installed() -> dict[str, Modality]:
    """All modalities, by name."""
    return {point.name: point.load()() for point in entry_points(group="focuskit.modalities")}
