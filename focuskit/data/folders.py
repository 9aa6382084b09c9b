"""The one reader of folders of labelled files. It refuses a layout that it could read in two ways."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from focuskit.data.labels import has_suffix, read_labels
from focuskit.data.spelling import label_name
from focuskit.support import kinds
from focuskit.support.errors import FocuskitError
from focuskit.support.guard import LABEL_TABLE

T = TypeVar("T")
Labelled = list[tuple[T, str]]

SPLITS = {
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "validation"),
    **dict.fromkeys(("train", "training"), "train"),
}
"""The names that people give their splits."""

_CLUTTER = (".", "__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "Thumbs.db", "desktop.ini")
_NOTES = ("readme", "license", "licence")
# A folder of only such files holds notes or results, and is not a class.
_PAPERWORK = (
    ".csv", ".html", ".json", ".log", ".md", ".onnx", ".pdf", ".py",
    ".resume", ".safetensors", ".svg", ".tex", ".txt", ".xml", ".yaml", ".yml",
)  # fmt: skip


@dataclass(frozen=True)
class _File:
    path: Path
    label: str
    split: str | None = None


def read_folder(folder: Path, suffixes: Collection[str]) -> tuple[Labelled[Path], Labelled[Path] | None] | None:
    """The training and test files of a folder, or None if it has no labelled files with these suffixes.

    The layouts are `CLASS/FILE`, `SPLIT/CLASS/FILE` and `CLASS/SPLIT/FILE`, with any further folders
    before the file. A `labels.csv` in the folder, or in a split's, takes the place of class folders.
    The test files are None if the folder names no split to test on.
    """
    if not folder.is_dir():
        return None
    files = _from_table(folder, suffixes) or _from_folders(folder, suffixes)
    return join_splits((file.split, (file.path, file.label)) for file in files) if files else None


def join_splits(items: Iterable[tuple[str | None, T]]) -> tuple[list[T], list[T] | None]:
    """Training and test items, from items with their value of `SPLITS`.

    The validation split is the test split if there is no other, and else is part of the training split.
    """
    items = list(items)
    present = {split for split, _ in items}
    held = next((split for split in ("test", "validation") if split in present), "")
    return [item for split, item in items if split != held], [item for split, item in items if split == held] or None


def check_present(*splits: Labelled[Path] | None) -> None:
    """Refuse files that a table or a link names and that are not there."""
    missing = [path for split in splits for path, _ in split or () if not path.is_file()]
    if missing:
        raise FocuskitError(f"{missing[0]} is missing" + (f", as are {len(missing) - 1} more" if missing[1:] else ""))


def samples_under(folder: Path, suffixes: Collection[str]) -> Iterator[Path]:
    """The files with these suffixes at any depth, without hidden files, notes and focuskit's own tables."""
    for path in _walk(folder):
        if has_suffix(path.name, suffixes) and not _is_note(path):
            yield path


def label_table(folder: Path) -> Path | None:
    """The folder's `labels.csv`, in any case."""
    return next((path for path in sorted(folder.glob("*.[cC][sS][vV]")) if path.name.lower() == LABEL_TABLE), None)


def _walk(folder: Path, above: Sequence[str] = ()) -> Iterator[Path]:
    """All files that are not clutter, in order. Links are followed, unless they lead back up."""
    above = [*above, os.path.realpath(folder)]
    with os.scandir(folder) as listing:
        entries = sorted((entry.name, entry.is_dir()) for entry in listing if not entry.name.startswith(_CLUTTER))
    for name, is_folder in entries:
        if not is_folder:
            yield folder / name
        elif os.path.realpath(folder / name) not in above:
            yield from _walk(folder / name, above)


def _is_note(path: Path) -> bool:
    name = path.name.lower()
    if name in (LABEL_TABLE, "up.txt") or (name.partition(".")[0] in _NOTES and name.endswith(_PAPERWORK)):
        return True
    return name.endswith(".csv") and path.is_file() and path.stat().st_size > 0 and kinds.ROWS.holds(path)


