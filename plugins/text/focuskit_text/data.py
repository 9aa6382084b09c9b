"""Data sets of labelled texts."""

import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from torch import Tensor

from focuskit.data.folders import SPLITS, join_splits
from focuskit.data.spelling import one_spelling
from focuskit.listed import Labelled, Listed
from focuskit.support.errors import FocuskitError
from focuskit.support.files import read_text
from focuskit_text import corruptions
from focuskit_text.tables import SUFFIXES, has_labels, read_records
from focuskit_text.tokens import Vocabulary


class Sentences(Listed[str]):
    """Texts, as token ids."""

    suite = ("trigger", "gibberish", "typos", "deletion")

    def __init__(
        self, title: str, train: Labelled[str], test: Labelled[str] | None, known: Sequence[str], vocabulary: Vocabulary
    ) -> None:
        super().__init__(title, train, test, known)
        self.vocabulary = vocabulary
        trigger = corruptions.trigger(functools.cache(self._telling_words))
        edits = (trigger, corruptions.gibberish, corruptions.typos, corruptions.deletion)
        self.corruptions = {
            name: corruptions.corruption(edit, vocabulary) for name, edit in zip(self.suite, edits, strict=True)
        }

    def encode(self, item: str) -> Tensor:
        return self.vocabulary.encode(item)

    def _telling_words(self) -> dict[int, list[str]]:
        return corruptions.telling_words([text for text, _ in self.items["train"]], self.split("train").labels.tolist())


def open_sentences(path: Path, vocabulary: Callable[[], Vocabulary], known: Sequence[str] = ()) -> Sentences | None:
    """One table, or a folder with tables named for their split, such as `sst2_train.tsv`; else None."""
    files = sorted(path.glob("[!.]*")) if path.is_dir() else [path]
    files = [file for file in files if file.suffix.lower() in SUFFIXES and file.is_file()]
    tables = [file for file in files if has_labels(file)]
    if not tables:
        return None
    for file in files:
        if file not in tables and _splits(file) == {"train"}:
            raise FocuskitError(f"{file} has no columns named text and label")
    if len(tables) == 1:
        return Sentences(path.resolve().name, _labelled(tables[0]), None, known, vocabulary())
    for file in tables:
        if len(_splits(file)) != 1:
            raise FocuskitError(f"cannot tell the split of {file}; put one of train, dev and test in its name")
    train, test = join_splits((min(_splits(file)), pair) for file in tables for pair in _labelled(file))
    return Sentences(path.resolve().name, train, test, known, vocabulary())


def read_texts(path: Path) -> dict[int, str]:
    """The texts of a table, or the lines of any other file, by row or line number."""
    if path.suffix.lower() in SUFFIXES:
        return {record.number: record.text for record in read_records(path)}
    return {number: line.strip() for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip()}


def _splits(path: Path) -> set[str]:
    return {SPLITS[word] for word in re.split(r"[\W\d_]", path.stem.lower()) if word in SPLITS}


def _labelled(path: Path) -> Labelled[str]:
    records = read_records(path)
    if not records:
        raise FocuskitError(f"{path} has a header and no rows")
    spelt = one_spelling(record.label for record in records)
    for record in records:
        if not spelt[record.label]:
            raise FocuskitError(f"{path}, row {record.number}: the label is missing")
    return [(record.text, spelt[record.label]) for record in records]
