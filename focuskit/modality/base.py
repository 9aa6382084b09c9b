"""A modality and an opened model of it. Modalities are found in the entry-point group `focuskit.modalities`."""

import copy
import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor, nn

from focuskit.data.dataset import Corruption, Dataset
from focuskit.data.samples import Samples
from focuskit.data.sources import Source
from focuskit.influence import InfluenceProvider
from focuskit.inputs import Input
from focuskit.modality.checkpoint import ModelCard, write_checkpoint
from focuskit.modality.recipe import Recipe, hold_out
from focuskit.network import Network
from focuskit.refocus import policies
from focuskit.refocus.calibration import THINNED
from focuskit.refocus.policy import Edit, Policy
from focuskit.refocus.refocuser import Refocuser
from focuskit.refocus.steps import TrainingStep
from focuskit.support.errors import FocuskitError
from focuskit.support.registry import check_stored, choose
from focuskit.verdict.detector import Detector
from focuskit.verdict.profile import FocusProfile
from focuskit.verdict.rules import Rule
from focuskit.view import Scene, Spectrogram

_FEWEST, _PLENTY = 20, 200  # held-out samples: too few to calibrate on, and enough to do without the others


class Modality(ABC):
    """One kind of input, such as point clouds or images, with its data sets, files and architectures.

    Attributes:
        architectures: modules from elements and a `mask` to logits, made by `(num_classes, ...)`.
        shipped: checkpoints that open by name.
        recipes: for training, by name; one is `default`.
        steps: training steps beyond the core's, such as augmentations.
        policies: refocusing policies and edits beyond the core's.
        detectors: those that calibration fits beside the standard ones.
        sources: data sets that can be listed, fetched and verified.
        published: others' corruption errors for reports, by baseline name, method and corruption.
        calibration_shares: see `Refocuser.calibrate`.
        card: the card of the model that this instance serves, if any; see `for_model`.
        model: that model, once it is open.
    """

    name: str
    architectures: Mapping[str, Callable[..., nn.Module]] = {}
    shipped: Mapping[str, Path] = {}
    recipes: Mapping[str, Recipe] = {"default": Recipe()}
    steps: Mapping[str, Callable[..., TrainingStep]] = {}
    policies: Mapping[str, Callable[..., Policy | Edit]] = {}
    detectors: Sequence[Detector] = ()
    sources: Mapping[str, Source] = {}
    published: Mapping[str, Mapping[str, Mapping[str, float]]] = {}
    calibration_shares: Sequence[float] = THINNED
    card: ModelCard | None = None
    model: "Model | None" = None

    def for_model(self, card: ModelCard) -> Self:
        """Give a copy that knows the model, so that it opens data with that model's tokenizer, size or classes."""
        bound = copy.copy(self)
        bound.card = card
        return bound

    @abstractmethod
    def open_data(self, name: str) -> Dataset | None:
        """Open the data set with this name or path, or give None if it is not of this modality."""

    def recipe(self, name: str) -> Recipe:
        """Give the recipe that `--recipe` names."""
        return choose("recipe", name, self.recipes)

    def build(self, architecture: str, classes: int, recipe: Recipe | None = None, **arguments: Any) -> nn.Module:
        """Build a new module. A recipe may need more than the bare architecture, such as several copies of it."""
        return choose("architecture", architecture, self.architectures)(classes, **arguments)

    def open_foreign(self, name: str, layer: str | None) -> "Model | None":
        """Open a model that is not a focuskit checkpoint, or give None if it is not of this modality."""
        return None

    def adopt(self, made: Any) -> "Model | None":
        """Wrap a module that a factory made, or give None if the module takes no input of this modality."""
        return None

    def read_input(self, path: Any, card: ModelCard, seed: int = 0) -> Input | Sequence[Input]:
        """Read a user's file or array into the card's convention. A bad one raises `FocuskitError`."""
        raise NotImplementedError(f"{self.name} files cannot be read")

    def convention(self, samples: Samples) -> dict[str, Any]:
        """Say what a model that is trained on these samples expects of its input."""
        return {}

    def conform(self, elements: Tensor, mask: Tensor) -> Tensor:
        """Bring a user's batch to the convention of `self.card`. One that is in it already stays as it is."""
        return elements

    def view(self, elements: Tensor, mask: Tensor, model: "Model") -> Scene:
        """Say how a report draws the valid elements `(N, ...)` of one sample. By default each is a column."""
        return Spectrogram.of(elements[mask].reshape(int(mask.sum()), -1).numpy())

    def write_set(self, folder: Path, samples: Samples, corruption: str | None, level: int, data: Dataset) -> Path:
        """Store one set for `focuskit corrupt`. For the clean set, `corruption` is None."""
        raise NotImplementedError(f"{self.name} data cannot be written")


