"""Data sets that are a list of labelled items, such as files or sentences."""

import csv
import io
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Generic, TypeVar

import torch
from torch import Tensor

from focuskit.data.batch import pad
from focuskit.data.dataset import Dataset, Split
from focuskit.data.samples import Samples, sample_indices
from focuskit.support.errors import FocuskitError
from focuskit.support.files import read_text
from focuskit.support.progress import track

T = TypeVar("T")
Labelled = list[tuple[T, str]]

TEST_NAMES = ("test", "val", "valid", "validation", "dev")


class Listed(Dataset, Generic[T]):
    """Items with label names, encoded when their split is first asked for.

    Args:
        test: if None, a fixed random half of `train` is taken.
        known: the model's classes. Labels stand for these by name, in any case, or by number.
    """

    def __init__(self, title: str, train: Labelled[T], test: Labelled[T] | None, known: Sequence[str] = ()) -> None:
        if test is None:
            held = set(sample_indices(len(train), max(1, len(train) // 2), seed=0).tolist())
            test = [pair for at, pair in enumerate(train) if at in held]
            train = [pair for at, pair in enumerate(train) if at not in held]
        self.title, self.items = title, {"train": train, "test": test}
        self._names = _class_names({label for _, label in train + test}, known)
        self.classes = sorted(set(self._names.values()))
        self._encoded: dict[Split, Samples] = {}

    @abstractmethod
    def encode(self, item: T) -> Tensor:
        """One item's elements, `(N, ...)`."""

    def split(self, name: Split) -> Samples:
        if not self.items[name]:
            raise FocuskitError(f"{self.title} has no {name} samples")
        if name not in self._encoded:
            elements, mask = pad([self.encode(item) for item, _ in track(self.items[name], "reading")])
            number = {each: at for at, each in enumerate(self.classes)}
            labels = torch.tensor([number[self._names[label]] for _, label in self.items[name]])
            self._encoded[name] = Samples(elements, labels, None if mask.all() else mask)
        return self._encoded[name]


def _class_names(labels: set[str], known: Sequence[str]) -> dict[str, str]:
    names = {name.casefold(): name for name in known}
    if not any(name.isdecimal() for name in known):
        names |= {str(number): name for number, name in enumerate(known)}
    return {label: label if label in known else names.get(label.casefold(), label) for label in labels}


def labelled_files(folder: Path, suffixes: Collection[str]) -> tuple[Labelled[Path], Labelled[Path] | None] | None:
    """Training and test files of a folder, or None if it has no labelled files with these suffixes.

    The folder has a subfolder per class or a `labels.csv` (file, then label), or else holds two
    such folders, `train` and one of `TEST_NAMES`.
    """
    if not folder.is_dir():
        return None
    if not (folder / "train").is_dir():
        return (files, None) if (files := _files(folder, suffixes)) else None
    tests = (files for name in TEST_NAMES if (files := _files(folder / name, suffixes)))
    return (train, next(tests, None)) if (train := _files(folder / "train", suffixes)) else None


def _files(folder: Path, suffixes: Collection[str]) -> Labelled[Path]:
    def wanted(name: str) -> bool:
        return Path(name).suffix.lower() in suffixes

    if not (table := folder / "labels.csv").is_file():
        return [(path, path.parent.name) for path in sorted(folder.glob("[!.]*/[!.]*")) if wanted(path.name)]
    found = []
    for number, row in enumerate(read_rows(table), 1):
        if any(map(wanted, cells := [cell.strip() for cell in row])):
            file, label, *_ = cells[::-1] if len(cells) == 2 and not wanted(cells[0]) else [*cells, ""]
            if not wanted(file) or not label:
                raise FocuskitError(f"{table}, row {number}: expected a file and then its label")
            found.append((folder / file, label))
    return found


def read_rows(path: Path) -> Iterator[list[str]]:
    """The rows of a UTF-8 table, split by the commas, semicolons or tabs of its first line.

    In a `.tsv` file, quotation marks are ordinary text, unless the table starts with one.
    """
    text = read_text(path)
    first = text.lstrip().partition("\n")[0]
    delimiter = max("\t,;" if path.suffix.lower() == ".tsv" else ",;\t", key=first.count)
    bare = path.suffix.lower() == ".tsv" and not first.startswith('"')
    try:
        yield from csv.reader(
            io.StringIO(text), delimiter=delimiter, quoting=csv.QUOTE_NONE if bare else csv.QUOTE_MINIMAL
        )
    except csv.Error as error:
        raise FocuskitError(f"{path} is not a table: {error}") from None
