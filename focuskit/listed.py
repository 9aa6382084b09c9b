"""Data sets that are a list of labelled items, such as files or sentences."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Generic, TypeVar

import torch
from torch import Tensor

from focuskit.data.batch import pad
from focuskit.data.dataset import Dataset, Split
from focuskit.data.folders import Labelled
from focuskit.data.folders import read_folder as labelled_files
from focuskit.data.samples import Samples, sample_indices
from focuskit.data.spelling import label_key
from focuskit.support.errors import FocuskitError
from focuskit.support.progress import track

__all__ = ["Labelled", "Listed", "labelled_files"]

T = TypeVar("T")


class Listed(Dataset, Generic[T]):
    """A data set made from lists of items and their label names. A split is encoded when it is first asked for.

    Args:
        test: if None, a fixed random half of `train` is taken.
        known: the model's classes. Labels stand for these by name, in any case, or by number.
    """

    def __init__(self, title: str, train: Labelled[T], test: Labelled[T] | None, known: Sequence[str] = ()) -> None:
        if test is None:
            train, test = _halves(train)
        self.title, self.items = title, {"train": train, "test": test}
        self._names = _class_names({label for _, label in train + test}, known)
        self.classes = sorted(set(self._names.values()))
        self._encoded: dict[Split, Samples] = {}

    @abstractmethod
    def encode(self, item: T) -> Tensor:
        """Give one item's elements, `(N, ...)`."""

    def split(self, name: Split) -> Samples:
        if not self.items[name]:
            raise FocuskitError(f"{self.title} has no {name} samples")
        if name not in self._encoded:
            elements, mask = pad([self.encode(item) for item, _ in track(self.items[name], "reading")])
            number = {each: at for at, each in enumerate(self.classes)}
            labels = torch.tensor([number[self._names[label]] for _, label in self.items[name]])
            self._encoded[name] = Samples(elements, labels, None if mask.all() else mask)
        return self._encoded[name]


def _halves(pairs: Labelled[T]) -> tuple[Labelled[T], Labelled[T]]:
    """Two fixed random halves. A file or text that is listed again goes where it first went."""
    held = set(sample_indices(len(pairs), max(1, len(pairs) // 2), seed=0).tolist())
    halves: tuple[Labelled[T], Labelled[T]] = [], []
    first: dict[str | Path, int] = {}
    for at, (item, label) in enumerate(pairs):
        place = first.setdefault(item, at) if isinstance(item, str | Path) else at
        halves[place in held].append((item, label))
    return halves


def _class_names(labels: set[str], known: Sequence[str]) -> dict[str, str]:
    names = {label_key(name): name for name in known}
    if not any(name.isdecimal() for name in known):
        names |= {str(number): name for number, name in enumerate(known)}
    return {label: label if label in known else names.get(label_key(label), label) for label in labels}
