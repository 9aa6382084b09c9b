"""Everything that decides a training run."""

import math
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Recipe(BaseModel):
    """With the data, a recipe fixes the trained weights. The learning rate follows a cosine to 0.

    Attributes:
        steps: what is done to each batch, in order: the modality's augmentations, then `refocus`
            for the paper's Algorithm 2. Without that one, training is plain.
        smoothing: the share of each target that goes to the other classes.
        warmup: the share of the run over which the learning rate rises.
        validation: the share of the training data held out to choose the epoch.
        influence: with `policy`, used for validation and by the trained model.
        training_influence: used by `refocus`, if not that one.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    epochs: int = Field(default=60, ge=1)
    batch_size: int = Field(default=32, ge=1)
    optimizer: Literal["adamw", "sgd"] = "adamw"
    learning_rate: float = Field(default=2e-3, gt=0)
    weight_decay: float = Field(default=0.05, ge=0)
    warmup: float = Field(default=0.05, ge=0, lt=1)
    smoothing: float = Field(default=0.2, ge=0, lt=1)
    steps: tuple[str, ...] = ("refocus",)
    influence: str = "argmax"
    training_influence: str | None = None
    policy: str = "adaptive"
    validation: float = Field(default=0.05, gt=0, lt=1)
    seed: int = Field(default=0, ge=0)


def rate_share(done: float, warmup: float) -> float:
    """The share of the learning rate once this share of the run is done."""
    return (min(1.0, done / warmup) if warmup else 1.0) * (1 + math.cos(math.pi * done)) / 2
