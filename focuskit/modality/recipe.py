"""Everything that decides a training run."""

import math
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator

from focuskit.data.samples import Samples, sample_indices
from focuskit.support.errors import FocuskitError
from focuskit.support.parts import Part, import_name

NEW_CLASSES = "new-classes"  # the name of a modality's recipe for teaching a trained model other classes


class _Given(str):
    """The name of a part that was given as an object. The object stays with it until the name is stored."""

    part: object


def _named(part: object) -> str:
    if isinstance(part, str):
        return part
    if not callable(part):
        raise ValueError("expected a name, or a part that can be called")
    name = _Given(part.name if isinstance(part, Part) else import_name(part))
    name.part = part
    return name


def part_of(name: str) -> Any:
    """The object that was given for a name in a recipe, or else the name."""
    return name.part if isinstance(name, _Given) else name


Name = Annotated[str, PlainValidator(_named), PlainSerializer(str, return_type=str)]


class Recipe(BaseModel):
    """All the settings of a training run. The learning rate falls along a cosine to 0.

    A step, an influence or a policy may be given as an object. The recipe then shows and stores its name.

    Attributes:
        epochs: passes over the data. With 0, a model that is given new classes gets only a new last layer.
        head: `linear` asks the modality for one linear layer in place of the architecture's own head.
        steps: what is done to each batch, in order: the modality's augmentations, then `refocus`
            for the paper's Algorithm 2. Without that one, training is plain.
        smoothing: the share of each target that goes to the other classes.
        warmup: the share of the run over which the learning rate rises.
        validation: the share of the training data held out to choose the epoch and to calibrate.
        keep: the epoch whose weights are kept: the one of least validation loss, or the last.
        influence: the influence of the trained model. Validation uses it too, as it does `policy`.
        training_influence: the influence that the step `refocus` uses, if it is not `influence`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    epochs: int = Field(default=60, ge=0)
    batch_size: int = Field(default=32, ge=1)
    optimizer: Literal["adamw", "sgd"] = "adamw"
    learning_rate: float = Field(default=2e-3, gt=0)
    weight_decay: float = Field(default=0.05, ge=0)
    warmup: float = Field(default=0.05, ge=0, lt=1)
    smoothing: float = Field(default=0.2, ge=0, lt=1)
    steps: tuple[Name, ...] = ("refocus",)
    influence: Name = "argmax"
    training_influence: Name | None = None
    policy: Name = "adaptive"
    validation: float = Field(default=0.05, gt=0, lt=1)
    head: Literal["own", "linear"] = "own"
    keep: Literal["best", "last"] = "best"
    seed: int = Field(default=0, ge=0)

    def changed(self, **changes: Any) -> "Recipe":
        """Give a copy with these fields changed. A bad value is refused."""
        return Recipe(**{field: getattr(self, field) for field in self.model_fields_set} | changes)

    def plain(self) -> "Recipe":
        """Give a copy without the steps that refocus. An ensemble `NAME-refocus` loses its refocusing member."""
        steps = [step for step in self.steps if not step.startswith(("refocus", "focuskit.refocus.steps:"))]
        ensembles = {step: step.removesuffix("-refocus") for step in steps if step.endswith("-refocus")}
        return self.changed(
            steps=[ensembles.get(step, step) for step in steps], policy=ensembles.get(self.policy, self.policy)
        )


def rate_share(done: float, warmup: float) -> float:
    """The share of the learning rate once this share of the run is done."""
    return (min(1.0, done / warmup) if warmup else 1.0) * (1 + math.cos(math.pi * done)) / 2


def hold_out(samples: Samples, recipe: Recipe) -> tuple[Samples, Samples]:
    """The samples to train on and those to validate on. The split is the same for every seed."""
    held = held_rows(len(samples), recipe)
    return samples[np.setdiff1d(np.arange(len(samples)), held)], samples[held]


def held_rows(count: int, recipe: Recipe) -> np.ndarray:
    """The numbers of the samples to validate on, among `count`."""
    if count < 2:
        raise FocuskitError(f"training needs at least 2 samples, got {count}")
    return sample_indices(count, min(math.ceil(recipe.validation * count), count - 1), seed=0)
