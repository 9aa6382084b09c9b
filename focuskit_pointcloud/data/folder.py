"""A folder of class folders, with one scan or mesh a file."""

import zlib
from pathlib import Path

import torch

from focuskit.data.batch import pad
from focuskit.data.dataset import Split
from focuskit.data.samples import Samples
from focuskit.support.errors import FocuskitError
from focuskit.support.files import read_text
from focuskit.support.progress import track
from focuskit_pointcloud import io
from focuskit_pointcloud.data.base import POINTS, CloudDataset
from focuskit_pointcloud.io.convention import to_input

_SPLITS = ("train", "test", "val", "valid", "validation")
_TEST_SHARE = 0.2


class ClassFolders(CloudDataset):
    """`CLASS/FILE`, `SPLIT/CLASS/FILE` or `CLASS/SPLIT/FILE`, and optionally `up.txt` with the up axis.

    Without split folders a fifth of each class, chosen by file name, is the test split.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.title = folder, folder.resolve().name
        self.files = _find(folder)
        self.classes = tuple(sorted({label for label, _ in self.files}))
        stated = folder / "up.txt"
        self.up = read_text(stated).strip().lower() if stated.is_file() else None

    @staticmethod
    def holds(path: Path) -> bool:
        """Whether the path is a folder in this layout. Text files alone must read as points."""
        paths = [file for files in _find(path).values() for file in files] if path.is_dir() else []
        return any(file.suffix.lower() not in (".txt", ".csv", ".tsv") for file in paths) or any(
            map(_readable, paths[:5])
        )

    def read(self, name: Split) -> Samples:
        labelled = [(label, path) for label, each in enumerate(self.classes) for path in self._paths(each, name)]
        if not labelled:
            raise FocuskitError(f"{self.folder} has no {name} files; give each class two files, or a {name} folder")
        clouds, mask = pad([self._cloud(path) for _, path in track(labelled, f"reading {name} files")])
        return Samples(clouds, torch.tensor([label for label, _ in labelled]), None if mask.all() else mask)

    def _paths(self, label: str, name: Split) -> list[Path]:
        splits = {split for _, split in self.files}
        held_out = next((split for split in _SPLITS[1:] if split in splits), None)
        pool = self.files.get((label, "train"), []) + self.files.get((label, None), [])
        if held_out:
            return pool if name == "train" else self.files.get((label, held_out), [])
        pool.sort(key=lambda path: zlib.crc32(path.name.encode(errors="replace")))
        count = min(max(round(_TEST_SHARE * len(pool)), 1), len(pool) - 1)
        return sorted(pool[count:] if name == "train" else pool[:count])

    def _cloud(self, path: Path) -> torch.Tensor:
        scan = io.read(path)
        try:
            return to_input(scan, {"points": POINTS}, up=self.up).elements
        except FocuskitError as error:
            raise FocuskitError(f"{path}: {error}") from None


def _find(folder: Path) -> dict[tuple[str, str | None], list[Path]]:
    """The files of each class and split. Hidden files, notes and other formats are passed over."""
    found: dict[tuple[str, str | None], list[Path]] = {}
    for path in sorted([*folder.glob("*/*"), *folder.glob("*/*/*"), *folder.glob("*/*/*/*")]):
        *parents, _ = parts = path.relative_to(folder).parts
        if path.suffix.lower() not in io.SUFFIXES or path.stem.lower() in ("readme", "license") or not path.is_file():
            continue
        labels = [part for part in parents if part.lower() not in _SPLITS]
        if labels and not any(part.startswith((".", "__MACOSX")) for part in parts):
            split = next((part.lower() for part in parents if part.lower() in _SPLITS), None)
            found.setdefault((labels[0], split), []).append(path)
    return found


def _readable(path: Path) -> bool:
    try:
        io.read(path)
    except FocuskitError:
        return False
    return True