def _subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not path.name.startswith(_CLUTTER) and path.is_dir())


def _split(name: str) -> str | None:
    return SPLITS.get(name.lower())


def _from_table(folder: Path, suffixes: Collection[str]) -> list[_File]:
    """The rows of the folder's table. If all their files lie in split folders, those are their splits."""
    table = label_table(folder)
    rows = read_labels(table, suffixes) if table else []
    tops = [path.relative_to(folder).parts[0] if path.is_relative_to(folder) else "" for path, _ in rows]
    split = all(_split(top) and top != label for top, (_, label) in zip(tops, rows, strict=True))
    return [_File(*row, _split(top) if split else None) for top, row in zip(tops, rows, strict=True)]


def _from_folders(folder: Path, suffixes: Collection[str]) -> list[_File]:
    inside = {top: list(samples_under(top, suffixes)) for top in _subfolders(folder)}
    tables = {top: _from_table(top, suffixes) for top in inside}
    filled = [top for top in inside if inside[top] or tables[top]]
    if not filled:
        return []
    if all(_split(top.name) for top in filled):
        files = [file for top in filled for file in _from_split(top, inside[top], tables[top])]
        classes = [each for top in filled if not tables[top] for each in _subfolders(top)]
    else:
        for top in filled:
            _check_is_class(top, inside[top], tables[top], alone=len(filled) == 1)
        files = [_File(path, label_name(top.name), _inner_split(path, top)) for top in filled for path in inside[top]]
        _check_all_split(files)
        classes = list(inside)
    _check_none_empty(classes, {file.label for file in files}, suffixes)
    return files


def _from_split(top: Path, paths: list[Path], table: list[_File]) -> list[_File]:
    if table:
        return [_File(file.path, file.label, _split(top.name)) for file in table]
    loose = [path for path in paths if path.parent == top and not has_suffix(path.name, _PAPERWORK)]
    if loose or all(path.parent == top for path in paths):
        raise FocuskitError(
            f"{(loose or paths)[0]} has no class: {top.name} is the name of a split, "
            f"so it needs class folders or a {LABEL_TABLE}"
        )
    classed = (path for path in paths if path.parent != top)
    return [_File(path, label_name(path.parts[len(top.parts)]), _split(top.name)) for path in classed]


def _inner_split(path: Path, top: Path) -> str | None:
    return None if path.parent == top else _split(path.parts[len(top.parts)])


def _check_is_class(top: Path, paths: list[Path], table: list[_File], alone: bool) -> None:
    """Refuse a folder that may as well be a split, or the data itself one level down."""
    if table:
        raise FocuskitError(f"{top} has a {LABEL_TABLE} but lies where a class would; give that folder as the data")
    depth = len(top.parts)
    nested = [path.parts[depth + bool(_inner_split(path, top)) : -1] for path in paths]
    if not all(nested):
        return
    if _split(top.name):
        raise FocuskitError(
            f"cannot tell whether {top} is a class or a split, since it holds folders and not all beside it "
            "are splits; rename it, or move the others away"
        )
    if alone:
        raise FocuskitError(f"{top} would be the only class, and it holds folders; give that folder as the data")


def _check_all_split(files: list[_File]) -> None:
    held = next((file for file in files if file.split in ("test", "validation")), None)
    tested = {file.label for file in files if file.split}
    unsplit = next((file for file in files if file.label not in tested), None)
    if held and unsplit:
        raise FocuskitError(f"the class {held.label} has split folders and {unsplit.label} has none; split all or none")


def _check_none_empty(folders: list[Path], labels: set[str], suffixes: Collection[str]) -> None:
    for folder in folders:
        if label_name(folder.name) not in labels:
            names = [path.name for path in _walk(folder) if path.name.lower().partition(".")[0] not in _NOTES]
            if not names or not all(has_suffix(name, _PAPERWORK) for name in names):
                raise FocuskitError(
                    f"the class folder {folder} holds no file of the formats {' '.join(sorted(suffixes))}; "
                    "fill it or remove it"
                )
