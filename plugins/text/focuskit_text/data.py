"""Tables of labelled texts: TSV, CSV or JSON Lines."""

import functools
import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor

from focuskit.listed import TEST_NAMES, Labelled, Listed, read_rows
from focuskit.support.errors import FocuskitError
from focuskit.support.files import read_text
from focuskit_text import corruptions
from focuskit_text.tokens import Vocabulary

SUFFIXES = (".tsv", ".csv", ".jsonl")
_TEXT_COLUMNS = ("text", "sentence")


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
    tables = [file for file in files if file.suffix.lower() in SUFFIXES and file.is_file() and _is_labelled(file)]

    def named(*splits: str) -> Iterator[Path]:
        return (file for split in splits for file in tables if split in re.split(r"[\W_]", file.stem.lower()))

    train = tables[0] if len(tables) == 1 else next(named("train"), None)
    if train is None:
        return None
    test = next((file for file in named(*TEST_NAMES) if file != train), None)
    return Sentences(path.resolve().name, _labelled(train), _labelled(test) if test else None, known, vocabulary())


def read_texts(path: Path) -> dict[int, str]:
    """The texts of a table, or the lines of any other file, by row or line number."""
    if path.suffix.lower() in SUFFIXES:
        return {number: _text(row, path, number) for number, row in _records(path)}
    return {number: line.strip() for number, line in enumerate(read_text(path).split("\n"), 1) if line.strip()}


def _is_labelled(path: Path) -> bool:
    first = next((row for _, row in _records(path)), {})
    return "label" in first and any(column in first for column in _TEXT_COLUMNS)


def _labelled(path: Path) -> Labelled[str]:
    pairs = []
    for number, row in _records(path):
        if row.get("label") is None or not (label := str(row["label"]).strip()):
            raise FocuskitError(f"{path}, row {number}: the label is missing")
        pairs.append((_text(row, path, number), label))
    return pairs


def _text(row: Mapping[str, Any], path: Path, number: int) -> str:
    text = next((row[column] for column in _TEXT_COLUMNS if column in row), None)
    if not isinstance(text, str) or not text.strip():
        raise FocuskitError(f"{path}, row {number}: expected text in a column named {' or '.join(_TEXT_COLUMNS)}")
    return text.strip()


def _records(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    if path.suffix.lower() != ".jsonl":
        rows = read_rows(path)
        header = [name.strip().lower() for name in next(rows, [])]
        for number, row in enumerate(rows, 2):
            if len(row) > len(header) and any(row[len(header) :]) and set(header) & set(_TEXT_COLUMNS):
                raise FocuskitError(f"{path}, row {number}: {len(row)} columns under a header of {len(header)}")
            if any(map(str.strip, row)):
                yield number, dict(zip(header, row, strict=False))
        return
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line.strip():
            try:
                yield number, {**json.loads(line)}
            except (TypeError, ValueError):
                raise FocuskitError(f"{path}, row {number}: expected a JSON object") from None
