"""Data sets: clean splits, and corrupted versions of the test split."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from focuskit.data.samples import Samples
from focuskit.support.registry import choose

Split = Literal["train", "test"]
Corruption = Callable[[Samples, int, np.random.Generator], Samples]
"""Damages samples at a level from 1 (mild) upwards."""


class Baseline(BaseModel):
    """The accuracies that corruption errors are relative to."""

    name: str
    clean: float
    corruptions: dict[str, float]


class Dataset(ABC):
    """A data set with a training split, a test split and corruptions. It is what `--data` opens.

    Attributes:
        title: how results name the data.
        classes: class names, by label.
        corruptions: all that can be applied to it.
        suite: those that are run unless others are asked for.
        levels: the strengths at which each corruption is applied.
        baseline: the accuracies that corruption errors are relative to, if they were measured on this very data.
        convention: how its files were read, in the modality's terms. A model trained on it stores that.
        notes: what was inferred while reading it, in plain words.
    """

    title: str
    classes: Sequence[str]
    corruptions: Mapping[str, Corruption] = {}
    suite: Sequence[str] = ()
    levels: Sequence[int] = (1, 2, 3, 4, 5)
    baseline: Baseline | None = None
    convention: Mapping[str, Any] = {}
    notes: Sequence[str] = ()

    @abstractmethod
    def split(self, name: Split) -> Samples:
        """Give the clean samples of the split `train` or `test`."""

    def keep_everything(self) -> None:  # noqa: B027
        """Make later reads keep every channel in the files, such as colours, and not only the usual ones."""

    def corrupted(self, name: str, level: int, seed: int = 0, limit: int | None = None) -> Samples:
        """Give the samples `split("test").sample(limit, seed)` under a corruption."""
        return self.corrupt(self.split("test").sample(limit, seed), name, level, seed)

    def corrupt(self, samples: Samples, name: str, level: int, seed: int = 0) -> Samples:
        """Apply a corruption to any samples. Each name, level and seed has its own random stream."""
        random = np.random.default_rng([seed, zlib.crc32(name.encode()), level])
        return choose("corruption", name, self.corruptions)(samples, level, random)
