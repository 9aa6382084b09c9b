"""A folder of labelled scans or meshes, one in each file."""

import math
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import torch

from focuskit.data.batch import pad
from focuskit.data.dataset import Split
from focuskit.data.folders import Labelled, check_present, label_table, read_folder, samples_under
from focuskit.data.labels import has_suffix
from focuskit.data.samples import Samples
from focuskit.inputs import Input
from focuskit.support.errors import FocuskitError
from focuskit.support.files import read_text
from focuskit.support.progress import track
from focuskit_pointcloud import io
from focuskit_pointcloud.data.base import CloudDataset
from focuskit_pointcloud.data.kinds import reads_as_scan
from focuskit_pointcloud.io.convention import Convention, sample_of, to_input
from focuskit_pointcloud.io.standing import AXES
from focuskit_pointcloud.io.up_axis import Familiarity, find_up
from focuskit_pointcloud.models.channels import with_all, with_channels

_TEST_SHARE = 0.2
_FOR_THE_AXIS = 48  # files, spread over the classes, from which an up axis is found
_SUFFIXES = (*io.SUFFIXES, *(f"{suffix}.gz" for suffix in io.SUFFIXES))
_ALSO_FOR_PROSE = (".txt", ".csv", ".tsv", ".txt.gz", ".csv.gz", ".tsv.gz")


class ClassFolders(CloudDataset):
    """Any layout of `read_folder`, and optionally `up.txt` with the up axis.

    Without split folders a fifth of each class, chosen by file name, is the test split.

    Attributes:
        up: the axis that `up.txt` names, if there is that file.
        expected: the convention of the model that the clouds are for.
        familiarity: that model's, which helps to find an up axis that nothing states. All files then share one.
    """

    channels: int | None = 0
    expected = Convention()
    familiarity: Familiarity | None = None

    def __init__(self, folder: Path) -> None:
        self.folder, self.title = folder, folder.resolve().name
        found = read_folder(folder, _SUFFIXES)
        if found is None:
            raise FocuskitError(f"{folder} has point clouds, but no class folders or labels.csv that names them")
        check_present(*found)
        train, test = _held_out(found[0]) if found[1] is None else (found[0], found[1])
        self.files = {"train": train, "test": test}
        self.classes = tuple(sorted({label for _, label in train + test}))
        stated = folder / "up.txt"
        self.up = read_text(stated).strip().lower() if stated.is_file() else None
        if self.up not in (None, *AXES):
            raise FocuskitError(f"{stated} has to hold one of {', '.join(AXES)}, not {str(self.up)[:20]!r}")

    @staticmethod
    def holds(path: Path) -> bool:
        """Whether the path is a folder with labelled point clouds. Text files alone must read as points."""
        if not path.is_dir():
            return False
        listed = label_table(path) is not None
        files = [file for file in samples_under(path, _SUFFIXES) if listed or file.parent != path]
        if not all(has_suffix(file.name, _ALSO_FOR_PROSE) for file in files):
            return read_folder(path, _SUFFIXES) is not None
        return any(map(reads_as_scan, islice(files, 5)))

    def labelled(self, name: Split) -> list[tuple[int, Path]]:
        """The label and the file of each sample of a split, class by class."""
        numbers = {label: number for number, label in enumerate(self.classes)}
        return sorted((numbers[label], path) for path, label in self.files[name])

    def read(self, name: Split) -> Samples:
        labelled = self.labelled(name)
        if not labelled:
            raise FocuskitError(f"{self.folder} has no {name} files; give each class two files, or a {name} folder")
        inputs = [self._input(path) for _, path in track(labelled, f"reading {name} files")]
        alike = len({each.elements.shape[1] for each in inputs}) == 1  # else only some files have further channels
        clouds, mask = pad([each.elements if alike else each.elements[:, :3] for each in inputs])
        measured = [each.measures for each in inputs if each.measures is not None]
        sizes = torch.stack(measured) if len(measured) == len(inputs) else None
        labels = torch.tensor([label for label, _ in labelled])
        return Samples(clouds, labels, None if mask.all() else mask, measures=sizes)

    @property
    def convention(self) -> dict[str, Any]:  # type: ignore[override]
        """The up axis of the files."""
        return self._reading[0].model_dump(include={"files_up", "overrules_format"})

    @property
    def notes(self) -> list[str]:  # type: ignore[override]
        """The up axis, if it had to be found."""
        reading, found = self._reading
        if not found:
            return []
        return [f"{reading.files_up} is up in {self.title}, judging by the shapes; a file up.txt there can state it"]

    @cached_property
    def _reading(self) -> tuple[Convention, bool]:
        """The expected convention with these files' up axis, and whether that had to be found from their shapes."""
        paths = [path for _, path in self.labelled("train") or self.labelled("test")]
        scans = [_thinned(path, self.expected) for path in paths[:: math.ceil(len(paths) / _FOR_THE_AXIS)]]
        if self.up is not None:
            overrules = any(scan.up not in (None, self.up) for scan in scans)
            return self.expected.model_copy(update={"files_up": self.up, "overrules_format": overrules}), False
        unknown = [scan for scan in scans if self.expected.fixed_up(scan) is None]
        if unknown:
            up = find_up(unknown, self.expected, self.familiarity)
            return self.expected.model_copy(update={"files_up": up}), True
        return self.expected.model_copy(update={"files_up": self.expected.files_up or scans[0].up}), False

    def _input(self, path: Path) -> Input:
        scan, reading = io.read(path), self._reading[0]
        up = self.up or reading.fixed_up(scan) or "y"
        with _naming(path):
            sample = to_input(scan, reading, up)
            return with_channels(sample, scan, reading if self.channels is not None else with_all(reading, scan), up)


def _thinned(path: Path, expected: Convention) -> io.Scan:
    """The part of a file that a model is given, so that many large files fit in memory at once."""
    scan = io.read(path)
    with _naming(path):
        points = sample_of(scan, expected, seed=0)[0]
        expected.place(points, "y")  # refuses what no axis can mend, while the file's name is at hand
    thinned = io.Scan.of(points, scan.up)
    thinned.usual_up = scan.usual_up
    return thinned


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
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
