"""A folder of labelled scans or meshes, one in each file."""

import zlib
from collections import defaultdict
from itertools import islice
from pathlib import Path

import torch

from focuskit.data.batch import pad
from focuskit.data.dataset import Split
from focuskit.data.folders import Labelled, check_present, label_table, read_folder, samples_under
from focuskit.data.labels import has_suffix
from focuskit.data.samples import Samples
from focuskit.support.errors import FocuskitError
from focuskit.support.files import read_text
from focuskit.support.progress import track
from focuskit_pointcloud import io
from focuskit_pointcloud.data.base import POINTS, CloudDataset
from focuskit_pointcloud.data.kinds import reads_as_scan
from focuskit_pointcloud.io.convention import to_input

_TEST_SHARE = 0.2
_ALSO_FOR_PROSE = (".txt", ".csv", ".tsv", ".gz")


class ClassFolders(CloudDataset):
    """Any layout of `read_folder`, and optionally `up.txt` with the up axis.

    Without split folders a fifth of each class, chosen by file name, is the test split.

    Attributes:
        up: the axis that `up.txt` names, if there is that file.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.title = folder, folder.resolve().name
        found = read_folder(folder, io.SUFFIXES)
        if found is None:
            raise FocuskitError(f"{folder} has point clouds, but no class folders or labels.csv that names them")
        check_present(*found)
        train, test = _held_out(found[0]) if found[1] is None else (found[0], found[1])
        self.files = {"train": train, "test": test}
        self.classes = tuple(sorted({label for _, label in train + test}))
        stated = folder / "up.txt"
        self.up = read_text(stated).strip().lower() if stated.is_file() else None

    @staticmethod
    def holds(path: Path) -> bool:
        """Whether the path is a folder with labelled point clouds. Text files alone must read as points."""
        if not path.is_dir():
            return False
        listed = label_table(path) is not None
        files = [file for file in samples_under(path, io.SUFFIXES) if listed or file.parent != path]
        if not all(has_suffix(file.name, _ALSO_FOR_PROSE) for file in files):
            return read_folder(path, io.SUFFIXES) is not None
        return any(map(reads_as_scan, islice(files, 5)))

    def labelled(self, name: Split) -> list[tuple[int, Path]]:
        """The label and the file of each sample of a split, class by class."""
        numbers = {label: number for number, label in enumerate(self.classes)}
        return sorted((numbers[label], path) for path, label in self.files[name])

    def read(self, name: Split) -> Samples:
        labelled = self.labelled(name)
        if not labelled:
            raise FocuskitError(f"{self.folder} has no {name} files; give each class two files, or a {name} folder")
        clouds, mask = pad([self._cloud(path) for _, path in track(labelled, f"reading {name} files")])
        return Samples(clouds, torch.tensor([label for label, _ in labelled]), None if mask.all() else mask)

    def _cloud(self, path: Path) -> torch.Tensor:
        scan = io.read(path)
        try:
            return to_input(scan, {"points": POINTS}, up=self.up).elements
        except FocuskitError as error:
            raise FocuskitError(f"{path}: {error}") from None


def _held_out(files: Labelled[Path]) -> tuple[Labelled[Path], Labelled[Path]]:
    """Training and test files. Each class keeps a training file, and a file that is listed twice is in one split."""
    classes = defaultdict(set)
    for path, label in files:
        classes[label].add(path)
    held: set[Path] = set()
    for paths in classes.values():
        ordered = sorted(paths, key=lambda path: (zlib.crc32(path.name.encode(errors="replace")), path))
        held.update(ordered[: min(max(round(_TEST_SHARE * len(paths)), 1), len(paths) - 1)])
    return [pair for pair in files if pair[0] not in held], [pair for pair in files if pair[0] in held]