@dataclass
class Model:
    """An opened model.

    Attributes:
        network: runs the module, which is `network.module`.
        card: what a checkpoint stores beside the weights, such as `classes`, `influence`, `policy` and the calibration.
        modality: the kind of input that the model takes.
    """

    name: str
    network: Network
    card: ModelCard
    modality: Modality

    def __post_init__(self) -> None:
        self.modality = self.modality.for_model(self.card)
        self.modality.model = self

    def refocuser(
        self,
        influence: str | InfluenceProvider | None = None,
        policy: policies.PolicyLike | None = None,
        rule: Rule | None = None,
    ) -> "ModelRefocuser":
        """Give a refocuser with the card's influence, policy and calibration, unless others are given."""
        return ModelRefocuser(self, influence, policy, rule)

    def calibrate(
        self,
        samples: Samples,
        influence: str | InfluenceProvider | None = None,
        seed: int = 0,
        policy: policies.PolicyLike | None = None,
        **options: Any,
    ) -> FocusProfile:
        """Calibrate on clean samples that the model did not train on, and put what is found on the card.

        Under the policy `auto`, this also chooses the policy, and the influence and layer unless they are named.
        The `options` are those of `Refocuser.calibrate`.
        """
        refocuser = self.refocuser(influence, policy)
        refocuser.calibrate(
            samples, self.modality.calibration_shares, seed, detectors=self.modality.detectors, **options
        )
        if refocuser.evidence is not None:
            if refocuser.network is not self.network:
                self.network = refocuser.network
                self.card.use_layer(self.network.layer_name)
            self.card.influence, self.card.policy = refocuser.provider.name, refocuser.policy.name
            self.card.evidence = refocuser.evidence.model_dump(mode="json")
        assert refocuser.profile is not None
        self.card.keep(refocuser.judge)
        return refocuser.profile

    def held_out(self, data: Dataset) -> Samples:
        """The data's training split with this model's labels, less what the model is known to have trained on."""
        samples = self.relabelled(data.split("train"), data)
        if self.card.recipe is None or not self.card.recipe.epochs or len(samples) < 2:
            return samples
        validation = hold_out(samples, self.card.recipe)[1]
        return validation if len(validation) >= (_FEWEST if self.trained_on(data) else _PLENTY) else samples

    def trained_on(self, data: Dataset) -> bool:
        """Whether the card says that the model was trained on this data."""
        return (self.card.trained_on or "").partition(", starting from")[0] == data.title

    def trial_damage(self, data: Dataset) -> Mapping[str, Corruption] | None:
        """The data's corruptions that calibration tries policies on, or None for those of the model's kind."""
        if self.network.output.per_element:  # its answers are compared row by row
            return None
        return {name: data.corruptions[name] for name in data.suite if name in data.corruptions} or None

    def for_data(self, data: Dataset) -> "Model":
        """A copy with a card of its own. If its class names are only assumed, data of as many classes supplies them."""
        card = self.card.model_copy(update={"profiles": dict(self.card.profiles)})
        if self._takes_names(data):
            card.classes = list(data.classes)
        return replace(self, card=card)

    def labels_for(self, data: Dataset) -> torch.Tensor:
        """Give this model's label for each of the data's classes, matched by name."""
        if self._takes_names(data):
            return torch.arange(len(data.classes))
        unknown = [name for name in data.classes if name not in self.card.classes]
        if unknown:
            raise FocuskitError(f"{self.name} does not know these classes of {data.title}: {', '.join(unknown[:5])}")
        return torch.tensor([self.card.classes.index(name) for name in data.classes])

    def relabelled(self, samples: Samples, data: Dataset) -> Samples:
        """Samples of the data with this model's labels. A negative label, which means none, stays."""
        labels = samples.labels
        if labels.dtype == torch.bool:
            return samples
        return replace(samples, labels=self.labels_for(data)[labels.clamp(min=0)].where(labels >= 0, labels))

    def described(self, refocuser: Refocuser) -> str | None:
        """What was inferred about a model that focuskit did not build, in plain words."""
        return None if self.card.architecture in self.modality.architectures else refocuser.network.describe()

    def _takes_names(self, data: Dataset) -> bool:
        fits = self.card.classes_assumed and len(data.classes) == len(self.card.classes)
        return fits and set(data.classes) != set(self.card.classes)

    def save(self, path: Path) -> None:
        """Write the checkpoint."""
        write_checkpoint(path, self.network.module, self.card)


class ModelRefocuser(Refocuser):
    """The refocuser of an opened `model`. It brings what it is given to the model's convention."""

    def __init__(
        self,
        model: Model,
        influence: str | InfluenceProvider | None,
        policy: policies.PolicyLike | None,
        rule: Rule | None,
    ) -> None:
        card, self.model = model.card, model
        super().__init__(
            model.network,
            influence=influence or check_stored("influence", card.influence),
            policy=policies.policy(
                check_stored("policy", card.policy) if policy is None else policy, model.modality.policies
            ),
            rule=rule,
        )
        self.judge = card.judge(self.provider.name, rule)
        self.named_influence = influence is not None

    def conform(self, elements: Tensor, mask: Tensor) -> Tensor:
        return self.model.modality.conform(elements, mask)


@functools.cache
def installed() -> dict[str, Modality]:
    """All modalities, by name."""
    return {point.name: point.load()() for point in entry_points(group="focuskit.modalities")}
